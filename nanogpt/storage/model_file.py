"""A model as one .safetensors file: weights, with the config and vocabulary in its header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nanogpt.checkpoint import Checkpoint, ModelInfo
from nanogpt.config import GPTConfig
from nanogpt.custom import ModelClass, build, class_name, is_foreign, require_class
from nanogpt.model import GPT
from nanogpt.support.errors import UserError
from nanogpt.support.files import FORMAT_VERSION, MALFORMED, adapter, check_version, write_atomically
from nanogpt.texts.vocabulary import tokenizer_from_record

HEADER_KEY = "nanogpt-lab"
MODEL_FILE = "model.safetensors"  # its name in a run folder
PROBE_TOKENS = 24
PROBE_TOLERANCE = 0.003  # far above what rounding does on any device


class OtherCode(UserError):
    """The weights are whole, but were trained with another model's code."""

    def __init__(self) -> None:
        super().__init__("other_code")


def write_checkpoint(path: Path, source: Checkpoint, dtype: torch.dtype = torch.float32) -> None:
    model: GPT = getattr(source.model, "_orig_mod", source.model)  # from inside torch.compile's wrapper
    probe = _probe(model)
    # Rounded weights give other logits, and so does a student's dropout that stays on outside training.
    repeatable = dtype == torch.float32 and (not class_name(model) or probe.equal(_probe(model)))
    record = {
        "config": asdict(model.config),
        "tokenizer": source.tokenizer.to_record(),
        "info": asdict(source.info),
        "class": class_name(model),
        "probe": probe.tolist() if repeatable else None,
    }
    weights = weights_of(model).items()
    write_tensors(
        path, {name: each.to(dtype) if each.is_floating_point() else each for name, each in weights}, record
    )


def weights_of(model: torch.nn.Module) -> dict[str, Tensor]:
    """With any buffers that it saves. A tied weight appears once."""
    saved = model.state_dict().keys()
    named = chain(model.named_parameters(), model.named_buffers())
    return {name: weight.detach() for name, weight in named if name in saved}


def model_from(config: GPTConfig, weights: dict[str, Tensor], model_class: ModelClass | None = None) -> GPT:
    # Checked first, so that a small file cannot make us build the huge model that it claims to be.
    if model_class is None and sum(weight.numel() for weight in weights.values()) != config.parameters:
        raise ValueError("the weights do not fit the config")
    with nullcontext() if model_class else _NoRandomFill():
        model = build(config, model_class)
    own = weights_of(model)
    if {name: each.shape for name, each in own.items()} != {
        name: each.shape for name, each in weights.items()
    }:
        raise OtherCode if model_class else ValueError("the weights do not fit the model")
    for name, weight in own.items():
        weight.copy_(weights[name])
    return model.eval()


def read_checkpoint(path: Path, model_class: ModelClass | None = None) -> Checkpoint:
    if is_pickle(path):
        raise UserError("pickled_model", name=path.name)
    require_class(model_class)
    weights, record = read_tensors(path)
    if is_foreign(model_class) and not record.get("class"):
        raise UserError("needs_no_class", name=path.name)
    if record.get("class") and model_class is None:
        raise UserError("needs_class", name=str(record["class"])[:80])
    with _blamed_on(path):
        config, info = GPTConfig(**record["config"]), _info_from(record)
        tokenizer = tokenizer_from_record(record["tokenizer"])
        if tokenizer.vocab_size != config.vocab_size or not 0 <= info.start_token < config.vocab_size:
            raise ValueError("the vocabulary does not fit the config")
        model = model_from(config, weights, model_class)
        if not all(weight.sum().isfinite() for weight in model.parameters()):
            raise ValueError("the weights are not numbers")
        if record.get("probe"):
            found = _probe(model)
            stored = torch.tensor([float(logit) for logit, _ in zip(record["probe"], found, strict=True)])
            if (found - stored).abs().max() > PROBE_TOLERANCE * (1 + stored.abs().max()):
                raise OtherCode
        return Checkpoint(model, tokenizer, info)


def is_pickle(path: Path) -> bool:
    """Whether `torch.save` wrote it, as a zip or in its older form. Safetensors have JSON from byte 8."""
    with path.open("rb") as file:
        start = file.read(9)
    return start.startswith((b"PK\x03\x04", b"\x80")) and not start.endswith(b"{")


@torch.inference_mode()
def _probe(model: GPT) -> Tensor:
    """A few logits on a fixed input. Other code gives others from the same weights, whatever it is called."""
    config, was_training = model.config, model.training
    idx = torch.arange(min(PROBE_TOKENS, config.block_size), device=model.device) * 7 % config.vocab_size
    logits, _ = model.eval()(idx[None], last_only=True)
    model.train(was_training)
    return logits.flatten()[:PROBE_TOKENS].float().cpu().nan_to_num()


def read_description(path: Path) -> tuple[GPTConfig, ModelInfo]:
    """What a model file says of itself, without loading its weights."""
    record = read_header(path)
    with _blamed_on(path):
        return GPTConfig(**record["config"]), _info_from(record)


def write_tensors(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    write_atomically(path, as_bytes(tensors, record))


def as_bytes(tensors: dict[str, Tensor], record: dict[str, Any]) -> bytes:
    header = {HEADER_KEY: json.dumps({"version": FORMAT_VERSION, **record})}
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, header)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    # From one read of the bytes: training may replace the file at any moment, and Windows cannot
    # replace a file that is mapped.
    content = path.read_bytes()
    with _blamed_on(path):
        tensors = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return tensors, _record_from(header.get("__metadata__"), path)


def read_header(path: Path) -> dict[str, Any]:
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
    except OtherCode:
        raise
    except (SafetensorError, *MALFORMED) as error:
        raise UserError("damaged_model", name=path.name) from error


class _NoRandomFill(torch.overrides.TorchFunctionMode):
    """Skips drawing random weights that are about to be overwritten: seconds, for GPT-2."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("normal_", "uniform_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))
