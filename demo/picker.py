"""The model menu that Generate and Attention share, with its example texts and GPT-2's download."""

from collections.abc import Sequence
from typing import Any

import gradio as gr
from tqdm import tqdm

from demo import library, markup
from demo.components import panel
from demo.examples import examples_for
from demo.page import Page, label
from demo.visitors import Visitor
from nanogpt.storage import hub

UNTRAINED = "untrained"


class Picker:
    """After `changed`, the menu and the text box are ready to be read."""

    def __init__(self, page: Page, tab: str, text_label: str) -> None:
        self.tab = tab
        self.model = gr.Dropdown([], label=label("model"), filterable=False, elem_id=f"{tab}-model")
        self.fetch = gr.Button(label("model.download"), size="md", visible=False)
        self.text = gr.Textbox(label=label(text_label), lines=2, max_lines=4, elem_id=f"{tab}-text")
        self.examples = panel(f"{tab}-examples")
        offered = gr.State([""])  # recent examples: a text among them is not the user's own work

        inputs, view = [self.text, offered, page.sent], [self.model, self.fetch, self.text, self.examples]
        events = [
            page.on(page.shown(tab), self.show, [self.model, *inputs], view, name=f"show_{tab}"),
            page.on(self.model.input, self.choose, [self.model, *inputs], view, name=f"{tab}_model"),
            page.on(
                self.fetch.click,
                self.download,
                [self.model, *inputs],
                view,
                name=f"{tab}_download",
                slow=self.text,
                trigger_mode="once",
            ),
            page.on(
                self.examples.pick, lambda _, event: str(event.value), [], [self.text], name=f"{tab}_example"
            ),
        ]
        self.changed = [event.success for event in events]

    def show(
        self, visitor: Visitor, before: str | None, text: str, offered: list[str], sent: dict[str, str]
    ) -> Sequence[Any]:
        choices, model_id = library.choices(visitor), library.current(visitor)
        if self.tab == "attention":
            choices.append((visitor.say("model.untrained"), UNTRAINED))
            if before == UNTRAINED and not sent and visitor.recall("untrained_over") == model_id:
                model_id = UNTRAINED
        entry = None if model_id == UNTRAINED else library.find(visitor, model_id)
        examples = examples_for(visitor, entry, self.tab) if entry else ["hello", "寻寻觅觅，冷冷清清"]
        # Only an example gives way to another model's. What the user typed stays.
        stale = (text or "") in offered and text not in examples
        new_text = sent.pop(self.tab, examples[0] if stale else gr.skip())
        offered[1:] = [*offered[1:][-12:], *examples]
        return (
            gr.update(choices=choices, value=model_id),
            gr.update(visible=bool(entry and entry.needs_download)),
            new_text,
            markup.example_buttons(visitor.say("examples"), examples),
        )

    def choose(self, visitor: Visitor, model_id: str, *rest: Any) -> Sequence[Any]:
        if model_id == UNTRAINED:  # only here, and only until another model is chosen anywhere
            visitor.remember(untrained_over=library.current(visitor))
        else:
            visitor.remember(model=library.find(visitor, model_id).id)
        return self.show(visitor, model_id, *rest)

    def download(self, visitor: Visitor, model_id: str, *rest: Any) -> Sequence[Any]:
        entry, report = library.find(visitor, model_id), gr.Progress()

        class OnPage(tqdm):
            def display(self, *_: Any, **__: Any) -> None:
                if self.total:
                    report(self.n / self.total, desc=f"{self.n / 1e6:,.0f} / {self.total / 1e6:,.0f} MB")

        if entry.needs_download:
            hub.download(str(entry.source), OnPage)
        library.open_model(visitor, entry)
        return self.show(visitor, model_id, *rest)
