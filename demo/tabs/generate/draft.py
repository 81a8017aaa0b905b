"""The text being written on the Generate tab, and how it is shown."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, groupby
from pathlib import Path

from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.store import library
from demo.tabs.generate import answers
from demo.widgets.model_menu import model_notes
from demo.widgets.tab import Page
from nanogpt.analysis.copying import copied, copied_length, listed
from nanogpt.figures.labels import visible
from nanogpt.language_model import LanguageModel
from nanogpt.pairs import END
from nanogpt.sampling import Choice
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import Dataset
from nanogpt.views import markup
from nanogpt.views.markup import tag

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
    pressed: float = 0.0  # when Generate was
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


def training_text(page: Page) -> Dataset | None:
    with suppress(UserError):  # the model may be whole though its text is damaged
        return library.training_text(page.visitor, library.find(page.visitor, page.chosen.model))
    return None


def show(page: Page, loaded: Loaded, draft: Draft, colour: str, earlier: str) -> Markup:
    lm = loaded.lm
    prompt = lm.read(draft.prompt)
    pieces = list(lm.spell(prompt, draft.tokens))
    ended = draft.tokens[-1:] == [lm.end_token]
    marks, notes = [""] * len(draft.tokens), []
    if colour == "probability":
        marks = [f"shade-{sum(p < least for least in SHADES.values())}" for p in draft.probabilities]
        key = [tag("span", f"key shade-{shade}", name) for shade, name in enumerate(SHADES)]
        notes.append(tag("p", "hint", page.say("generate.by_probability"), *key))
    # These read the whole training text, so they wait for the end.
    dataset = training_text(page) if not draft.to_write and (colour == "copied" or draft.tokens) else None
    if colour == "copied" and not draft.to_write:
        marks, note = _copied(page, dataset, draft)
        notes.append(markup.hint(note))
    if dataset and dataset.info.is_list and (lines := _lines(dataset, prompt.text, pieces)):
        new = sum(not known for known in lines.values())
        note = markup.hint(page.say("note.new_lines", new=new, lines=len(lines)))
        if colour == "copied":  # a line of a list is shorter than a stretch, and counts as a whole
            marks, notes = (
                _marked_lines(prompt.text, pieces, lines),
                [markup.hint(page.say("generate.by_lines"))],
            )
        notes.append(note)
    if dataset and ended:
        notes.append(answers.provenance(page, loaded, dataset, prompt.text + "".join(pieces)))
    if prompt.unknown:
        notes.append(markup.notice(page.say("note.unknown", characters=visible(prompt.unknown))))
    notes += map(markup.notice, model_notes(page, lm.model.config))

    runs = groupby(zip(marks, pieces, strict=True), lambda pair: pair[0])
    spans = [tag("span", mark, "".join(piece for _, piece in run)) for mark, run in runs]
    parts = [
        markup.writing(tag("b", "", prompt.text), *spans, tag("span", "end", visible(END)) if ended else None)
    ]
    if not draft.tokens:
        parts.append(markup.hint(page.say("answers.empty" if lm.info.separator else "generate.empty")))
    if earlier:
        parts.append(tag("div", "earlier", markup.hint(page.say("generate.earlier")), tag("p", "", earlier)))
    style = "output" + (" from-top" if earlier else "") + (" answer" if lm.info.separator else "")
    return tag("div", style, tag("div", "", *parts), tabindex=0) + tag("div", "notes", *notes)


def _lines(dataset: Dataset, prompt: str, pieces: list[str]) -> dict[int, bool]:
    """For each line that the model has finished, by its number: whether the list has it already."""
    *finished, _ = (prompt + "".join(pieces)).split("\n")
    own = {n: line.strip() for n, line in enumerate(finished) if n >= prompt.count("\n") and line.strip()}
    return dict(zip(own, listed(list(own.values()), _content_of(dataset.folder)), strict=True))


def _marked_lines(prompt: str, pieces: list[str], lines: dict[int, bool]) -> list[str]:
    numbers = accumulate((piece.count("\n") for piece in pieces[:-1]), initial=prompt.count("\n"))
    return ["copied" if lines.get(number) else "" for number in numbers]


@lru_cache(maxsize=4)
def _content_of(folder: Path) -> str:
    return Dataset(folder).text().content


def _copied(page: Page, dataset: Dataset | None, draft: Draft) -> tuple[list[str], str]:
    if dataset is None:
        return [""] * len(draft.tokens), page.say("generate.no_training_text")
    length = copied_length(dataset.info.vocab_size)
    found = _copied_from(dataset.folder, tuple(draft.tokens), length)
    note = page.say("generate.by_copying", length=length, share=sum(found) / max(1, len(found)))
    return ["copied" if mark else "" for mark in found], note


@lru_cache(maxsize=32)
def _copied_from(folder: Path, tokens: tuple[int, ...], length: int) -> list[bool]:
    return copied(list(tokens), Dataset(folder).train, length).tolist()
