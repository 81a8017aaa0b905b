"""Train a GPT on your own text, sample from it, and look inside it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nanogpt.config import GPTConfig
from nanogpt.support.errors import UserError

if TYPE_CHECKING:
    from nanogpt.custom import CustomGPT
    from nanogpt.language_model import LanguageModel
    from nanogpt.model import GPT, MLP, CausalSelfAttention
    from nanogpt.notebook.display import use_language
    from nanogpt.notebook.fitting import compare, fit
    from nanogpt.notebook.page import launch
    from nanogpt.runs.sitting import train
    from nanogpt.storage.loading import export, import_checkpoint, load
    from nanogpt.texts.preparing import prepare

__all__ = [
    "GPT",
    "MLP",
    "CausalSelfAttention",
    "CustomGPT",
    "GPTConfig",
    "LanguageModel",
    "UserError",
    "compare",
    "export",
    "fit",
    "import_checkpoint",
    "launch",
    "load",
    "prepare",
    "train",
    "use_language",
]

_NAMES_IN = {
    "custom": ["CustomGPT"],
    "language_model": ["LanguageModel"],
    "model": ["GPT", "MLP", "CausalSelfAttention"],
    "notebook.display": ["use_language"],
    "notebook.fitting": ["compare", "fit"],
    "notebook.page": ["launch"],
    "runs.sitting": ["train"],
    "storage.loading": ["export", "import_checkpoint", "load"],
    "texts.preparing": ["prepare"],
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `nanogpt --help` does not wait for torch.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'nanogpt' has no attribute {name!r}")
    return getattr(import_module(f"nanogpt.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__  # for completion in a notebook
