"""Text: choose what the model will learn from, and see it become numbers."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from demo import markup, texts
from demo.charts.bars import frequency_chart
from demo.components import chart, panel
from demo.markup import tag
from demo.page import Page, label
from demo.visitors import Visitor
from nanogpt.config import TokenizerConfig
from nanogpt.runs.verdicts import notes_on
from nanogpt.support.errors import Option, UserError
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.records import WHOLE_FILE
from nanogpt.texts.text import typed
from nanogpt.tokenizer import Tokenizer, encode_known

ENCODINGS = ("utf-8", "utf-16", "gb18030", "big5", "shift_jis", "euc-kr", "windows-1252", "windows-1251")
PREVIEW = 1500  # characters
LONGEST_SENTENCE = 200


class TextTab:
    def __init__(self, page: Page) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.text = gr.Dropdown(
                    [], label=label("text.choose"), filterable=False, elem_id="text-choice"
                )
                self.files = gr.File(
                    label=label("text.upload"),
                    file_count="multiple",
                    height=100,
                    elem_classes="drop",
                    elem_id="text-upload",
                )
                with gr.Accordion(label("text.paste"), open=False):
                    self.pasted = gr.Textbox(
                        label=label("text.paste"),
                        show_label=False,
                        lines=5,
                        max_lines=8,
                        elem_id="text-paste",
                    )
                    use_pasted = gr.Button(label("text.use_pasted"), size="md")
                self.encoding = gr.Dropdown(
                    ENCODINGS,
                    label=label("text.encoding"),
                    info=label("text.encoding_help"),
                    allow_custom_value=True,
                    visible=False,
                    elem_id="text-encoding",
                )
                self.shuffle = gr.Checkbox(label=label("setting.shuffle"), visible=False, container=False)
                page.link("train", loud=True)
                self.remove = gr.Button(label("text.remove"), size="sm", visible=False, elem_classes="quiet")
            with gr.Column(elem_classes="results"):
                self.summary = panel("text-summary")
                self.frequencies = chart("text-frequencies")
                self.sentence = gr.Textbox(
                    label=label("text.sentence"), max_length=LONGEST_SENTENCE, elem_id="text-sentence"
                )
                self.subwords = gr.Checkbox(label=label("text.subwords"), container=False)
                self.ids = panel("text-ids")

        view = [
            self.text,
            self.encoding,
            self.shuffle,
            self.remove,
            self.summary,
            self.frequencies,
            self.sentence,
        ]
        slow: dict[str, Any] = {"slow": self.summary, "trigger_mode": "once"}
        changes = [
            page.on(page.shown("text"), self.show, [], view, name="show_text"),
            page.on(self.text.input, self.choose, [self.text], view, name="choose_text"),
            page.on(
                self.files.upload, self.upload, [self.files], view, name="upload_text", slow=self.summary
            ),
            page.on(
                use_pasted.click,
                self.paste,
                [self.pasted],
                view,
                name="paste_text",
                slow=self.summary,
                trigger_mode="once",
            ),
            page.on(
                self.encoding.input,
                self.reread,
                [self.text, self.encoding],
                view,
                name="reread_text",
                slow=self.summary,
                trigger_mode="once",
            ),
            page.on(self.summary.pick, self.answer, [self.text], view, name="answer_question", **slow),
            page.on(
                self.shuffle.input, self.reorder, [self.text, self.shuffle], view, name="shuffle_text", **slow
            ),
            page.on(
                self.remove.click, self.discard, [self.text], view, name="remove_text", trigger_mode="once"
            ),
        ]
        changes[2].then(None, None, self.files, js="() => null")  # or the next file would join this one
        typing = [self.sentence.change, self.subwords.input, *(change.success for change in changes)]
        page.on(typing, self.show_ids, [self.text, self.sentence, self.subwords], [self.ids], name="show_ids")

    def show(self, visitor: Visitor) -> dict[Any, Any]:
        text_id = texts.current(visitor)
        menu = {
            self.text: gr.update(choices=texts.choices(visitor), value=text_id),
            self.remove: gr.update(visible=text_id.startswith("own/")),
        }
        reading = texts.reading_of(visitor, text_id)
        if question := reading.question:
            return menu | {
                self.encoding: gr.update(value=None, visible=question["setting"] == "encoding"),
                self.shuffle: gr.update(visible=False),
                self.summary: _question(visitor, question),
                self.frequencies: "",
            }
        dataset = texts.open_dataset(visitor, text_id)
        info, opening = dataset.info, dataset.tokenizer.decode(np.array(dataset.train[:PREVIEW]))
        figures = {
            "characters": f"{info.characters:,}",
            "vocabulary": f"{info.vocab_size:,}",
            "split": f"{info.train_tokens:,} / {info.val_tokens:,}",
            "encoding": info.encoding,
        }
        summary = [
            markup.notice(visitor.say("train.going_on")) if visitor.lab.jobs.job_of(visitor.folder) else None,
            markup.tiles((visitor.say(f"text.{name}"), value) for name, value in figures.items()),
            *map(markup.notice, notes_on(info, visitor.language)),
            tag("div", "writing preview", opening, tabindex=0),
            markup.hint(visitor.say("text.frequencies")),
        ]
        return menu | {
            self.shuffle: gr.update(value=reading.shuffle, visible=info.shuffled or not reading.shuffle),
            self.encoding: gr.update(value=info.encoding, visible=bool(texts.originals(visitor, text_id))),
            self.summary: markup.join(summary),
            self.frequencies: frequency_chart(visitor, dataset),
            self.sentence: max(opening[:200].split("\n"), key=len).strip()[:30],
        }

    def choose(self, visitor: Visitor, text_id: str) -> dict[Any, Any]:
        texts.reading_of(visitor, text_id)  # refuses what is not theirs
        visitor.remember(text=text_id)
        return self.show(visitor)

    def upload(self, visitor: Visitor, paths: list[str] | None) -> dict[Any, Any]:
        if not paths:
            raise UserError("no_file")
        return self.choose(visitor, texts.add_files(visitor, [Path(path) for path in paths]))

    def paste(self, visitor: Visitor, content: str) -> dict[Any, Any]:
        return self.choose(visitor, texts.add_pasted(visitor, content or ""))

    def reread(self, visitor: Visitor, text_id: str, encoding: str) -> dict[Any, Any]:
        if text_id != texts.current(visitor) or not encoding:  # the menu reports one choice twice
            return self.show(visitor)
        if texts.reading_of(visitor, text_id).question:
            return self.choose(visitor, texts.answer(visitor, text_id, str(encoding)))
        if encoding == texts.open_dataset(visitor, text_id).info.encoding:
            return self.show(visitor)
        return self.choose(visitor, texts.name_for_all_files(visitor, text_id, "encoding", str(encoding)))

    def answer(self, visitor: Visitor, text_id: str, event: gr.EventData) -> dict[Any, Any]:
        return self.choose(visitor, texts.answer(visitor, text_id, str(event.value)))

    def reorder(self, visitor: Visitor, text_id: str, shuffle: bool) -> dict[Any, Any]:
        return self.choose(visitor, texts.set_shuffle(visitor, text_id, shuffle))

    def discard(self, visitor: Visitor, text_id: str) -> dict[Any, Any]:
        texts.remove(visitor, text_id)
        return self.show(visitor)

    def show_ids(self, visitor: Visitor, text_id: str | None, sentence: str, subwords: bool) -> Any:
        if text_id is None:  # the menu is not filled yet
            return gr.skip()
        if texts.reading_of(visitor, text_id).question:
            return ""
        dataset, sentence = texts.open_dataset(visitor, text_id), typed((sentence or "")[:LONGEST_SENTENCE])
        parts = _cut(visitor, "text.as_characters", dataset.tokenizer, sentence)
        if subwords:
            parts += _cut(visitor, "text.as_subwords", _subwords_of(dataset.folder), sentence)
        return markup.join(parts)


def _question(visitor: Visitor, question: dict[str, Any]) -> str:
    """A card for each way to read the file, with what it would give."""
    cards = []
    for option in (Option(**stored) for stored in question["options"]):
        title = visitor.say("ask.whole_file") if option.value == WHOLE_FILE else option.value
        damage = (
            tag("small", "", visitor.say("ask.damaged", damaged=option.damaged)) if option.damaged else None
        )
        cards.append(
            tag(
                "button",
                "",
                tag("b", "", title),
                damage,
                markup.writing(option.preview),
                data_pick=option.value,
            )
        )
    words = visitor.say(f"ask.{question['key']}", **question["values"])
    return markup.join([markup.notice(words), tag("div", "options", *cards)])


def _cut(visitor: Visitor, caption: str, tokenizer: Tokenizer, sentence: str) -> list[str]:
    ids, unknown = encode_known(tokenizer, sentence)
    pairs = zip(tokenizer.labels(ids), ids, strict=True)
    chips = [tag("span", "", markup.visible(name), tag("small", "", number)) for name, number in pairs]
    notes = (
        [markup.notice(visitor.say("text.not_in_text", characters=markup.visible(unknown)))]
        if unknown
        else []
    )
    return [markup.hint(visitor.say(caption, count=len(ids))), tag("div", "ids", *chips), *notes]


@lru_cache(maxsize=8)
def _subwords_of(folder: Path) -> Tokenizer:
    """Learned from the start of the text alone, which is quick and shows the idea as well."""
    from nanogpt.texts.subwords import SubwordTokenizer

    dataset = Dataset(folder)
    return SubwordTokenizer.from_text(
        dataset.tokenizer.decode(dataset.train[:200_000]), TokenizerConfig().bpe_size
    )
