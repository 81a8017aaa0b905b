"""Importing what `torch.save` wrote: nanoGPT's ckpt.pt, and the two tutorials' state dicts."""

import math
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.checkpoint import Checkpoint, ModelInfo
from nanogpt.config import GPTConfig
from nanogpt.model import GPT
from nanogpt.storage.model_file import is_pickle, model_from
from nanogpt.support.errors import UserError
from nanogpt.texts.reading import TextSource, find_texts, open_text
from nanogpt.texts.records import WHOLE_FILE
from nanogpt.texts.text import Text
from nanogpt.tokenizer import CharTokenizer, Tokenizer, encode_known

GPT2_TOKENS = (50257, 50304)  # nanoGPT pads the table to a multiple of 64
USUAL_HEADS = 4
JUDGED_TOKENS = 8192
# From their names to ours, in this order.
RENAMED = {
    r"^((_orig_mod|module|transformer)\.)+": "",
    r"^tok_emb\.": "wte.",
    r"^pos_emb\.": "wpe.",
    r"^blocks\.": "h.",
    r"\.attn\.qkv\.": ".attn.c_attn.",
    r"\.attn\.proj\.": ".attn.c_proj.",
    r"^head\.": "lm_head.",
}


def read_pickle(
    path: Path, text: TextSource = None, n_head: int | None = None, encoding: str | None = None
) -> tuple[Checkpoint, bool]:
    """With whether its number of heads is a guess. Its vocabulary is that of the `text` it was trained on."""
    stored = _loaded(path)
    settings = [stored.get(key) for key in ("model_args", "config", "cfg")]
    stored_heads = next(
        (each["n_head"] for each in settings if isinstance(each, dict) and "n_head" in each), None
    )
    if n_head and stored_heads and n_head != stored_heads:
        raise UserError("heads_differ", name=path.name, stored=stored_heads, given=n_head)
    weights = _renamed(
        next((stored[key] for key in ("model", "model_state_dict", "state_dict") if key in stored), stored)
    )
    if "wte.weight" not in weights or "wpe.weight" not in weights or "h.0.mlp.c_fc.weight" not in weights:
        raise UserError("unknown_layout", name=path.name, names=", ".join(list(weights)[:4]))
    head = weights.pop("lm_head.weight", weights["wte.weight"])
    if not torch.equal(head, weights["wte.weight"]) or "lm_head.bias" in weights:
        raise UserError("untied_head", name=path.name)

    opened = None if text is None else open_text(text, encoding, WHOLE_FILE)
    tokenizer = _tokenizer(path.name, len(head), _vocabularies(text, opened) if opened else None)
    weights["wte.weight"] = head[: tokenizer.vocab_size]
    stated = n_head or stored_heads
    model = _model(path.name, weights, stated or math.gcd(USUAL_HEADS, head.size(1)))
    if opened and not stated:
        model = _with_best_heads(
            path.name, weights, model, encode_known(tokenizer, opened.content[:100_000])[0]
        )

    start_token = [*encode_known(tokenizer, "\n")[0], 0][0]
    step = stored.get("iter_num")
    info = ModelInfo(
        opened.name if opened else "", int(start_token), step=step if isinstance(step, int) else 0
    )
    return Checkpoint(model, tokenizer, info), not stated


def _loaded(path: Path) -> dict[Any, Any]:
    if not is_pickle(path):
        raise UserError("not_a_checkpoint", name=path.name)
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)  # which runs none of the file's code
    except pickle.UnpicklingError as error:
        raise UserError("not_only_weights", name=path.name) from error
    except (RuntimeError, EOFError, KeyError, ValueError, IndexError) as error:
        raise UserError("damaged_model", name=path.name) from error
    if not isinstance(stored, dict):
        raise UserError("unknown_layout", name=path.name, names=type(stored).__name__)
    return stored


def _renamed(stored: object) -> dict[str, Tensor]:
    weights = {}
    for name, weight in stored.items() if isinstance(stored, dict) else ():
        for theirs, ours in RENAMED.items():
            name = re.sub(theirs, ours, str(name))
        if isinstance(weight, Tensor) and not name.endswith((".attn.bias", ".attn.mask")):  # the causal mask
            weights[name] = weight.float()
    return weights


def _vocabularies(source: TextSource, opened: Text) -> Iterator[CharTokenizer]:
    """As their script read the file, with any byte order mark, and then as we read it."""
    files = find_texts(source)
    if len(files) == 1 and isinstance(files[0], Path) and files[0].is_file():
        for encoding in (opened.encoding.removesuffix("-sig"), opened.encoding):
            yield CharTokenizer.from_text(files[0].read_text(encoding, errors="replace"))
    yield CharTokenizer.from_text(opened.content)


def _tokenizer(name: str, size: int, vocabularies: Iterator[CharTokenizer] | None) -> Tokenizer:
    if size in GPT2_TOKENS:
        from nanogpt.storage.gpt2 import gpt2_tokenizer

        return gpt2_tokenizer()
    if vocabularies is None:
        raise UserError("needs_text", name=name, size=size)
    for tokenizer in vocabularies:
        if tokenizer.vocab_size == size:
            return tokenizer
    raise UserError("vocabulary_differs", name=name, size=size, characters=tokenizer.vocab_size)


def _model(name: str, weights: dict[str, Tensor], n_head: int) -> GPT:
    try:
        (vocab_size, width), block_size = weights["wte.weight"].shape, len(weights["wpe.weight"])
        config = GPTConfig(
            vocab_size=vocab_size,
            n_layer=sum(name.endswith("mlp.c_fc.weight") for name in weights),
            n_head=n_head,
            n_embd=width,
            block_size=block_size,
            mlp_ratio=len(weights["h.0.mlp.c_fc.weight"]) // width,
            bias=any(name.endswith(".bias") for name in weights),
        )
        if config.bias:  # ours has all biases or none, so zeros stand in for those that it lacks
            layers = [name for name in weights if name.endswith(".weight") and name[:3] not in ("wte", "wpe")]
            weights = {
                name.replace(".weight", ".bias"): torch.zeros(len(weights[name])) for name in layers
            } | weights
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise UserError("damaged_model", name=name)
        return model_from(config, {f"transformer.{name}": weight for name, weight in weights.items()})
    except UserError:
        raise
    except (KeyError, ValueError, TypeError) as error:
        raise UserError("unknown_layout", name=name, names=", ".join(list(weights)[:4])) from error


def _with_best_heads(name: str, weights: dict[str, Tensor], usual: GPT, tokens: Any) -> GPT:
    """No shape tells the number of heads. But with a wrong one, a trained model reads worse."""
    config = usual.config
    if len(tokens) < 2 or config.large:
        return usual
    counts = [count for count in range(1, 17) if config.n_embd % count == 0]
    losses = {count: estimate_loss(_model(name, weights, count), tokens, JUDGED_TOKENS) for count in counts}
    best = min(losses, key=losses.__getitem__)
    is_clear = losses[best] < min(0.997 * losses[config.n_head], 0.9 * math.log(config.vocab_size))
    return _model(name, weights, best) if is_clear else usual
