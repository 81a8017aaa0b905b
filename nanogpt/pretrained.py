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

from nanogpt import builtin
from nanogpt.checkpoint import Checkpoint, ModelInfo, model_from, weights_of
from nanogpt.config import GPTConfig
from nanogpt.errors import UserError, explained
from nanogpt.files import new_folder
from nanogpt.language_model import find_checkpoint
from nanogpt.subwords import SubwordTokenizer
from nanogpt.tokenizer import Tokenizer, tokenizer_from_record

FILES = ("config.json", "tokenizer.json", "model.safetensors")
ACTIVATION_NAMES = {"gelu": "gelu", "gelu_tanh": "gelu_new"}  # ours: GPT-2's
# Variations that GPT-2's format allows and our model does not have, with the values that we need.
PLAIN_GPT2 = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def looks_like_hub_name(name: str) -> bool:
    """A mistyped path must not become a request, so the name has to mention GPT-2."""
    shaped = re.fullmatch(r"(\w[\w.-]*/)?[\w.-]*gpt-?2[\w.-]*", name, re.IGNORECASE | re.ASCII)
    local = "/" in name and Path(name).parent.is_dir()
    return name in builtin.GPT2_MODELS or bool(shaped and not local and not name.endswith(".safetensors"))


def is_downloaded(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return all(isinstance(try_to_load_from_cache(name, file), str) for file in FILES)


def download(name: str, progress: Any = None) -> list[Path]:
    """The model's files, fetched only if they are not in the Hub's cache. `progress` is a tqdm class."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    cached = is_downloaded(name)
    try:
        if not cached:  # this fails at once when offline, where a download keeps trying
            get_hf_file_metadata(hf_hub_url(name, FILES[0]))
        return [Path(hf_hub_download(name, f, local_files_only=cached, tqdm_class=progress)) for f in FILES]
    except (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise UserError("not_on_hub", name=name) from error
    except Exception as error:  # each HTTP library, proxy and mirror fails in its own way
        if isinstance(error, OSError) and error.errno:
            raise
        raise UserError("offline", name=name) from error


def read_gpt2(source: str) -> Checkpoint:
    """From a folder in the format of `transformers`, or by its name on the Hub."""
    files = [Path(source, file) for file in FILES] if Path(source).is_dir() else download(source)
    try:
        stored, vocabulary = (json.loads(file.read_bytes()) for file in files[:2])
        if any(stored.get(key, value) != value for key, value in PLAIN_GPT2.items()):
            raise ValueError("a variation of GPT-2")
        config = GPTConfig(
            vocab_size=stored["vocab_size"],
            n_layer=stored["n_layer"],
            n_head=stored["n_head"],
            n_embd=stored["n_embd"],
            block_size=stored["n_positions"],
            mlp_ratio=(stored.get("n_inner") or 4 * stored["n_embd"]) // stored["n_embd"],
            activation={gpt2: ours for ours, gpt2 in ACTIVATION_NAMES.items()}[stored["activation_function"]],
            bias=True,
        )
        weights = {
            "transformer." + name.removeprefix("transformer."): _turned(name, weight)
            for name, weight in safetensors.torch.load_file(files[2]).items()
            if not name.endswith((".attn.bias", ".masked_bias", "lm_head.weight"))  # masks, a tied copy
        }
        info = ModelInfo(start_token=stored.get("bos_token_id") or 0)
        return Checkpoint(model_from(config, weights), _our_tokenizer(vocabulary), info)
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise UserError("not_gpt2", name=source) from error


def export(model: str | Path, out: str | Path) -> None:
    """Write a folder that `transformers` loads as a GPT-2, tokenizer included."""
    with explained():
        source = find_checkpoint(model)
        config = source.model.config
        obstacles = {
            "export_modern": config.modern,
            "export_positions": config.position == "rotary",
            "export_unmasked": not config.causal_mask,
        }
        for key in filter(obstacles.get, obstacles):
            raise UserError(key)
        described = PLAIN_GPT2 | {
            "architectures": ["GPT2LMHeadModel"],
            "vocab_size": config.vocab_size,
            "n_layer": config.n_layer,
            "n_head": config.n_head,
            "n_embd": config.n_embd,
            "n_positions": config.block_size,
            "n_inner": config.mlp_ratio * config.n_embd,
            "activation_function": ACTIVATION_NAMES[config.activation],
            "bos_token_id": source.info.start_token,
            "eos_token_id": None,
            **dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], config.dropout),
        }
        tokenizer_config = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_max_length": config.block_size,
            "model_input_names": ["input_ids", "attention_mask"],
            "clean_up_tokenization_spaces": False,
        }
        with new_folder(Path(out)) as folder:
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
    fixed = source.model.transformer.clocks if config.position == "sinusoidal" else None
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


def _our_tokenizer(stored: dict[str, Any]) -> Tokenizer:
    if stored["decoder"]["type"] == "ByteLevel":
        return tokenizer_from_record({"kind": "bpe", "bpe": stored})
    ids = stored["model"]["vocab"]
    if any(len(token) != 1 for token in ids):
        raise ValueError("neither byte-level BPE nor characters")
    return tokenizer_from_record({"kind": "char", "characters": "".join(sorted(ids, key=ids.get))})
