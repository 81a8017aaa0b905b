"""Attention: what each head looks at, for any text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import gradio as gr
import torch

from demo import attention_view, downloads, library, markup
from demo.attention_view import Head
from demo.charts.heatmaps import heatmap, three_steps
from demo.components import chart, panel
from demo.explorer import explorer_html
from demo.loaded import Loaded
from demo.page import Page, label, labelled
from demo.picker import UNTRAINED, Picker
from demo.twins import Twins
from demo.visitors import Visitor
from nanogpt import GPT, GPTConfig, LanguageModel
from nanogpt.attention import Attention
from nanogpt.support.errors import UserError
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer

VIEWS = ("heatmap", "steps", "time")
MOMENTS = 7  # the slider's last stop; a run keeps at most eight snapshots


@dataclass
class Focus:
    """What one open page is looking at."""

    model_id: str = ""
    text: str = ""
    head: Head = (0, 0)
    query: int | None = None
    silenced: list[Head] = field(default_factory=list)


@dataclass(frozen=True)
class Scene:
    name: str
    loaded: Loaded
    whole: Attention
    seen: Attention  # with the silenced heads off
    step: int | None  # of the snapshot that is shown, if one is


class AttentionTab:
    def __init__(self, page: Page) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                picker = Picker(page, "attention", "attention.text")
                self.grid = panel("attention-grid")
            with gr.Column(elem_classes="results"):
                with gr.Row(elem_classes="toolbar"):
                    self.title = panel("attention-title")
                    view = gr.Radio(
                        labelled("view", *VIEWS),
                        value=VIEWS[0],
                        label=label("attention.view"),
                        show_label=False,
                        container=False,
                        elem_classes="segments",
                        elem_id="attention-view",
                    )
                with gr.Row(elem_id="attention-stage"):
                    with gr.Column(elem_id="attention-picture", min_width=300):
                        self.chart = chart("attention-chart")
                        self.caption = panel("attention-caption")
                    with gr.Column(elem_id="attention-side", min_width=260):
                        self.moment = gr.Slider(
                            0,
                            MOMENTS,
                            MOMENTS,
                            step=1,
                            label=label("attention.moment"),
                            buttons=[],
                            visible=False,
                            elem_id="attention-moment",
                        )
                        self.reading = panel("attention-reading")
                        self.switch = gr.Checkbox(label=label("attention.switch_off"), container=False)
                        save = gr.Button(label("attention.save"), size="sm", elem_classes="quiet")
                Twins(page)
                page.theory("attention")
                page.link("models")

        controls = [gr.State(Focus()), picker.model, picker.text, view, self.moment]
        detail = [self.title, self.chart, self.caption, self.reading, self.switch]
        everything = [*detail, self.grid, self.moment]
        page.on(
            [*picker.changed, picker.text.change, view.input, self.moment.change],
            self.show,
            controls,
            everything,
            name="attention",
        )
        page.on(self.grid.pick, self.pick_head, controls, detail, name="pick_head")
        page.on(self.reading.pick, self.pick_query, controls, detail, name="pick_query")
        page.on(self.chart.pick, self.pick_query, controls, detail, name="pick_row")
        page.on(self.switch.input, self.switch_head, [self.switch, *controls], everything, name="switch_head")
        page.save_after(
            page.on(
                save.click,
                self.save,
                controls,
                [page.download],
                name="save_explorer",
                slow=self.reading,
                trigger_mode="once",
            )
        )

    def show(
        self, visitor: Visitor, focus: Focus, model_id: str, text: str, view: str, moment: int
    ) -> dict[Any, Any]:
        slider = {self.moment: gr.update(visible=view == "time")}
        try:
            scene = _scene(visitor, focus, model_id, text, view, moment)
        except UserError as error:  # said in place: a pop-up on each key would be a storm
            blank = dict.fromkeys([self.title, self.chart, self.reading, self.grid], "")
            return slider | blank | {self.caption: markup.notice(error.message(visitor.language))}
        grid = attention_view.head_grid(visitor, scene.seen, scene.loaded.head_labels, focus.silenced)
        return slider | {self.grid: grid} | self.detail(visitor, focus, scene, view)

    def detail(self, visitor: Visitor, focus: Focus, scene: Scene, view: str) -> dict[Any, Any]:
        say, seen, lm = visitor.say, scene.seen, scene.loaded.lm
        query = len(seen.tokens) - 1 if focus.query is None else min(focus.query, len(seen.tokens) - 1)
        found = scene.loaded.head_labels.get(focus.head)
        title = [
            markup.heading(attention_view.head_name(visitor, focus.head, found)),
            attention_view.chosen_mark(focus.head),
        ]
        notes = [
            markup.hint(say("attention.how_to_read_steps" if view == "steps" else "attention.how_to_read"))
        ]
        warnings = {
            say("note.unknown", characters=markup.visible(seen.unknown)): seen.unknown,
            say("attention.window", shown=len(seen.tokens), skipped=seen.skipped): seen.skipped,
            say("note.unmasked"): not seen.causal_mask,
            say("attention.no_snapshots"): view == "time" and scene.step is None,
        }
        notes = [markup.notice(words) for words, applies in warnings.items() if applies] + notes
        if scene.step is None:
            explanation = markup.hint(say(f"head.{found.kind}.help")) if found else None
            side = markup.join(
                [
                    attention_view.reading(visitor, lm.tokenizer, scene.whole, seen, focus.head, query),
                    explanation,
                ]
            )
        else:
            sample = lm.sample_text()
            side = markup.join(
                [markup.heading(say("attention.writes_at", step=scene.step)), markup.writing(sample)]
            )
        figure = (
            three_steps(visitor, seen, *focus.head)
            if view == "steps"
            else heatmap(visitor, seen, *focus.head, query)
        )
        return {
            self.title: markup.join(title),
            self.chart: figure,
            self.caption: markup.tag("div", f"view-{view}", *notes),
            self.reading: side,
            self.switch: focus.head in focus.silenced,
        }

    def refocus(
        self, visitor: Visitor, controls: tuple[Any, ...], change: Callable[[Focus, Scene], None]
    ) -> dict[Any, Any]:
        focus, scene = controls[0], _scene(visitor, *controls)
        try:
            change(focus, scene)
        except (ValueError, TypeError, IndexError) as error:  # a click on a picture that has since changed
            raise UserError("stale") from error
        return self.detail(visitor, focus, scene, controls[3])

    def pick_head(self, visitor: Visitor, *controls: Any, event: gr.EventData) -> dict[Any, Any]:
        def change(focus: Focus, scene: Scene) -> None:
            layer, head = map(int, str(event.value).split("."))
            focus.head = range(scene.loaded.config.n_layer)[layer], range(scene.loaded.config.n_head)[head]

        return self.refocus(visitor, controls, change)

    def pick_query(self, visitor: Visitor, *controls: Any, event: gr.EventData) -> dict[Any, Any]:
        def change(focus: Focus, scene: Scene) -> None:
            focus.query = range(len(scene.seen.tokens))[int(event.value)]

        return self.refocus(visitor, controls, change)

    def switch_head(self, visitor: Visitor, off: bool, focus: Focus, *controls: Any) -> dict[Any, Any]:
        focus.silenced = [head for head in focus.silenced if head != focus.head] + [focus.head] * bool(off)
        return self.show(visitor, focus, *controls)

    def save(self, visitor: Visitor, focus: Focus, *controls: Any) -> str:
        scene = _scene(visitor, focus, *controls)
        loaded = scene.loaded
        page = explorer_html(
            visitor,
            scene.name,
            loaded.lm.tokenizer,
            scene.seen,
            loaded.head_labels,
            focus.head,
            focus.silenced,
        )
        return downloads.offer(visitor, f"attention-{scene.name}", ".html", page.encode())


def _scene(visitor: Visitor, focus: Focus, model_id: str, text: str, view: str, moment: int) -> Scene:
    limits, text, step = visitor.lab.limits, text or "", None
    limits.check("prompt", len(text))
    if model_id == UNTRAINED:
        name = visitor.say("model.untrained")
        loaded = trained = _untrained("".join(sorted({" ", *typed(text)})))
    else:
        entry = library.find(visitor, model_id)
        name = library.title(visitor, entry)
        loaded = trained = library.open_model(visitor, entry)
        if view == "time" and entry.run and (steps := entry.run.snapshot_steps()):
            step = steps[round(moment / MOMENTS * (len(steps) - 1))]
            loaded = visitor.lab.models.open(entry.run.snapshot_file(step))
    if focus.model_id != model_id:
        focus.head, focus.silenced = _best_head(trained), []
    if (focus.model_id, focus.text) != (model_id, text):
        focus.model_id, focus.text, focus.query = model_id, text, None
    whole = loaded.attention(text, (), limits.window)
    seen = loaded.attention(text, tuple(focus.silenced), limits.window) if focus.silenced else whole
    return Scene(name, loaded, whole, seen, step)


def _best_head(loaded: Loaded) -> Head:
    """Open on the head with the most to teach."""
    interest = {"next": 3, "induction": 2, "previous": 1}
    labels = loaded.head_labels
    return max(
        labels, key=lambda head: (interest.get(labels[head].kind, 0), labels[head].score), default=(0, 0)
    )


@lru_cache(maxsize=4)
def _untrained(characters: str) -> Loaded:
    """Random weights, with a vocabulary made for the text, so that any text shows the mask."""
    model = GPT(GPTConfig(len(characters), n_layer=2, n_embd=32, block_size=128)).eval()
    chance = torch.Generator().manual_seed(0)  # the same picture each time
    for weight in model.parameters():
        if weight.dim() == 2:
            torch.nn.init.normal_(weight, std=0.15, generator=chance)
    return Loaded(LanguageModel(model, CharTokenizer(characters)))
