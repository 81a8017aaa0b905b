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
from nanogpt.data import Dataset
from nanogpt.errors import UserError
from nanogpt.text import typed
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

        view = [self.text, self.encoding, self.remove, self.summary, self.frequencies, self.sentence]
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
            page.on(
                self.remove.click, self.discard, [self.text], view, name="remove_text", trigger_mode="once"
            ),
        ]
        changes[2].then(None, None, self.files, js="() => null")  # or the next file would join this one
        typing = [self.sentence.change, self.subwords.input, *(change.success for change in changes)]
        page.on(typing, self.show_ids, [self.text, self.sentence, self.subwords], [self.ids], name="show_ids")

    def show(self, visitor: Visitor) -> dict[Any, Any]:
        text_id = texts.current(visitor)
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
            tag("div", "writing preview", opening, tabindex=0),
            markup.hint(visitor.say("text.frequencies")),
        ]
        return {
            self.text: gr.update(choices=texts.choices(visitor), value=text_id),
            self.encoding: gr.update(value=info.encoding, visible=bool(texts.originals(visitor, text_id))),
            self.remove: gr.update(visible=text_id.startswith("own/")),
            self.summary: markup.join(summary),
            self.frequencies: frequency_chart(visitor, dataset),
            self.sentence: max(opening[:200].split("\n"), key=len).strip()[:30],
        }

    def choose(self, visitor: Visitor, text_id: str) -> dict[Any, Any]:
        texts.open_dataset(visitor, text_id)
        visitor.remember(text=text_id)
        return self.show(visitor)

    def upload(self, visitor: Visitor, paths: list[str] | None) -> dict[Any, Any]:
        if not paths:
            raise UserError("no_file")
        return self.choose(visitor, texts.add_files(visitor, [Path(path) for path in paths]))

    def paste(self, visitor: Visitor, content: str) -> dict[Any, Any]:
        return self.choose(visitor, texts.add_pasted(visitor, content or ""))

    def reread(self, visitor: Visitor, text_id: str, encoding: str) -> dict[Any, Any]:
        files = texts.originals(visitor, text_id)
        if not files or encoding == texts.open_dataset(visitor, text_id).info.encoding:
            return self.show(visitor)
        new_id = texts.add_files(visitor, files, str(encoding))
        texts.remove(visitor, text_id)
        return self.choose(visitor, new_id)

    def discard(self, visitor: Visitor, text_id: str) -> dict[Any, Any]:
        texts.remove(visitor, text_id)
        return self.show(visitor)

    def show_ids(self, visitor: Visitor, text_id: str | None, sentence: str, subwords: bool) -> Any:
        if text_id is None:  # the menu is not filled yet
            return gr.skip()
        dataset, sentence = texts.open_dataset(visitor, text_id), typed((sentence or "")[:LONGEST_SENTENCE])
        parts = _cut(visitor, "text.as_characters", dataset.tokenizer, sentence)
        if subwords:
            parts += _cut(visitor, "text.as_subwords", _subwords_of(dataset.folder), sentence)
        return markup.join(parts)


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
    from nanogpt.subwords import SubwordTokenizer

    dataset = Dataset(folder)
    return SubwordTokenizer.from_text(
        dataset.tokenizer.decode(dataset.train[:200_000]), TokenizerConfig().bpe_size
    )
