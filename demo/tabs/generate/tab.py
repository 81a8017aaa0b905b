"""The Generate tab's state, actions and render."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import gradio as gr

from demo.jobs.batching import Row
from demo.jobs.writers import Press
from demo.server.lab import Lab
from demo.server.loaded import Loaded
from demo.store import library
from demo.store.examples import examples_for
from demo.tabs.generate import answers
from demo.tabs.generate.draft import Draft, show, training_text
from demo.widgets.form import Form
from demo.widgets.model_menu import ModelTab, PromptState
from demo.widgets.numbers import read_number
from demo.widgets.picks import Pick, stamp_of, stamped
from demo.widgets.tab import Page, View
from nanogpt.config import SamplingConfig
from nanogpt.figures.bars import next_token_chart
from nanogpt.sampling import Choice, sample
from nanogpt.views import markup

UPDATE_SECONDS = 0.08  # between updates of a page that writes
MOST_UPDATES = 30  # a second, over all pages: each takes time from the writing


@dataclass
class State(PromptState):
    """The prompt, the sliders, and what has been written."""

    temperature: float | None = None  # until it is moved, what suits the model
    top_k: float = SamplingConfig.top_k
    top_p: float = SamplingConfig.top_p
    max_new_tokens: float = SamplingConfig.max_new_tokens
    seed: str = ""
    colour: str = "plain"
    draft: Draft = field(default_factory=Draft)


class GenerateTab(ModelTab[State]):
    """Writing is part of the state, so it goes on after a change of language or a reload."""

    name = "generate"
    state_type = State
    settable = ("temperature", "top_k", "top_p", "max_new_tokens", "seed", "colour")
    linked = "text"

    def build(self, form: Form, lab: Lab) -> None:
        sliders = {
            "temperature": (0, 2, 0.05),
            "top_k": (0, 200, 1),
            "top_p": (0, 1, 0.05),
            "max_new_tokens": (1, lab.limits.output, 1),
        }
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.build_menu(form)
                form.textbox("text", "generate.prompt", lines=2, max_lines=4)
                form.panel("examples", self.use_example)
                with gr.Row():
                    form.button(self.generate, "generate.go", variant="primary", scale=2, min_width=100)
                    form.button(self.stop, "stop", size="lg", min_width=60)
                for name, bounds in sliders.items():
                    form.slider(name, f"setting.{name}", *bounds, help=f"setting.{name}.help")
                form.textbox("seed", "setting.seed", hint="generate.seed_help", max_lines=1)
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("output")
                with gr.Row(elem_classes="toolbar"):
                    form.segments("colour", "generate.colour", "colour", ("plain", "probability", "copied"))
                    form.button(self.step, "generate.step", elem_classes="repeats")
                    form.button(self.undo, "generate.undo", elem_classes="repeats")
                    form.button(self.clear, "generate.clear")
                    form.button(self.send, "generate.send", elem_classes="onward")
                form.panel("caption")
                form.chart("bars", self.pick)
                form.panel("mistakes", self.look_into)
                form.theory()

    def generate(self, page: Page, state: State) -> None:
        """Each press writes a new ending to what the user has kept."""
        loaded, draft = _open(page, state)
        settings, limits = _settings(page, state, loaded), page.visitor.lab.limits
        limits.check("output", draft.kept + 1)
        if loaded.lm.info.separator:
            loaded.lm.read(draft.prompt).require_known()
        state.draft, page.reveal = draft, "output"
        draft.cut_to(draft.kept)
        draft.to_write = min(settings.max_new_tokens, limits.output - draft.kept)
        if loaded.lm.info.separator:
            draft.to_write = min(draft.to_write, loaded.lm.longest_answer)
        draft.pressed = time.time()
        context = loaded.lm.context(loaded.lm.read(draft.prompt), draft.tokens)
        first = list(sample(context, replace(settings, max_new_tokens=1)))  # comes with the reply
        _take(loaded, draft, first, is_last=context.ended)

    def stop(self, page: Page, state: State) -> None:
        state.draft.to_write = 0

    def step(self, page: Page, state: State) -> None:
        loaded, draft = _open(page, state)
        context = loaded.lm.context(loaded.lm.read(draft.prompt), draft.tokens)
        for choice in sample(context, replace(_settings(page, state, loaded), max_new_tokens=1)):
            _add(page, state, loaded, draft, choice)

    def pick(self, page: Page, state: State, value: Pick) -> None:
        loaded, draft = _open(page, state)
        if value.stamp == _stamp(draft) and value.value in range(loaded.config.vocab_size):
            probs = loaded.next_logits(draft.prompt, tuple(draft.tokens)).softmax(dim=-1)
            _add(page, state, loaded, draft, Choice(value.value, float(probs[value.value])))

    def undo(self, page: Page, state: State) -> None:
        loaded, draft = _open(page, state)
        draft.cut_to(max(0, len(draft.tokens) - 1))
        draft.keep_all()
        draft.spell(loaded.lm)

    def clear(self, page: Page, state: State) -> None:
        state.draft = Draft()

    def send(self, page: Page, state: State) -> None:
        """With the very tokens that the bars came from, which reading the text again might not give."""
        loaded, draft = _open(page, state)
        draft.to_write = 0
        draft.spell(loaded.lm)
        prompt = loaded.lm.read(draft.prompt)
        tokens, seen = prompt.tokens + draft.tokens, len(loaded.lm.context(prompt, draft.tokens).tokens)
        sent = {"model": draft.model, "text": draft.text, "tokens": tokens, "seen": seen}
        page.go("attention", text=draft.text, sent=sent, untrained_over=None, view="heatmap", query=None)

    def look_into(self, page: Page, state: State, value: str) -> None:
        """A wrong answer, on Attention or Inside: `tab:row`."""
        tab, _, row = value.partition(":")
        loaded, dataset = _open(page, state)[0], training_text(page)
        shown = (
            answers.mistakes(page, loaded, dataset)[0] if dataset and dataset.info.has_right_answers else []
        )
        for place, (question, answer, right) in enumerate(shown):
            if tab in answers.TABS and row == str(place):
                # So that the tab opens on the token that guessed wrongly. Inside takes the last but one.
                agreed = sum(answer[: n + 1] == right[: n + 1] for n in range(len(answer))) + (
                    tab == "inside"
                )
                page.go(tab, text=question + loaded.lm.info.separator + answer[:agreed], untrained_over=None)

    def follow(self, page: Page, state: State) -> Iterator[None]:
        if not state.draft.to_write:  # then it is a download that is being followed
            yield from super().follow(page, state)
        loaded, draft = _open(page, state)
        settings, lab = (
            replace(_settings(page, state, loaded), max_new_tokens=draft.to_write),
            page.visitor.lab,
        )
        row = Row(loaded.lm.context(loaded.lm.read(draft.prompt), draft.tokens), settings)
        writers = lab.large_writers if loaded.config.large else lab.writers
        # On a machine of one's own, each browser tab may write.
        writers.add(Press(row, page.visitor.folder if lab.shared else row, draft.pressed))
        try:
            while draft.to_write:
                done = row.done.wait(max(UPDATE_SECONDS, len(writers.presses) / MOST_UPDATES))
                _take(loaded, draft, [row.choices.popleft() for _ in range(len(row.choices))], is_last=done)
                if row.error:
                    raise row.error
                yield
        finally:
            row.done.set()

    def render(self, page: Page, state: State) -> View:
        if not (page.following and state.draft.to_write):
            yield from self.render_menu(page, page.chosen.model)
            examples = _examples(page)
            yield "text", {"value": state.text_or(examples)}
            yield "examples", markup.example_buttons(page.say("examples"), examples)

        loaded, draft = _open(page, state)
        earlier = state.draft.text if draft is not state.draft and state.draft.tokens else ""
        yield "output", show(page, loaded, draft, state.colour, earlier)
        settings = _settings(page, state, loaded)
        yield "temperature", {"value": settings.temperature}
        if loaded.lm.info.separator:
            yield from _render_pairs(page, loaded, draft)
        if draft.to_write:
            page.again_in = 0.0
            yield "caption", markup.hint(page.say("generate.writing"))
            return
        if draft.tokens[-1:] == [loaded.lm.end_token]:
            yield "caption", markup.hint(page.say("answers.ended"))
            return

        logits = loaded.next_logits(draft.prompt, tuple(draft.tokens))
        bars = next_token_chart(loaded.lm.tokenizer, logits, settings, page.visitor.language)
        has_bytes = any("\\x" in label for label in bars["layout"]["xaxis"]["labelalias"].values())
        yield (
            "caption",
            markup.hint(page.say("generate.how_to_read") + (page.say("note.bytes") if has_bytes else "")),
        )
        yield "bars", stamped(bars, _stamp(draft))


def _render_pairs(page: Page, loaded: Loaded, draft: Draft) -> View:
    yield "text", {"label": page.say("pairs.question")}
    yield "generate", {"value": page.say("answers.go")}
    if (dataset := training_text(page)) and dataset.info.has_right_answers and not draft.to_write:
        yield "mistakes", answers.table(page, loaded, dataset)


def _examples(page: Page) -> list[str]:
    return examples_for(page.visitor, library.find(page.visitor, page.chosen.model), "generate")


def _open(page: Page, state: State) -> tuple[Loaded, Draft]:
    """The draft for this model and prompt. Another's stays in the state until something new is written."""
    visitor, model, draft = page.visitor, page.chosen.model, state.draft
    loaded = library.open_model(visitor, library.find(visitor, model))
    prompt = state.text_or(_examples(page))
    visitor.lab.limits.check("prompt", len(prompt))
    visitor.lab.limits.check("output", len(draft.tokens) + draft.to_write)
    fits = all(token in range(loaded.config.vocab_size) for token in draft.tokens)
    return loaded, draft if fits and (draft.model, draft.prompt) == (model, prompt) else Draft(model, prompt)


def _settings(page: Page, state: State, loaded: Loaded) -> SamplingConfig:
    numbers: dict[str, Any] = {
        name: getattr(state, name) for name in ("temperature", "top_k", "top_p", "max_new_tokens")
    }
    numbers["seed"] = read_number("seed", state.seed)
    settings = loaded.lm.sampling(**{name: value for name, value in numbers.items() if value is not None})
    page.visitor.lab.limits.check("output", settings.max_new_tokens)
    return settings


def _stamp(draft: Draft) -> int:
    return stamp_of(draft.model, draft.prompt, draft.tokens, draft.to_write)


def _add(page: Page, state: State, loaded: Loaded, draft: Draft, choice: Choice) -> None:
    page.visitor.lab.limits.check("output", len(draft.tokens) + 1)
    draft.add(choice)
    draft.keep_all()
    draft.spell(loaded.lm)
    state.draft = draft


def _take(loaded: Loaded, draft: Draft, choices: list[Choice], is_last: bool) -> None:
    for choice in choices:
        draft.add(choice)
    draft.to_write = 0 if is_last else draft.to_write - len(choices)
    draft.spell(loaded.lm)
