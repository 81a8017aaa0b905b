"""The Train tab's state, actions and render."""

from contextlib import suppress
from dataclasses import dataclass, field

import gradio as gr
from markupsafe import Markup

from demo.server.lab import Lab
from demo.store import library, orders, texts
from demo.store.entries import Entry
from demo.store.orders import Order, Plan
from demo.tabs.train import settings
from demo.widgets.form import Form
from demo.widgets.numbers import read_number
from demo.widgets.run_status import RunStatus
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.config import DEFAULT_SECONDS, PRESETS
from nanogpt.figures.accuracy import accuracy_chart
from nanogpt.figures.losses import loss_chart
from nanogpt.runs.events import Finished, History
from nanogpt.runs.verdicts import verdict
from nanogpt.support.errors import UserError
from nanogpt.texts.notes import note_on_context
from nanogpt.views import markup
from nanogpt.views.markup import tag

LENGTHS = (10, 60, 300)  # seconds
FROM_SCRATCH = "scratch"
WANT_MORE_TIME = ("improving", "partly_right", "mostly_wrong")  # verdicts


@dataclass
class State(TabState):
    """The form, as it was typed."""

    length: str | None = None  # one of LENGTHS, "seconds" or "steps"; until it is chosen, the preset's way
    seconds: str = "30"
    steps: str = ""
    advanced: bool = False
    preset: str = "auto"
    base: str = FROM_SCRATCH
    settings: dict[str, str] = field(default_factory=dict)


class TrainTab(Tab[State]):
    """A form on the left, and the chosen run on the right."""

    name = "train"
    state_type = State
    settable = ("length", "advanced", "preset", "base", "settings")

    def build(self, form: Form, lab: Lab) -> None:
        lengths = [str(seconds) for seconds in LENGTHS if seconds <= lab.limits.seconds]
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                form.menu("text", "train.text", self.choose_text)
                form.radio("length", "train.length", "length", [*lengths, "seconds", "steps"])
                form.textbox("seconds", "setting.seconds", max_lines=1, visible=False)
                form.textbox("steps", "setting.steps", help="train.steps_help", max_lines=1, visible=False)
                form.button(self.start, "train.start", variant="primary")
                with gr.Row():
                    form.button(self.stop, "stop", interactive=False, min_width=80)
                    form.button(self.resume, "train.resume", interactive=False, min_width=80)
                form.panel("plan")
                with form.fold("advanced", "train.advanced"):
                    form.menu("preset", "train.preset")
                    form.menu("base", "train.base")
                    settings.build(form)
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("status")
                with gr.Row():
                    with gr.Column(min_width=300):
                        form.chart("chart")
                    with gr.Column(min_width=300, elem_classes="if-filled"):
                        form.chart("accuracy")
                form.panel("samples", self.train_longer)
                form.theory()
                form.button(self.go_on, "next.generate", elem_classes="onward")

    def start(self, page: Page, state: State) -> None:
        _place(page, _order(page, state))

    def train_longer(self, page: Page, state: State) -> None:
        if (shown := _shown_run(page)) and _can_go_further(page, shown):
            _place(page, orders.longer(page.visitor, shown.run))

    def stop(self, page: Page, state: State) -> None:
        jobs, shown = page.visitor.lab.jobs, _shown_run(page)
        if jobs.job_of(page.visitor.folder):
            jobs.cancel(page.visitor.folder)
        elif shown and shown.active and _is_own(page):  # on the command line
            shown.run.stop_file.touch()

    def resume(self, page: Page, state: State) -> None:
        shown = _shown_run(page)
        if shown and not shown.active and _is_own(page):
            orders.resume(page.visitor, shown.run)

    def go_on(self, page: Page, state: State) -> None:
        if entry := _shown_entry(page):
            page.choose(model=entry.id)
        page.go("generate")

    def render(self, page: Page, state: State) -> View:
        shown, job = _shown_run(page), page.visitor.lab.jobs.job_of(page.visitor.folder)
        entry, is_own = _shown_entry(page), _is_own(page)
        busy = bool(job or (is_own and shown and shown.active))
        if shown and shown.active:
            page.again_in = shown.pause()
        elif job:
            page.again_in = 1.0
        yield "start", {"interactive": not busy}
        yield "stop", {"interactive": busy}
        yield "go_on", {"visible": entry is not None}
        yield "resume", {"interactive": bool(is_own and shown and not busy and not shown.history.finished)}

        elsewhere = None
        if (
            job and job.runs and not (shown and job.has(shown.run))
        ):  # started in another browser tab, or as twins
            elsewhere = markup.notice(page.say("train.elsewhere", name=job.runs[0].record.name))
        if entry and shown:
            record = shown.run.record
            yield "status", markup.join([elsewhere, shown.line(library.title(page.visitor, entry))])
            yield (
                "chart",
                loss_chart(
                    record.text, shown.history, page.visitor.language, str(record.created), record.recites
                ),
            )
            if record.text.has_right_answers:
                yield "accuracy", accuracy_chart([("", shown.history)], page.visitor.language)
            yield "samples", _samples(page, shown)
        else:
            yield "status", elsewhere or tag("p", "status", page.say("train.empty")) + markup.progress_bar(0)
        if not page.following:
            yield from self.render_form(page, state, draw_baselines=shown is None)

    def render_form(self, page: Page, state: State, draw_baselines: bool) -> View:
        visitor, length = page.visitor, _length(page, state)
        yield "text", menu_of(page, texts.titles(visitor), page.chosen.text)
        yield "length", {"value": length}
        yield "seconds", {"visible": length == "seconds"}
        yield "steps", {"visible": length == "steps"}
        if state.advanced:
            bases = library.titles(
                visitor, [e for e in library.entries(visitor) if e.ready and not e.needs_download]
            )
            yield (
                "preset",
                menu_of(page, {name: page.say(f"preset.{name}") for name in PRESETS}, state.preset),
            )
            yield "base", menu_of(page, {FROM_SCRATCH: page.say("train.scratch")} | bases, state.base)
            yield from settings.render(page, state.settings, None)
        if draw_baselines:
            yield (
                "chart",
                loss_chart(texts.open_dataset(visitor, page.chosen.text).info, History(), visitor.language),
            )
            yield "samples", markup.hint(page.say("train.how_to_read"))

        order = _order(page, state)
        plan = orders.preview(visitor, order)
        yield "plan", _plan(page, order, plan, beside_a_run=not draw_baselines)
        yield "steps", {"placeholder": "" if plan.training.seconds else str(plan.training.steps)}
        if state.advanced:
            yield from settings.render(page, state.settings, plan)


