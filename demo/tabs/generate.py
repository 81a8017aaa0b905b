"""Generate: let a model write, or choose each token with it."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

import gradio as gr

from demo import library, markup
from demo.charts.bars import next_token_chart
from demo.components import chart, panel
from demo.draft import Draft
from demo.loaded import Loaded
from demo.page import Page, label, labelled
from demo.picker import Picker
from demo.settings_form import read_number
from demo.visitors import Visitor
from nanogpt.config import SamplingConfig
from nanogpt.sampling import Choice, sample
from nanogpt.support.errors import UserError

SENT = 32  # characters, to the Attention tab
BURST_SECONDS = 0.08  # of writing between updates of the page
# Threads that write at once only take the interpreter from each other, and from the web server.
_turn = threading.Lock()


@dataclass
class Desk:
    """One for each open page."""

    draft: Draft | None = None
    colouring: str = "plain"  # kept here, because it may change while Generate is writing


@dataclass(frozen=True)
class Request:
    """The state of the tab's controls, checked."""

    visitor: Visitor
    desk: Desk
    loaded: Loaded
    draft: Draft
    settings: SamplingConfig


class GenerateTab:
    def __init__(self, page: Page) -> None:
        default = SamplingConfig()
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                picker = Picker(page, "generate", "generate.prompt")
                with gr.Row():
                    generate = gr.Button(label("generate.go"), variant="primary", scale=2, min_width=100)
                    stop = gr.Button(label("stop"), min_width=60)
                sliders = [
                    _slider("temperature", 0, 2, default.temperature, 0.05),
                    _slider("top_k", 0, 200, default.top_k, 1),
                    _slider("top_p", 0.05, 1, default.top_p, 0.05),
                    _slider("max_new_tokens", 1, page.lab.limits.output, default.max_new_tokens, 1),
                ]
                seed = gr.Textbox(
                    label=label("setting.seed"),
                    placeholder=label("generate.seed_help"),
                    max_lines=1,
                    elem_id="generate-seed",
                )
            with gr.Column(elem_classes="results"):
                self.output = panel("generate-output")
                with gr.Row(elem_classes="toolbar"):
                    colouring = gr.Radio(
                        labelled("colour", "plain", "probability", "copied"),
                        value="plain",
                        label=label("generate.colour"),
                        show_label=False,
                        container=False,
                        elem_classes="segments",
                        elem_id="generate-colour",
                    )
                    step = gr.Button(label("generate.step"), size="md")
                    undo = gr.Button(label("generate.undo"), size="md")
                    clear = gr.Button(label("generate.clear"), size="md")
                    send = gr.Button(label("generate.send"), size="md", elem_classes="onward")
                self.caption = panel("generate-caption")
                self.bars = chart("generate-bars")
                page.theory("generate")

        controls = [gr.State(Desk()), picker.model, picker.text, colouring, seed, *sliders]
        view = [self.output, self.caption, self.bars]
        page.on(
            [*picker.changed, picker.text.change, colouring.input],
            self.show,
            controls,
            view,
            name="show_draft",
        )
        page.on(
            [slider.change for slider in sliders[:3]], self.show_bars, controls, [self.bars], name="show_bars"
        )
        page.on(generate.click, self.generate, controls, view, name="generate", trigger_mode="multiple")
        page.reveal_after(generate.click, "generate-output")
        page.on(clear.click, self.clear, controls, view, name="clear")
        page.on(stop.click, self.stop, controls[:1], name="stop_generating")
        page.on(step.click, self.step, controls, view, name="step", trigger_mode="multiple")
        page.on(undo.click, self.undo, controls, view, name="undo", trigger_mode="multiple")
        page.on(self.bars.pick, self.pick, controls, view, name="pick_token", trigger_mode="once")
        sent = page.on(send.click, self.send, [page.sent, *controls], name="send_to_attention")
        page.go_after(sent.success, "attention")

    def show(self, visitor: Visitor, *controls: Any) -> tuple[str, str, str]:
        try:
            return _view(_read(visitor, *controls))
        except UserError as error:  # said in place: a pop-up on each key would be a storm
            return markup.notice(error.message(visitor.language)), "", ""

    def show_bars(self, visitor: Visitor, *controls: Any) -> str:
        try:
            return _bars(_read(visitor, *controls))
        except UserError:  # `show` has said why
            return ""

    def generate(self, visitor: Visitor, *controls: Any) -> Iterator[Any]:
        request = _read(visitor, *controls, again=True)
        draft, lm, most = request.draft, request.loaded.lm, visitor.lab.limits.output
        visitor.lab.limits.check("output", len(draft.choices) + 1)
        choices = islice(
            sample(lm.context(draft.prompt, draft.written), request.settings), most - len(draft.choices)
        )
        pause = 0.0  # the first token at once
        while request.desk.draft is draft and not draft.stopped:
            with _turn if pause else nullcontext():
                request.loaded.take_cores()
                until = time.perf_counter() + pause
                for choice in choices:
                    draft.choices.append(choice)
                    if time.perf_counter() > until:
                        break
                else:
                    draft.stopped = True
            # Looking for copied stretches reads the whole training text, so it waits for the end.
            yield {
                self.output: draft.show(
                    visitor, lm, "plain" if request.desk.colouring == "copied" else request.desk.colouring
                )
            }
            pause = BURST_SECONDS
        if request.desk.draft is draft:
            yield _view(request)

    def stop(self, visitor: Visitor, desk: Desk) -> None:
        if desk.draft:
            desk.draft.stopped = True

    def step(self, visitor: Visitor, *controls: Any) -> tuple[str, str, str]:
        request = _read(visitor, *controls)
        context = request.loaded.lm.context(request.draft.prompt, request.draft.written)
        return _append(request, next(sample(context, request.settings)))

    def pick(self, visitor: Visitor, *controls: Any, event: gr.EventData) -> tuple[str, str, str]:
        request = _read(visitor, *controls)
        probabilities = request.draft.next_logits(request.loaded.lm).softmax(-1)
        if event.value not in range(len(probabilities)):
            raise UserError("stale")
        return _append(request, Choice(int(event.value), float(probabilities[int(event.value)])))

    def undo(self, visitor: Visitor, *controls: Any) -> tuple[str, str, str]:
        request = _read(visitor, *controls)
        request.draft.stopped = True
        del request.draft.choices[-1:]
        return _view(request)

    def clear(self, visitor: Visitor, desk: Desk, *controls: Any) -> tuple[str, str, str]:
        desk.draft = None
        return self.show(visitor, desk, *controls)

    def send(self, visitor: Visitor, sent: dict[str, str], *controls: Any) -> None:
        request = _read(visitor, *controls)
        text = request.draft.text(request.loaded.lm)
        # As much as the back row can read on a heatmap, from the start of a word if there are words.
        sent["attention"] = re.sub(r"^\S{0,12}\s", "", text[-SENT:]) if len(text) > SENT else text


