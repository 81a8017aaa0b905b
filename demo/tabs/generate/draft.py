"""The text being written on the Generate tab, and how it is shown."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from demo.store import library
from demo.widgets import markup
from demo.widgets.markup import tag
from demo.widgets.model_menu import model_notes
from demo.widgets.tab import Page
from nanogpt.analysis.copying import copied, copied_length
from nanogpt.figures.labels import visible
from nanogpt.language_model import LanguageModel
from nanogpt.sampling import Choice
from nanogpt.texts.dataset import Dataset

SHADES = {">50%": 0.5, "20–50%": 0.2, "5–20%": 0.05, "<5%": 0.0}  # the less likely, the stronger the mark


@dataclass
class Draft:
    """What one model has written after one prompt."""

    model: str = ""
    prompt: str = ""
    tokens: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    kept: int = 0  # the tokens up to the last that the user chose or left, which Generate goes on from
    to_write: int = 0  # while Generate is writing
    text: str = ""  # all of it, to be shown once another model or prompt is chosen

    def add(self, choice: Choice) -> None:
        self.tokens.append(choice.token)
        self.probabilities.append(round(choice.probability, 3))

    def cut_to(self, count: int) -> None:
        del self.tokens[count:], self.probabilities[count:]

    def keep_all(self) -> None:
        self.kept, self.to_write = len(self.tokens), 0

    def spell(self, lm: LanguageModel) -> None:
        prompt = lm.read(self.prompt)
        self.text = prompt.text + "".join(lm.spell(prompt, self.tokens))


def show(page: Page, lm: LanguageModel, draft: Draft, colour: str, earlier: str) -> Markup:
    prompt = lm.read(draft.prompt)
    marks, notes = [""] * len(draft.tokens), []
    if colour == "probability":
        marks = [f"shade-{sum(p < least for least in SHADES.values())}" for p in draft.probabilities]
        key = [tag("span", f"key shade-{shade}", name) for shade, name in enumerate(SHADES)]
        notes.append(tag("p", "hint", page.say("generate.by_probability"), *key))
    elif (
        colour == "copied" and not draft.to_write
    ):  # it reads the whole training text, so it waits for the end
        marks, note = _copied(page, draft)
        notes.append(markup.hint(note))
    if prompt.unknown:
        notes.append(markup.notice(page.say("note.unknown", characters=visible(prompt.unknown))))
    notes += map(markup.notice, model_notes(page, lm.model.config))

    marked = zip(marks, lm.spell(prompt, draft.tokens), strict=True)
    spans = [
        tag("span", mark, "".join(piece for _, piece in run))
        for mark, run in groupby(marked, lambda pair: pair[0])
    ]
    parts = [markup.writing(tag("b", "", prompt.text), *spans)]
    if not draft.tokens:
        parts.append(markup.hint(page.say("generate.empty")))
    if earlier:
        parts.append(tag("div", "earlier", markup.hint(page.say("generate.earlier")), tag("p", "", earlier)))
    output = tag("div", "output from-top" if earlier else "output", tag("div", "", *parts), tabindex=0)
    return output + tag("div", "notes", *notes)


def _copied(page: Page, draft: Draft) -> tuple[list[str], str]:
    dataset = library.training_text(page.visitor, library.find(page.visitor, draft.model))
    if dataset is None:
        return [""] * len(draft.tokens), page.say("generate.no_training_text")
    length = copied_length(dataset.info.vocab_size)
    found = _copied_from(dataset.folder, tuple(draft.tokens), length)
    note = page.say("generate.by_copying", length=length, share=sum(found) / max(1, len(found)))
    return ["copied" if mark else "" for mark in found], note


@lru_cache(maxsize=32)
def _copied_from(folder: Path, tokens: tuple[int, ...], length: int) -> list[bool]:
    return copied(list(tokens), Dataset(folder).train, length).tolist()
