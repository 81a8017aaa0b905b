"""How the command line shows what a model writes."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from nanogpt.analysis.copying import listed, whole_lines
from nanogpt.cli.terminal import warn
from nanogpt.language_model import LanguageModel
from nanogpt.runs.folder import Run
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.messages import say
from nanogpt.texts.reading import open_text
from nanogpt.texts.text import unescaped

RULE = "\n---------------\n"  # between samples of several lines, as nanoGPT prints it


def print_samples(
    lm: LanguageModel, source: str, prompt: str, stop: str, count: int, settings: dict[str, Any]
) -> None:
    stop, lines = unescaped(stop), []
    if lm.info.separator:
        lm.read(prompt).require_known()
    between = "\n" if stop == "\n" or lm.info.separator else RULE
    for number in range(count):
        seed = {"seed": (settings["seed"] + number) % 2**63} if "seed" in settings else {}
        print(between if number else "", end="")
        written = ""
        for piece in lm.stream(prompt, stop, **settings | seed):
            print(piece, end="", flush=True)
            written += piece
        prompts_lines = len(whole_lines(prompt))
        lines += whole_lines(written + "\n" if stop.startswith("\n") else written)[prompts_lines:]
    if sys.stdout.isatty() or count > 1:
        print(flush=True)
    if lines and (lm.info.short_lines or lm.info.shuffled) and (text := _training_text(source)):
        warn(say("note.new_lines", new=listed(lines, text).count(False), lines=len(lines)))


def _training_text(source: str) -> str | None:
    if source in builtin.MODELS and not Path(source).exists():
        return open_text(builtin.asset("texts", f"{builtin.MODELS[source]}.txt")).content
    with suppress(UserError):  # a model file comes without its text
        return Run(source).dataset().text().content
    return None
