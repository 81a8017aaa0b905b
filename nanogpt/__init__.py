"""Train a GPT on your own text, sample from it, and look inside it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nanogpt.config import GPTConfig
from nanogpt.support.errors import UserError

if TYPE_CHECKING:
    from nanogpt.language_model import LanguageModel
    from nanogpt.model import GPT
    from nanogpt.runs.sitting import train
    from nanogpt.storage.loading import export, load
    from nanogpt.texts.preparing import prepare

__all__ = ["GPT", "GPTConfig", "LanguageModel", "UserError", "export", "load", "prepare", "train"]

_MODULE_OF = {
    "GPT": "model",
    "LanguageModel": "language_model",
    "export": "storage.loading",
    "load": "storage.loading",
    "prepare": "texts.preparing",
    "train": "runs.sitting",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `nanogpt --help` does not wait for torch.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'nanogpt' has no attribute {name!r}")
    return getattr(import_module(f"nanogpt.{_MODULE_OF[name]}"), name)
