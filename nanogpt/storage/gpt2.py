"""GPT-2's file format, both ways: real GPT-2 weights into our GPT, and our classic models out."""

import json
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
import torch
from safetensors import SafetensorError
from torch import Tensor

from nanogpt.checkpoint import Checkpoint, ModelInfo
from nanogpt.config import GPTConfig
from nanogpt.storage import hub
from nanogpt.storage.model_file import model_from, weights_of
from nanogpt.support.errors import UserError
from nanogpt.support.files import new_folder
from nanogpt.texts.subwords import SubwordTokenizer
from nanogpt.texts.vocabulary import tokenizer_from_record
from nanogpt.tokenizer import Tokenizer, encode_known

# Ours, with the names that GPT-2's format has for the same function.
ACTIVATION_NAMES = {"gelu": ["gelu"], "gelu_tanh": ["gelu_new", "gelu_pytorch_tanh", "gelu_fast"]}
# Variations that GPT-2's format allows and our model does not have, with the values that we need.
PLAIN_GPT2 = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
# What a config.json means by leaving a setting out.
GPT2_DEFAULTS: dict[str, Any] = PLAIN_GPT2 | {
    "vocab_size": 50257,
    "n_positions": 1024,
    "n_embd": 768,
    "n_layer": 12,
    "n_head": 12,
    "activation_function": "gelu_new",
}


def read_gpt2(source: str) -> Checkpoint:
    """From a folder in the format of `transformers`, or by its name on the Hub."""
    files = hub.files_of(source)
    try:
        stored = GPT2_DEFAULTS | json.loads(files["config.json"].read_bytes())
        tokenizer = _our_tokenizer(source, files, stored["vocab_size"])
        config = _our_config(source, stored, tokenizer.vocab_size)
        weights = {
            "transformer." + name.removeprefix("transformer."): _turned(name, weight)
            for name, weight in safetensors.torch.load_file(files["model.safetensors"]).items()
            if not name.endswith((".attn.bias", ".masked_bias", "lm_head.weight"))  # masks, a tied copy
        }
        # A table may be padded to a round size, with rows that stand for no token.
        weights["transformer.wte.weight"] = weights["transformer.wte.weight"][: config.vocab_size]
        starts = [
            stored.get("bos_token_id"),
            stored.get("eos_token_id"),
            *encode_known(tokenizer, "\n")[0],
            0,
        ]
        start_token = next(int(token) for token in starts if token in range(config.vocab_size))
        return Checkpoint(model_from(config, weights), tokenizer, ModelInfo(start_token=start_token))
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise UserError("gpt2_damaged", name=source) from error


def gpt2_tokenizer() -> Tokenizer:
    return _our_tokenizer("GPT-2", hub.gpt2_vocabulary(), GPT2_DEFAULTS["vocab_size"])


def _our_config(name: str, stored: dict[str, Any], vocab_size: int) -> GPTConfig:
    activations = {theirs: ours for ours, names in ACTIVATION_NAMES.items() for theirs in names}
    allowed = {key: [value] for key, value in PLAIN_GPT2.items()} | {"activation_function": list(activations)}
    for key, values in allowed.items():
        if stored[key] not in values:
            raise UserError("gpt2_variation", name=name, setting=key, value=str(stored[key]))
    return GPTConfig(
        vocab_size=vocab_size,
        n_layer=stored["n_layer"],
        n_head=stored["n_head"],
        n_embd=stored["n_embd"],
        block_size=stored["n_positions"],
        mlp_ratio=(stored.get("n_inner") or 4 * stored["n_embd"]) / stored["n_embd"],
        activation=activations[stored["activation_function"]],
        bias=True,
    )


def write_gpt2(source: Checkpoint, out: Path) -> None:
    config = source.model.config
    if config.modern:
        raise UserError("export_modern")
    if config.position == "rotary":
        raise UserError("export_positions")
    if not config.causal_mask:
        raise UserError("export_unmasked")
    if config.without != "nothing":
        raise UserError("export_without", part=config.without)
    described = PLAIN_GPT2 | {
        "architectures": ["GPT2LMHeadModel"],
        "vocab_size": config.vocab_size,
        "n_layer": config.n_layer,
        "n_head": config.n_head,
        "n_embd": config.n_embd,
        "n_positions": config.block_size,
        "n_inner": config.mlp_ratio * config.n_embd,
        "activation_function": ACTIVATION_NAMES[config.activation][0],
        "bos_token_id": source.info.start_token,
        "eos_token_id": source.info.start_token if source.info.separator else None,  # the end mark
        **dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], config.dropout),
    }
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": config.block_size,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }
    with new_folder(out) as folder:
        (folder / "config.json").write_text(json.dumps(described, indent=1))
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config, indent=1))
        (folder / "tokenizer.json").write_bytes(_their_tokenizer(source.tokenizer).to_str().encode())
        weights = safetensors.torch.save(_gpt2_weights(source), {"format": "pt"})
        (folder / "model.safetensors").write_bytes(weights)


def _turned(name: str, weight: Tensor) -> Tensor:
    """GPT-2 stores its layers' matrices as (in, out), and torch as (out, in)."""
    return weight.T if re.search(r"c_(attn|proj|fc)\.weight$", name) else weight


def _gpt2_weights(source: Checkpoint) -> dict[str, Tensor]:
    """GPT-2 always has biases and a table of positions. Zeros stand in for those that we lack."""
    config, weights = source.model.config, weights_of(source.model)
    for name, weight in list(weights.items()):
        if re.search(r"\.(c_|ln_)\w+\.weight$", name):
            weights.setdefault(name.removesuffix("weight") + "bias", torch.zeros(len(weight)))
    fixed = source.model.transformer.waves if config.position == "sinusoidal" else None
    positions = torch.zeros(config.block_size, config.n_embd) if fixed is None else fixed
    weights.setdefault("transformer.wpe.weight", positions)
    return {name: _turned(name, weight).contiguous() for name, weight in weights.items()}


def _their_tokenizer(tokenizer: Tokenizer) -> tokenizers.Tokenizer:
    if isinstance(tokenizer, SubwordTokenizer):
        return tokenizer.bpe
    # Characters are a BPE with no merges.
    characters = tokenizer.labels(range(tokenizer.vocab_size))
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(characters)}, []))
    theirs.decoder = tokenizers.decoders.Fuse()
    return theirs


def _our_tokenizer(name: str, files: hub.Files, rows: int) -> Tokenizer:
    """`rows` is how many tokens the model has an embedding for."""
    if "merges.txt" in files:
        vocabulary = json.loads(files["vocab.json"].read_bytes())
        merges = files["merges.txt"].read_text("utf-8").split("\n")
        pairs = [tuple(line.split()) for line in merges if line and not line.startswith("#version")]
        stored = json.loads(tokenizers.ByteLevelBPETokenizer(vocabulary, pairs).to_str())
    else:
        stored = json.loads(files["tokenizer.json"].read_bytes())
    ids = stored["model"]["vocab"]
    if (stored["decoder"] or {}).get("type") == "ByteLevel":
        # A padding token is often added to the tokenizer alone.
        stored["added_tokens"] = [token for token in stored["added_tokens"] if token["id"] < rows]
        return tokenizer_from_record({"kind": "bpe", "bpe": stored})
    if any(len(token) != 1 for token in ids) or not isinstance(ids, dict):
        raise UserError("gpt2_tokenizer", name=name)
    return tokenizer_from_record({"kind": "char", "characters": "".join(sorted(ids, key=ids.__getitem__))})
