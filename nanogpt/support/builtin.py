"""What ships with the package: texts, trained models and translations."""

from functools import cache
from pathlib import Path

TEXTS = ("shakespeare", "tang", "names", "copy")
TASKS = (
    "addition",
    "addition-short",
    "addition-reversed",
    "addition-worked",
    "sorting",
    "reversal",
    "clock",
    "name-requests",
    "couplet-requests",
)  # pairs, made by texts/tasks.py
# Each trained model, with the text that it learned.
MODELS = {"shakespeare": "shakespeare", "classic": "shakespeare", "tang": "tang", "copy": "copy"}
GPT2_MODELS = ("distilbert/distilgpt2", "openai-community/gpt2")  # on the Hugging Face Hub


@cache
def asset(*parts: str) -> Path:
    """Assets lie beside the package in a checkout, and inside it in a wheel."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "assets" if (package / "assets").is_dir() else package.parent / "assets"
    return folder.joinpath(*parts)
