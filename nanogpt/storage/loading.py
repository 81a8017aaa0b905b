"""From whatever names a model to the model."""

import warnings
from pathlib import Path

from torch import nn

from nanogpt.checkpoint import Checkpoint
from nanogpt.custom import ModelClass
from nanogpt.language_model import LanguageModel
from nanogpt.storage import hub
from nanogpt.storage.model_file import MODEL_FILE, read_checkpoint, write_checkpoint
from nanogpt.support import builtin
from nanogpt.support.device import pick_device
from nanogpt.support.errors import UserError, explained
from nanogpt.support.messages import say
from nanogpt.texts.reading import TextSource


def find_checkpoint(source: str | Path, model_class: ModelClass | None = None) -> Checkpoint:
    """A run folder's best model, a model file, a built-in name, or a GPT-2 in a folder or on the Hub."""
    path = Path(source)
    if source in builtin.MODELS and not (path.is_file() or _is_run(path)):
        path = builtin.asset("models", str(source))
    if path.is_file():
        return read_checkpoint(path, model_class)
    if (path / "config.json").is_file() or (not _is_run(path) and hub.looks_like_name(str(source))):
        from nanogpt.storage.gpt2 import read_gpt2

        return read_gpt2(str(source))
    if (path / MODEL_FILE).is_file():
        return read_checkpoint(path / MODEL_FILE, model_class)
    if _is_run(path):
        raise UserError("no_model_yet", name=path.name)
    raise UserError(
        "no_such_model", name=str(source), builtin=", ".join([*builtin.MODELS, *builtin.GPT2_MODELS])
    )


def load(source: str | Path, device: str | None = None, model: ModelClass | None = None) -> LanguageModel:
    """Open a model for use. It is on the CPU unless `device` is given; "auto" suits it to its size.

    `model` is the class that it was trained with, if that was your own.
    """
    with explained():
        found = find_checkpoint(source, model)
        # A CPU writes with a small model faster than a GPU can be asked to.
        on_cpu = device is None or (device == "auto" and not found.model.config.large)
        target = pick_device("cpu" if on_cpu else device, found.model.config.parameters)
        found.model.to(target)
        if target.type == "cpu" and model is None:  # other code may rely on the usual layout
            _store_by_columns(found.model)
    return LanguageModel(found.model, found.tokenizer, found.info)


def export(model: str | Path, out: str | Path) -> None:
    """Write a folder that `transformers` loads as a GPT-2, tokenizer included."""
    with explained():
        from nanogpt.storage.gpt2 import write_gpt2

        write_gpt2(find_checkpoint(model), Path(out))


def import_checkpoint(
    checkpoint: str | Path,
    out: str | Path,
    text: TextSource = None,
    n_head: int | None = None,
    encoding: str | None = None,
) -> LanguageModel:
    """Turn nanoGPT's ckpt.pt, or a tutorial's state dict, into a model file. It was trained on `text`."""
    with explained():
        from nanogpt.storage.pickles import read_pickle

        if Path(out).exists():
            raise UserError("file_exists", path=str(out))
        found, guessed = read_pickle(Path(checkpoint), text, n_head, encoding)
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        write_checkpoint(Path(out), found)
    if guessed:
        warnings.warn(say("note.guessed_heads", n_head=found.model.config.n_head), stacklevel=2)
    return load(out)


def _is_run(path: Path) -> bool:
    return (path / "run.json").is_file()


def _store_by_columns(model: nn.Module) -> None:
    """The same matrices, laid out so that a CPU multiplies one token by them faster."""
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.weight.data = module.weight.data.T.contiguous().T
