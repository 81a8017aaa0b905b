"""The Text tab's state, actions and render."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import gradio as gr
from markupsafe import Markup

from demo.server.lab import Lab
from demo.server.memo import Memo
from demo.server.uploads import Upload
from demo.store import texts
from demo.store.intake import Question
from demo.tabs.text import pairs
from demo.widgets.form import Form
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.config import TokenizerConfig
from nanogpt.figures.bars import frequency_chart
from nanogpt.figures.labels import visible
from nanogpt.figures.style import Figure
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.notes import notes_on
from nanogpt.texts.records import WHOLE_FILE
from nanogpt.texts.text import typed
from nanogpt.tokenizer import Tokenizer, encode_known
from nanogpt.views import markup
from nanogpt.views.markup import tag

ENCODINGS = ["utf-8", "utf-16", "gb18030", "big5", "shift_jis", "euc-kr", "windows-1252", "windows-1251"]
PREVIEW = 1500  # characters
LONGEST_SENTENCE = 200

_subwords = Memo(8)


@dataclass
class State(TabState):
    """What is typed and opened on the Text tab."""

    pasting: bool = False
    paste: str = ""
    sentence: str | None = None  # until the user types one, a line of the text
    subwords: bool = False
    removing: str | None = None  # the text that the user is being asked about


class TextTab(Tab[State]):
    """The texts themselves are in demo.store.texts."""

    name = "text"
    state_type = State
    settable = ("sentence", "subwords")

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                form.menu("choice", "text.choose", self.choose_text)
                form.panel("upload", self.upload)
                with form.fold("pasting", "text.paste"):
                    over_the_limit = int(lab.limits.text_mb * 1e6) + 1
                    form.textbox(
                        "paste",
                        "text.paste",
                        show_label=False,
                        lines=5,
                        max_lines=8,
                        max_length=over_the_limit,
                    )
                    form.button(self.use_pasted, "text.use_pasted")
                form.menu(
                    "encoding",
                    "text.encoding",
                    self.set_encoding,
                    help="text.encoding_help",
                    choices=ENCODINGS,
                    filterable=True,
                    allow_custom_value=True,
                    visible=False,
                )
                form.checkbox("shuffle", "setting.shuffle", self.set_shuffle, visible=False)
                form.button(self.go_on, "next.train", variant="primary")
                form.button(self.ask_to_remove, "text.remove", size="sm", visible=False, elem_classes="quiet")
                form.panel("removing", self.remove)
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("offer", self.read_as)
                form.panel("summary", self.answer)
                form.chart("frequencies")
                form.textbox("sentence", "text.sentence", max_length=LONGEST_SENTENCE)
                form.checkbox("subwords", "text.subwords")
                form.panel("ids")

    def upload(self, page: Page, state: State, value: Upload) -> None:
        files = value.files(page.visitor.lab.limits, "text_mb", "text_mb")
        page.choose(text=texts.add_files(page.visitor, files))

    def use_pasted(self, page: Page, state: State) -> None:
        page.choose(text=texts.add_pasted(page.visitor, state.paste))
        state.paste, state.pasting = "", False

    def answer(self, page: Page, state: State, value: str) -> None:
        question = texts.reading_of(page.visitor, page.chosen.text).question
        if question and value in [option.value for option in question.options]:  # not a second click
            page.choose(text=texts.answer(page.visitor, page.chosen.text, value))

    def read_as(self, page: Page, state: State, value: str) -> None:
        visitor, text_id = page.visitor, page.chosen.text
        dataset = texts.open_dataset(visitor, text_id)
        if value in pairs.other_columns(page, dataset):
            page.choose(text=texts.read_column(visitor, text_id, value))
        elif dataset.info.likely_separator:  # not a second click
            page.choose(text=texts.read_as_pairs(visitor, text_id))

    def set_encoding(self, page: Page, state: State, value: str | None) -> None:
        if value:
            page.choose(text=texts.set_encoding(page.visitor, page.chosen.text, value.strip()))

    def set_shuffle(self, page: Page, state: State, value: bool) -> None:
        page.choose(text=texts.set_shuffle(page.visitor, page.chosen.text, value))

    def ask_to_remove(self, page: Page, state: State) -> None:
        state.removing = page.chosen.text

    def remove(self, page: Page, state: State, value: bool) -> None:
        if value and state.removing == page.chosen.text:
            texts.remove(page.visitor, page.chosen.text)
            page.choose(text=next(iter(texts.titles(page.visitor))))
        state.removing = None

    def go_on(self, page: Page, state: State) -> None:
        if state.pasting and state.paste.strip():  # "this text" is the one in front of them
            self.use_pasted(page, state)
        texts.open_dataset(page.visitor, page.chosen.text)  # a text that cannot be trained on is mended here
        page.go("train")

    def render(self, page: Page, state: State) -> View:
        visitor, text_id = page.visitor, page.chosen.text
        titles = texts.titles(visitor)
        yield "choice", menu_of(page, titles, text_id)
        most_mb = visitor.lab.limits.text_mb
        yield "upload", markup.drop_zone(page.say("text.upload"), most_mb, most_mb)
        own = text_id.startswith("own/") and text_id in titles
        yield "ask_to_remove", {"visible": own and state.removing != text_id}
        if own and state.removing == text_id:
            question = page.say("text.question", name=titles[text_id])
            yield "removing", markup.yes_or_no(question, page.say("text.confirm"), page.say("models.keep"))
        for name in ("encoding", "shuffle", "sentence", "subwords"):
            yield name, {"visible": False}  # until the text has been read

        reading = texts.reading_of(visitor, text_id)
        if reading.question:
            yield "encoding", {"value": None, "visible": reading.question.setting == "encoding"}
            yield "summary", _question(page, reading.question)
            return

        dataset = texts.open_dataset(visitor, text_id)
        info = dataset.info
        yield "encoding", {"value": info.encoding, "visible": bool(texts.originals(visitor, text_id))}
        yield "shuffle", {"value": reading.shuffle, "visible": own and (info.shuffled or not reading.shuffle)}
        yield "offer", pairs.offer(page, dataset)
        if info.pairs:
            yield (
                "summary",
                _summary(page, dataset, pairs.tiles(dataset, info.pairs), pairs.preview(page, dataset)),
            )
            yield "ids", pairs.example(page, dataset)
            return

        opening = dataset.opening(PREVIEW)
        yield "summary", _summary(page, dataset, _tiles(dataset), _preview(page, opening))
        yield "frequencies", _frequencies(dataset.folder, visitor.language)

        sentence = (
            max("".join(opening)[:200].split("\n"), key=len).strip()[:30]
            if state.sentence is None
            else state.sentence
        )
        yield "sentence", {"value": sentence, "visible": True}
        yield "subwords", {"visible": True}
        sentence = typed(sentence[:LONGEST_SENTENCE])
        ids = _cut(page, "text.as_characters", dataset.tokenizer, sentence)
        yield "ids", ids
        if state.subwords:
            yield "ids", ids + _cut(page, "text.as_subwords", _subwords_of(page, dataset), sentence)


def _summary(page: Page, dataset: Dataset, figures: dict[str, str], preview: Markup) -> Markup:
    going_on = None
    if page.visitor.lab.jobs.job_of(page.visitor.folder):
        going_on, page.again_in = markup.notice(page.say("train.going_on")), 2.0
    figures = figures | {"encoding": dataset.info.encoding}
    tiles = markup.tiles((page.say(f"text.{name}"), value) for name, value in figures.items())
    return markup.join(
        [going_on, tiles, *map(markup.notice, notes_on(dataset.info, page.visitor.language)), preview]
    )


def _tiles(dataset: Dataset) -> dict[str, str]:
    info = dataset.info
    return {
        "characters": f"{info.characters:,}",
        "vocabulary": f"{info.vocab_size:,}",
        "split": f"{info.train_tokens:,} / {info.val_tokens:,}",
    }


def _preview(page: Page, opening: list[str]) -> Markup:
    parts = [tag("mark", "", part) if place % 2 else part for place, part in enumerate(opening) if part]
    marked = markup.hint(page.say("text.marked")) if any(opening[1::2]) else None
    preview = tag("div", "writing preview", *parts, tabindex=0)
    return markup.join([preview, marked, markup.hint(page.say("text.frequencies"))])


def _question(page: Page, question: Question) -> Markup:
    """A card for each way to read the file, with what it would give."""
    cards = []
    for option in question.options:
        title = tag("b", "", page.say("ask.whole_file") if option.value == WHOLE_FILE else option.value)
        damage = tag("small", "", page.say("ask.damaged", damaged=option.damaged)) if option.damaged else None
        cards.append(tag("button", "", title, damage, markup.writing(option.preview), data_pick=option.value))
    return markup.notice(page.say(f"ask.{question.key}", **question.values)) + tag("div", "options", *cards)


def _cut(page: Page, caption: str, tokenizer: Tokenizer, sentence: str) -> Markup:
    ids, unknown = encode_known(tokenizer, sentence)
    pairs = zip(tokenizer.labels(ids), ids, strict=True)
    chips = [tag("span", "", visible(name), tag("small", "", number)) for name, number in pairs]
    note = markup.notice(page.say("text.not_in_text", characters=visible(unknown))) if unknown else None
    return markup.join([markup.hint(page.say(caption, count=len(ids))), tag("div", "ids", *chips), note])


@lru_cache(maxsize=64)
def _frequencies(folder: Path, language: str) -> Figure:
    return frequency_chart(Dataset(folder), language)


def _subwords_of(page: Page, dataset: Dataset) -> Tokenizer:
    """Learned from the start of the text alone, which is quick and shows the idea as well."""
    from nanogpt.texts.subwords import SubwordTokenizer

    def learn() -> Tokenizer:
        start = dataset.tokenizer.decode(dataset.train[:200_000])
        return page.visitor.chore(SubwordTokenizer.from_text, start, TokenizerConfig().bpe_size)

    return _subwords(dataset.folder, learn)
