"""A model as one .safetensors file: weights, with the config and vocabulary in its header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nanogpt.checkpoint import Checkpoint, ModelInfo
from nanogpt.config import GPTConfig
from nanogpt.model import GPT
from nanogpt.support.errors import UserError
from nanogpt.support.files import FORMAT_VERSION, MALFORMED, adapter, check_version, write_atomically
from nanogpt.texts.vocabulary import tokenizer_from_record

HEADER_KEY = "nanogpt-lab"
MODEL_FILE = "model.safetensors"  # its name in a run folder


def write_checkpoint(path: Path, source: Checkpoint, dtype: torch.dtype = torch.float32) -> None:
    record = {
        "config": asdict(source.model.config),
        "tokenizer": source.tokenizer.to_record(),
        "info": asdict(source.info),
    }
    write_tensors(path, {name: weight.to(dtype) for name, weight in weights_of(source.model).items()}, record)


def weights_of(model: torch.nn.Module) -> dict[str, Tensor]:
    """A tied weight appears once, and names are the same whether or not the model was compiled."""
    return {name.removeprefix("_orig_mod."): weight.detach() for name, weight in model.named_parameters()}


def model_from(config: GPTConfig, weights: dict[str, Tensor]) -> GPT:
    # Checked first, so that a small file cannot make us build the huge model that it claims to be.
    if sum(weight.numel() for weight in weights.values()) != config.parameters:
        raise ValueError("the weights do not fit the config")
    with _NoRandomFill():
        model = GPT(config)
    for name, parameter in model.named_parameters():
        if weights[name].shape != parameter.shape:
            raise ValueError(f"{name} has the wrong shape")
        parameter.detach().copy_(weights[name])
    return model.eval()


def read_checkpoint(path: Path) -> Checkpoint:
    weights, record = read_tensors(path)
    with _blamed_on(path):
        config, info = GPTConfig(**record["config"]), _info_from(record)
        tokenizer = tokenizer_from_record(record["tokenizer"])
        if tokenizer.vocab_size != config.vocab_size or not 0 <= info.start_token < config.vocab_size:
            raise ValueError("the vocabulary does not fit the config")
        model = model_from(config, weights)
        if not all(weight.sum().isfinite() for weight in model.parameters()):
            raise ValueError("the weights are not numbers")
        return Checkpoint(model, tokenizer, info)


def read_description(path: Path) -> tuple[GPTConfig, ModelInfo]:
    """What a model file says of itself, without loading its weights."""
    record = _read_record(path)
    with _blamed_on(path):
        return GPTConfig(**record["config"]), _info_from(record)


def write_tensors(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    header = {HEADER_KEY: json.dumps({"version": FORMAT_VERSION, **record})}
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(on_cpu, header))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    # From one read of the bytes: training may replace the file at any moment, and Windows cannot
    # replace a file that is mapped.
    content = path.read_bytes()
    with _blamed_on(path):
        tensors = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return tensors, _record_from(header.get("__metadata__"), path)


def _read_record(path: Path) -> dict[str, Any]:
    with _blamed_on(path), safe_open(path, framework="numpy") as file:
        metadata = file.metadata()
    return _record_from(metadata, path)


def _record_from(metadata: dict[str, str] | None, path: Path) -> dict[str, Any]:
    if not metadata or HEADER_KEY not in metadata:
        raise UserError("foreign_model", name=path.name)
    with _blamed_on(path):
        record = json.loads(metadata[HEADER_KEY])
        version = int(record["version"])
    check_version(version, path.name)
    return record


def _info_from(record: dict[str, Any]) -> ModelInfo:
    return adapter(ModelInfo).validate_python(record["info"])


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, *MALFORMED) as error:
        raise UserError("damaged_model", name=path.name) from error


class _NoRandomFill(torch.overrides.TorchFunctionMode):
    """Skips drawing random weights that are about to be overwritten: seconds, for GPT-2."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("normal_", "uniform_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))
