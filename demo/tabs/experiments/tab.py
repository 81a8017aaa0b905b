"""The Experiments tab's state, actions and render."""

from contextlib import suppress
from dataclasses import dataclass, field

import gradio as gr
from markupsafe import Markup

from demo.server.lab import Lab
from demo.store import texts, trials
from demo.store.trials import Trial
from demo.tabs.experiments import results
from demo.widgets import markup
from demo.widgets.form import Form
from demo.widgets.markup import tag
from demo.widgets.run_status import RunStatus
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.figures.losses import twins_chart
from nanogpt.runs.events import Failed
from nanogpt.runs.experiments import EXPERIMENTS, require_fit
from nanogpt.support.errors import UserError

USUAL_TEXTS = {"en": "builtin/shakespeare", "zh": "builtin/tang"}


@dataclass
class State(TabState):
    """A result is shown only where it was asked for, so a rehearsal does not give the answer away."""

    experiment: str = "mask"
    text: str | None = None
    guesses: dict[str, str] = field(default_factory=dict)  # by experiment
    asked: dict[str, str] = field(default_factory=dict)  # and on which text


class ExperimentsTab(Tab[State]):
    """The questions on the left. On the right the chosen one, the class's guess, and the answer."""

    name = "experiments"
    state_type = State

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                form.radio("experiment", "experiments.choose", "experiment", list(EXPERIMENTS))
                form.menu("text", "train.text")
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("question")
                with gr.Row(elem_classes="toolbar"):
                    form.panel("guess", self.guess)
                    form.button(self.start, "experiments.start", variant="primary", size="md")
                    form.button(self.stop, "stop", visible=False)
                form.panel("status")
                with gr.Row():
                    with gr.Column(min_width=300):
                        form.chart("curves")
                        form.panel("caption")
                    with gr.Column(min_width=300, elem_classes="if-filled"):
                        form.panel("twins", self.keep)
                form.panel("pictures")
                with gr.Row():
                    for side in results.PICTURES:
                        with gr.Column(min_width=280, elem_classes="if-filled"):
                            form.panel(f"{side}_title")
                            form.chart(side)
                form.theory()
                form.button(self.go_on, "next.models", elem_classes="onward")

    def guess(self, page: Page, state: State, value: str) -> None:
        state.guesses[_name(state)] = value

    def start(self, page: Page, state: State) -> None:
        name = _name(state)
        if not page.visitor.lab.jobs.job_of(page.visitor.folder):  # or the render says what is running
            text = _text(page, state)
            trials.start(page.visitor, name, text)
            state.asked[name] = text
            page.reveal = "status"

    def stop(self, page: Page, state: State) -> None:
        page.visitor.lab.jobs.cancel(page.visitor.folder)

    def keep(self, page: Page, state: State, value: str) -> None:
        trial = trials.latest(page.visitor, _name(state))
        if not (trial and value in trial.runs and trial.runs[value].history().finished):
            raise UserError("stale")
        page.choose(model=trials.keep(page.visitor, trial, value))
        page.go("generate")

    def go_on(self, page: Page, state: State) -> None:
        page.go("models")

    def render(self, page: Page, state: State) -> View:
        visitor, name, say = page.visitor, _name(state), page.say
        job = visitor.lab.jobs.job_of(visitor.folder)
        trial = trials.latest(visitor, name) if state.asked.get(name) == _text(page, state) else None
        twins = {twin: RunStatus(visitor, run) for twin, run in trial.runs.items()} if trial else {}
        training = any(each.job for each in twins.values())
        answered = bool(twins) and all(each.history.finished for each in twins.values())
        if job:
            page.again_in = 0.7
        yield (
            "start",
            {"interactive": not job, "value": say("experiments.again" if answered else "experiments.start")},
        )
        yield "stop", {"visible": bool(job)}
        yield "question", tag("h2", "", say(f"experiment.{name}.question")) + _setup(page, name)
        yield "guess", _guesses(page, name, state.guesses.get(name), is_open=not (training or answered))
        if not page.following:
            menu = menu_of(page, texts.titles(visitor), _text(page, state))
            yield "text", menu | {"interactive": not EXPERIMENTS[name].text}

        if trial:
            yield from _render_trial(page, trial, twins, training, state.guesses.get(name))
        else:
            yield "status", markup.hint(say("experiments.empty"))
            yield (
                "curves",
                twins_chart(texts.open_dataset(visitor, _text(page, state)).info, [], visitor.language),
            )
        if job and not training:
            yield "status", markup.notice(say("experiments.busy"))


def _name(state: State) -> str:
    return state.experiment if state.experiment in EXPERIMENTS else State.experiment


def _text(page: Page, state: State) -> str:
    fixed = EXPERIMENTS[_name(state)].text
    if fixed or state.text:
        return f"builtin/{fixed}" if fixed else str(state.text)
    usual = page.chosen.text if _is_own_and_fit(page) else USUAL_TEXTS[page.visitor.language]
    return state.asked.get(_name(state), usual)


def _is_own_and_fit(page: Page) -> bool:
    with suppress(UserError):
        require_fit(texts.open_dataset(page.visitor, page.chosen.text).info)
        return page.chosen.text.startswith("own/")
    return False


def _setup(page: Page, name: str) -> Markup:
    return tag("p", "sentence", page.say(f"experiment.{name}.setup"))


def _guesses(page: Page, name: str, guessed: str | None, is_open: bool) -> Markup:
    buttons = [
        tag(
            "button",
            "",
            page.say(f"twin.{twin}"),
            data_pick=twin,
            aria_pressed=str(twin == guessed).lower(),
            disabled=None if is_open else "",
        )
        for twin in (*EXPERIMENTS[name].twins, results.ALIKE)
    ]
    return tag("div", "chooser of-guess", tag("span", "", page.say("experiments.guess")), *buttons)


def _render_trial(
    page: Page, trial: Trial, twins: dict[str, RunStatus], training: bool, guess: str | None
) -> View:
    say, text = page.say, next(iter(twins.values())).run.record.text
    curves = [(say(f"twin.{twin}"), each.run.record, each.history) for twin, each in twins.items()]
    yield "curves", twins_chart(text, curves, page.visitor.language)
    name = texts.shown_name(page.visitor, text.name)
    yield "caption", markup.hint(say("experiments.how_to_read", text=name, seed=trial.seed))

    twin = next((twin for twin, each in twins.items() if not each.history.finished), None)
    if twin is None:
        yield from results.render(page, trial, guess)
    elif training or isinstance(twins[twin].history.ending, Failed) or twins[twin].failure:
        yield "status", twins[twin].line(say(f"twin.{twin}"))
    else:
        yield "status", markup.notice(say("experiments.stopped"))
