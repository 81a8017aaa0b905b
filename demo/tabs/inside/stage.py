"""What one stage shows: a picture, a sentence, and the lines of code that did it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup

from demo.widgets.tab import Page, View
from nanogpt.figures.stacks import Plot, stack
from nanogpt.views import markup
from nanogpt.views.markup import tag

# What in a line of code needs a word of explanation.
ASIDES = {"record(": "inside.record", "dropout(": "inside.dropout", "# (B, ": "inside.shapes"}


@dataclass(frozen=True)
class Line:
    """A line of the source."""

    file: str
    number: int
    code: str


@dataclass(frozen=True)
class Stage:
    """`working` is a sum written out. `choices` are buttons that change the picture."""

    sentence: str
    plots: list[Plot]
    code: list[Line]
    working: str | None = None
    choices: Markup | None = None


def lines_of(function: Callable[..., Any], *fragments: str) -> list[Line]:
    """Those that hold a fragment, read from the file. If a student has rewritten them, the whole function."""
    source = _source_of(function)
    return [line for line in source if any(fragment in line.code for fragment in fragments)] or source


@cache
def _source_of(function: Callable[..., Any]) -> list[Line]:
    lines, first = inspect.getsourcelines(function)
    file = Path(inspect.getfile(function)).name
    return [Line(file, number, code.rstrip()) for number, code in enumerate(lines, start=first)]


def render_stage(page: Page, title: str, stage: Stage, place: int, count: int) -> View:
    yield "back", {"interactive": place > 0}
    yield "forward", {"interactive": place < count - 1}
    yield "title", tag("h3", "", tag("small", "", f"{place + 1}/{count}"), title)
    yield "sentence", tag("p", "sentence", stage.sentence)
    yield "choices", stage.choices or ""
    crowded = stage.choices or stage.working or len(stage.code) > 3
    yield "chart", stack(stage.plots, stage.sentence, height=345 if crowded else 395)
    working = stage.working and tag("p", "working", stage.working)
    yield "below", markup.join([working, _listing(page, stage.code)])


def _listing(page: Page, lines: list[Line]) -> Markup:
    rows, indent = [], ""
    for place, line in enumerate(lines):
        follows = place > 0 and line.number == lines[place - 1].number + 1
        if not follows:  # lines that stand together keep their indentation
            indent = line.code.removesuffix(line.code.lstrip())
        code, mark, comment = line.code.removeprefix(indent).partition("# ")
        rows += [
            tag("small", "", f"{line.file}:{line.number}"),
            tag("code", "", code, tag("i", "", mark + comment)),
        ]
    asides = [page.say(key) for sign, key in ASIDES.items() if any(sign in line.code for line in lines)]
    note = markup.hint(" ".join(asides)) if asides else None
    return markup.join([tag("div", "listing", *rows, tabindex=0), note])