def _read(
    visitor: Visitor,
    desk: Desk,
    model_id: str,
    prompt: str,
    colouring: str,
    seed: str,
    *sliders: float,
    again: bool = False,
) -> Request:
    temperature, top_k, top_p, length = sliders
    numbers: Any = (
        length,
        temperature,
        top_k,
        top_p,
        read_number("seed", seed) if (seed or "").strip() else None,
    )
    settings = SamplingConfig(*numbers)
    visitor.lab.limits.check("output", settings.max_new_tokens)
    visitor.lab.limits.check("prompt", len(prompt or ""))
    loaded = library.open_model(visitor, library.find(visitor, model_id))
    start, draft = loaded.lm.read(prompt or ""), desk.draft
    if draft is None or (draft.model_id, draft.prompt) != (model_id, start):
        draft = desk.draft = Draft(model_id, start)
    elif again:
        draft = desk.draft = draft.again()
    desk.colouring = colouring
    return Request(visitor, desk, loaded, draft, settings)


def _append(request: Request, choice: Choice) -> tuple[str, str, str]:
    request.visitor.lab.limits.check("output", len(request.draft.choices) + 1)
    request.draft.stopped = True
    request.draft.choices.append(choice)
    request.draft.by_hand = len(request.draft.choices)
    return _view(request)


def _view(request: Request) -> tuple[str, str, str]:
    output = request.draft.show(request.visitor, request.loaded.lm, request.desk.colouring)
    return output, markup.hint(request.visitor.say("generate.how_to_read")), _bars(request)


def _bars(request: Request) -> str:
    lm = request.loaded.lm
    return next_token_chart(request.visitor, lm.tokenizer, request.draft.next_logits(lm), request.settings)


def _slider(name: str, low: float, high: float, value: float, step: float) -> gr.Slider:
    words = {"label": label(f"setting.{name}"), "info": label(f"setting.{name}.help")}
    return gr.Slider(low, high, value, step=step, buttons=[], elem_id=f"generate-{name}", **words)
