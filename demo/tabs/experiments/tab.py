"""The Experiments tab's state, actions and render."""

from contextlib import suppress
from dataclasses import dataclass, field

import gradio as gr
from markupsafe import Markup

from demo.server.lab import Lab
from demo.store import texts, trials
from demo.store.trials import Trial
from demo.tabs.experiments import answering, writing
from demo.widgets.form import Form
from demo.widgets.run_status import RunStatus
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.figures.accuracy import accuracy_chart
from nanogpt.figures.losses import twins_chart
from nanogpt.figures.style import Figure
from nanogpt.runs.events import Failed
from nanogpt.runs.experiments import ALIKE, EXPERIMENTS, require_fit
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import TextInfo
from nanogpt.views import markup
from nanogpt.views.markup import tag

# For each language, the first of these that an experiment can be run on.
USUAL_TEXTS = {"en": ("builtin/shakespeare",), "zh": ("builtin/tang", "builtin/couplet-requests")}


@dataclass
class State(TabState):
    """A result is shown only where it was asked for, so a rehearsal does not give the answer away."""

    experiment: str = "mask"
    corpus: str | None = None  # the id of a text
    guesses: dict[str, str] = field(default_factory=dict)  # by experiment
    asked: dict[str, str] = field(default_factory=dict)  # and on which text
    request: str | None = None  # to the two models of the experiment on chat


class ExperimentsTab(Tab[State]):
    """The questions on the left. On the right the chosen one, the class's guess, and the answer."""

    name = "experiments"
    state_type = State
    settable = ("experiment", "corpus")

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                form.radio("experiment", "experiments.choose", "experiment", list(EXPERIMENTS))
                form.menu("corpus", "train.text")
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("question")
                with gr.Row(elem_classes="toolbar"):
                    form.panel("guess", self.guess)
                    form.button(self.start, "experiments.start", variant="primary", size="md")
                    form.button(self.stop, "stop", visible=False)
                form.panel("status")
                form.textbox("request", "experiments.request", max_lines=1, visible=False)
                with gr.Row():
                    with gr.Column(min_width=300, elem_classes="if-filled"):
                        form.chart("curves")
                        form.panel("caption")
                    with gr.Column(min_width=300, elem_classes="if-filled"):
                        form.panel("twins", self.keep)
                form.panel("pictures")
                with gr.Row():
                    for side in writing.PICTURES:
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
            state.asked[name], state.request = text, None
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
            page.again_in = 1.2 if visitor.lab.shared else 0.7
        yield (
            "start",
            {"interactive": not job, "value": say("experiments.again" if answered else "experiments.start")},
        )
        yield "stop", {"visible": bool(job)}
        yield "question", tag("h2", "", say(f"experiment.{name}.question")) + _setup(page, name)
        yield "guess", _guesses(page, name, state.guesses.get(name), is_open=not (training or answered))
        if not page.following:
            offered = _texts(page, name)
            yield "corpus", menu_of(page, offered, _text(page, state)) | {"interactive": len(offered) > 1}
        yield "request", {"visible": False}

        if trial and answered:
            yield from _render_result(page, state, trial, twins)
        elif trial:
            yield from _render_curves(page, trial, twins)
            yield "status", _progress(page, twins, training)
        else:
            yield (
                "status",
                markup.hint(
                    say("experiments.empty_pairs" if EXPERIMENTS[name].on_pairs else "experiments.empty")
                ),
            )
            yield "curves", _chart(page, texts.open_dataset(visitor, _text(page, state)).info, {})
        if job and not training:
            yield "status", markup.notice(say("experiments.busy"))


def _name(state: State) -> str:
    return state.experiment if state.experiment in EXPERIMENTS else State.experiment


def _texts(page: Page, name: str) -> dict[str, str]:
    """The titles of those that the experiment can be run on."""
    titles, only = texts.titles(page.visitor), EXPERIMENTS[name].texts
    if only:
        return {f"builtin/{text}": titles[f"builtin/{text}"] for text in only}
    return {
        text: title for text, title in titles.items() if text.removeprefix("builtin/") not in builtin.TASKS
    }


def _text(page: Page, state: State) -> str:
    """The one chosen here, or asked about before, or the visitor's own, or else one in their language."""
    name = _name(state)
    own, offered = page.chosen.text if _is_own_and_fit(page) else None, _texts(page, name)
    wishes = [state.corpus, state.asked.get(name), own, *USUAL_TEXTS[page.visitor.language], *offered]
    return next(text for text in wishes if text in offered and text)


def _is_own_and_fit(page: Page) -> bool:
    with suppress(UserError):
        require_fit(texts.open_dataset(page.visitor, page.chosen.text).info)
        return not page.chosen.text.startswith("builtin/")
    return False


def _setup(page: Page, name: str) -> Markup:
    return tag("p", "sentence", page.say(f"experiment.{name}.setup"))


def _guesses(page: Page, name: str, guessed: str | None, is_open: bool) -> Markup:
    experiment = EXPERIMENTS[name]
    buttons = [
        tag(
            "button",
            "",
            page.say(f"twin.{twin}"),
            data_pick=twin,
            aria_pressed=str(twin == guessed).lower(),
            disabled=None if is_open else "",
        )
        for twin in experiment.guesses or (*experiment.twins, ALIKE)
    ]
    title = page.say("experiments.guess_pairs" if experiment.on_pairs else "experiments.guess")
    return tag("div", "chooser of-guess", tag("span", "", title), *buttons)


def _chart(page: Page, text: TextInfo, twins: dict[str, RunStatus]) -> Figure:
    named = {page.say(f"twin.{twin}"): each for twin, each in twins.items()}
    if text.has_right_answers:
        return accuracy_chart(
            [(name, each.history) for name, each in named.items()], page.visitor.language, 370
        )
    curves = [(name, each.run.record, each.history) for name, each in named.items()]
    return twins_chart(text, curves, page.visitor.language)


def _render_curves(page: Page, trial: Trial, twins: dict[str, RunStatus]) -> View:
    text = next(iter(twins.values())).run.record.text
    yield "curves", _chart(page, text, twins)
    key = "experiments.how_to_read_pairs" if text.has_right_answers else "experiments.how_to_read"
    yield (
        "caption",
        markup.hint(page.say(key, text=texts.shown_name(page.visitor, text.name), seed=trial.seed)),
    )


def _progress(page: Page, twins: dict[str, RunStatus], training: bool) -> Markup:
    twin, status = next((twin, each) for twin, each in twins.items() if not each.history.finished)
    if training or isinstance(status.history.ending, Failed) or status.failure:
        place = f" ({list(twins).index(twin) + 1}/{len(twins)})" if len(twins) > 1 else ""
        return status.line(page.say(f"twin.{twin}") + place)
    return markup.notice(page.say("experiments.stopped"))


def _render_result(page: Page, state: State, trial: Trial, twins: dict[str, RunStatus]) -> View:
    name, results = trial.experiment, trials.results_of(page.visitor, trial)
    experiment, guess = EXPERIMENTS[name], state.guesses.get(name)
    judged = "experiments.right" if guess == experiment.right_guess(results) else "experiments.wrong"
    conclusion = page.say(
        f"experiment.{name}.so" if experiment.holds(results) else "experiments.unclear", **results
    )
    yield "status", tag("p", "verdict", tag("b", "", page.say(judged), " ") if guess else None, conclusion)
    if "tuned" in twins:
        yield from answering.render_chat(page, trial, results, state.request)
        return
    yield from _render_curves(page, trial, twins)
    yield from (answering if experiment.on_pairs else writing).render(page, trial, results)