def _place(page: Page, order: Order) -> None:
    if page.visitor.lab.jobs.job_of(page.visitor.folder):  # a second click; the render shows what runs
        return
    (run,) = orders.place(page.visitor, order)
    page.choose(run=library.id_of(run), model=library.id_of(run))
    page.reveal = "status"


def _can_go_further(page: Page, shown: RunStatus) -> bool:
    record = shown.run.record
    is_over = shown.history.finished and _is_own(page) and not record.model_class
    return is_over and verdict(record, shown.history) in WANT_MORE_TIME


def _shown_entry(page: Page) -> Entry | None:
    with suppress(UserError):
        return library.find(page.visitor, page.chosen.run)
    return None


def _shown_run(page: Page) -> RunStatus | None:
    entry = _shown_entry(page)
    return RunStatus(page.visitor, entry.run, entry.student) if entry and entry.run else None


def _is_own(page: Page) -> bool:
    """Whether the run that is shown is the visitor's to stop and to resume."""
    entry = _shown_entry(page)
    return entry is not None and entry.own and not entry.uploaded


def _length(page: Page, state: State) -> str:
    if state.length:
        return state.length
    if state.preset != "auto":
        return "steps"
    return str(LENGTHS[0] if page.visitor.lab.shared else DEFAULT_SECONDS)  # a class shares the cores


def _order(page: Page, state: State) -> Order:
    chosen, length = settings.read(state.settings), _length(page, state)
    unit = "steps" if length == "steps" else "seconds"
    chosen[unit] = read_number(unit, {"steps": state.steps, "seconds": state.seconds}.get(length, length))
    if chosen[unit] is None and (unit == "seconds" or state.preset == "auto"):
        raise UserError("no_length", setting=unit)
    return Order(page.chosen.text, state.preset, None if state.base == FROM_SCRATCH else state.base, chosen)


def _plan(page: Page, order: Order, plan: Plan, beside_a_run: bool) -> Markup:
    model, training = plan.model, plan.training
    words = [
        page.say(
            "train.plan" if plan.exact else "train.plan_later", parameters=model.parameters, **vars(model)
        )
    ]
    if order.base_id:
        words.insert(0, page.say("train.plan_tuned", base=library.find(page.visitor, order.base_id).name))
    if beside_a_run:
        words.insert(0, page.say("train.next_run"))
    if not training.seconds:
        words.append(page.say("train.plan_steps", steps=training.steps, seconds=plan.seconds))
    if card := page.visitor.lab.unused_gpu:
        words.append(page.say("note.unsupported_gpu", card=card))
    cut = note_on_context(
        plan.text, order.settings.get("block_size", 0), model.block_size, page.visitor.language
    )
    return markup.join([markup.hint(" ".join(words)), cut and markup.notice(cut)])


def _samples(page: Page, shown: RunStatus) -> Markup:
    history = shown.history
    judged = None if shown.active else verdict(shown.run.record, history)
    how_to_read = (
        "train.how_to_read_pairs" if shown.run.record.text.has_right_answers else "train.how_to_read"
    )
    sentence = markup.hint(page.say(how_to_read))
    if judged:
        figures = vars(history.ending) if history.ending else {}
        longer = tag("button", "longer", page.say("train.longer"), data_pick="")
        words = page.say(f"verdict.{judged}", **figures)
        sentence = tag("p", "verdict", words, longer if _can_go_further(page, shown) else None)
    kept_step = history.ending.best_step if isinstance(history.ending, Finished) else None
    # The first, the latest and one between, so that the improvement can be seen at a glance.
    count = len(history.samples)
    picked = [history.samples[index] for index in (0, count // 3, count - 1) if count]
    cards = []
    for sample in {sample.step: sample for sample in picked}.values():
        key = "train.kept_sample" if sample.step == kept_step else "train.sample"
        cards.append(
            tag("div", "", tag("small", "", page.say(key, step=sample.step)), markup.writing(sample.text))
        )
    return sentence + tag("div", "cards", *cards)
