"""Train a GPT on your own text, sample from it, and look inside it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nanogpt.config import GPTConfig
from nanogpt.errors import UserError

if TYPE_CHECKING:
    from nanogpt.language_model import LanguageModel, load
    from nanogpt.model import GPT
    from nanogpt.pretrained import export
    from nanogpt.texts.preparing import prepare
    from nanogpt.training import train

__all__ = ["GPT", "GPTConfig", "LanguageModel", "UserError", "export", "load", "prepare", "train"]

_MODULE_OF = {
    "GPT": "model",
    "LanguageModel": "language_model",
    "export": "pretrained",
    "load": "language_model",
    "prepare": "texts.preparing",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `nanogpt --help` does not wait for torch.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'nanogpt' has no attribute {name!r}")
    return getattr(import_module(f"nanogpt.{_MODULE_OF[name]}"), name)
