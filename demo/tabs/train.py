"""Train: pick how long, press Start, and watch the loss fall."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from demo import library, markup, orders, texts
from demo.charts.losses import loss_chart
from demo.components import chart, panel
from demo.following import Followed, Watcher, stream
from demo.markup import tag
from demo.orders import Order
from demo.page import Page, label, labelled
from demo.settings_form import SettingsForm, read_number
from demo.visitors import Visitor
from nanogpt.config import DEFAULT_SECONDS, PRESETS
from nanogpt.runs.events import Finished, History
from nanogpt.runs.verdicts import verdict
from nanogpt.support.errors import UserError

LENGTHS = (10, 60, 300)
FROM_SCRATCH = "scratch"


class TrainTab:
    def __init__(self, page: Page) -> None:
        lengths = [str(seconds) for seconds in LENGTHS if seconds <= page.lab.limits.seconds]
        default = lengths[0] if page.lab.shared else str(DEFAULT_SECONDS)  # a class shares the cores
        self.lengths, self.default_length = lengths, default
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.text = gr.Dropdown([], label=label("train.text"), filterable=False, elem_id="train-text")
                self.length = gr.Radio(
                    labelled("length", *lengths, "custom"),
                    value=default,
                    label=label("train.length"),
                    elem_id="train-length",
                )
                self.seconds = gr.Textbox(
                    "30",
                    label=label("train.seconds"),
                    info=label("train.seconds_help"),
                    max_lines=1,
                    visible=False,
                    elem_id="train-seconds",
                )
                self.start = gr.Button(label("train.start"), variant="primary")
                with gr.Row():
                    self.stop = gr.Button(label("stop"), size="md", interactive=False, min_width=80)
                    self.resume = gr.Button(label("train.resume"), size="md", interactive=False, min_width=80)
                self.plan = panel("train-plan")
                with gr.Accordion(label("train.advanced"), open=False):
                    self.preset = gr.Dropdown(
                        labelled("preset", *PRESETS),
                        label=label("train.preset"),
                        filterable=False,
                        elem_id="train-preset",
                    )
                    self.base = gr.Dropdown(
                        [FROM_SCRATCH], label=label("train.base"), filterable=False, elem_id="train-base"
                    )
                    self.form = SettingsForm(page.lab.shared)
            with gr.Column(elem_classes="results"):
                self.status = panel("train-status")
                self.chart = chart("train-chart")
                self.samples = panel("train-samples")
                page.theory("train")
                page.link("generate")
        watcher = gr.State(Watcher())

        order: list[Any] = [self.text, self.length, self.seconds, self.preset, self.base, *self.form.inputs]
        shown = page.on(
            page.shown("train"),
            self.show,
            [self.base, self.length],
            [self.text, self.base, self.length],
            name="show_train",
        )
        page.on(
            self.length.input,
            lambda visitor, length: visitor.remember(length=length),
            [self.length],
            name="choose_length",
        )
        page.reveal_after(self.start.click, "train-status")
        chosen = page.on(
            self.text.input,
            lambda visitor, text: visitor.remember(text=str(text)),
            [self.text],
            name="train_text",
        )
        preset = page.on(
            self.preset.change,
            lambda _, name: (default, "30") if name == "auto" else ("custom", ""),
            [self.preset],
            [self.length, self.seconds],
            name="choose_preset",
        )
        edits = [
            shown.success,
            preset.success,
            *(field.change for field in order if field is not self.preset),
        ]
        page.on(
            edits,
            self.show_plan,
            order,
            [self.plan, self.seconds, *self.form.inputs],
            name="show_plan",
        )
        actions = [
            page.on(
                self.start.click,
                self.start_run,
                order,
                name="start_training",
                slow=self.chart,
                trigger_mode="once",
            ),
            page.on(self.resume.click, self.resume_run, name="resume_training", trigger_mode="once"),
            page.on(self.stop.click, self.stop_run, name="stop_training"),
        ]
        live = [self.status, self.chart, self.samples, self.start, self.stop, self.resume]
        starts = [*page.shown("train"), chosen.success, *(action.success for action in actions)]
        page.on(starts, self.follow, [watcher], live, name="follow_training", trigger_mode="multiple")

    def show(self, visitor: Visitor, base: str, length: str) -> tuple[Any, Any, Any]:
        before = visitor.recall("length")
        bases = [(visitor.say("train.scratch"), FROM_SCRATCH), *library.choices(visitor)]
        return (
            gr.update(choices=texts.choices(visitor), value=texts.current(visitor)),
            gr.update(choices=bases, value=base if base in dict(bases).values() else FROM_SCRATCH),
            # Someone who comes back to compare runs should get the length that they used before.
            before if length == self.default_length and before in self.lengths else gr.skip(),
        )

    def read_order(self, text: str, length: str, seconds: str, preset: str, base: str, *values: Any) -> Order:
        settings, written = self.form.read(values), (seconds if length == "custom" else length) or ""
        if "steps" not in settings and written.strip():
            settings["seconds"] = read_number("seconds", written)
        return Order(text, preset, None if base in (None, FROM_SCRATCH) else base, settings)

    def show_plan(self, visitor: Visitor, *order: Any) -> dict[Any, Any]:
        custom = {self.seconds: gr.update(visible=order[1] == "custom")}
        try:
            wanted = self.read_order(*order)
            plan = orders.preview(visitor, wanted)
        except UserError as error:
            return custom | {self.plan: markup.notice(error.message(visitor.language))}
        words = visitor.say("train.plan", parameters=plan.model.parameters, **vars(plan.model))
        if not plan.training.seconds:
            words += " " + visitor.say("train.plan_steps", steps=plan.training.steps, seconds=plan.seconds)
        if visitor.lab.unused_gpu:
            words += " " + visitor.say("note.unsupported_gpu", card=visitor.lab.unused_gpu)
        return (
            custom | {self.plan: markup.hint(words)} | self.form.placeholders(visitor, plan, wanted.settings)
        )

    def start_run(self, visitor: Visitor, *order: Any) -> None:
        (run,) = orders.place(visitor, self.read_order(*order))
        visitor.remember(run=orders.id_of(run), model=orders.id_of(run))

    def resume_run(self, visitor: Visitor) -> None:
        if run := orders.remembered_run(visitor, "run"):
            orders.resume(visitor, run)

    def stop_run(self, visitor: Visitor) -> None:
        run = orders.remembered_run(visitor, "run")
        if visitor.lab.jobs.job_of(visitor.folder):
            visitor.lab.jobs.cancel(visitor.folder)
        elif run and run.is_training():  # on the command line
            run.stop_file.touch()

    def follow(self, visitor: Visitor, watcher: Watcher) -> Iterator[dict[Any, Any]]:
        run = orders.remembered_run(visitor, "run")
        followed = [Followed(visitor, run)] if run else []
        yield from stream(watcher, followed, lambda: self.view(visitor, *followed))

    def view(self, visitor: Visitor, followed: Followed | None = None) -> dict[Any, Any]:
        active = bool(followed and followed.active)
        buttons = {
            self.start: gr.update(interactive=not active),
            self.stop: gr.update(interactive=active),
            self.resume: gr.update(
                interactive=bool(followed and not active and not followed.history.finished)
            ),
        }
        if followed is None:
            try:
                text = texts.open_dataset(visitor, texts.current(visitor)).info
            except UserError as error:
                return buttons | {self.status: markup.notice(error.message(visitor.language)), self.chart: ""}
            return buttons | {
                self.status: markup.join(
                    [tag("p", "status", visitor.say("train.empty")), markup.progress_bar(0)]
                ),
                self.chart: loss_chart(visitor, text, History(), "empty"),
                self.samples: markup.hint(visitor.say("train.how_to_read")),
            }
        record, history = followed.run.record, followed.history
        judged = verdict(record, history)
        sentence = (
            visitor.say(f"verdict.{judged}") if judged and not active else visitor.say("train.how_to_read")
        )
        # The first, the latest and one between, so that the improvement can be seen at a glance.
        picked = sorted({0, len(history.samples) // 3, len(history.samples) - 1}) if history.samples else []
        kept_step = history.ending.best_step if isinstance(history.ending, Finished) else None
        cards = [
            tag(
                "div",
                "",
                tag(
                    "small",
                    "",
                    visitor.say(
                        "train.kept_sample" if sample.step == kept_step else "train.sample", step=sample.step
                    ),
                ),
                markup.writing(sample.text),
            )
            for sample in (history.samples[index] for index in picked)
        ]
        return buttons | {
            self.status: followed.status(),
            self.chart: loss_chart(visitor, record.text, history, str(record.created), record.recites),
            self.samples: markup.join(
                [
                    tag("p", "verdict" if judged and not active else "hint", sentence),
                    tag("div", "cards", *cards),
                ]
            ),
        }
