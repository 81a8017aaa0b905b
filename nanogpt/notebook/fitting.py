"""`fit`: train now, watch it, and get the result."""

import time
from collections.abc import Iterable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nanogpt.cli.progress import ending_lines, show_progress
from nanogpt.cli.terminal import Interrupts
from nanogpt.custom import ModelClass
from nanogpt.figures.accuracy import accuracy_chart
from nanogpt.figures.losses import comparison_chart, loss_chart
from nanogpt.figures.style import Figure
from nanogpt.language_model import LanguageModel
from nanogpt.model import GPT
from nanogpt.notebook.display import bundle, ipython_display, language, plotted
from nanogpt.runs.events import Event, Finished, Progress, Started
from nanogpt.runs.folder import Run
from nanogpt.runs.sitting import train
from nanogpt.storage.loading import load
from nanogpt.support.errors import UserError
from nanogpt.support.messages import say
from nanogpt.texts.notes import notes_on
from nanogpt.texts.reading import TextSource

if TYPE_CHECKING:
    from plotly import graph_objects

USUAL_SECONDS = 10
REDRAW_SECONDS = 1.0


class Fit(Run):
    """A run that has ended, or has been stopped and saved."""

    def __init__(self, folder: str | Path, model: ModelClass | None = None) -> None:
        super().__init__(Path(folder).resolve())  # a notebook's working folder may change
        self._model_class = model

    @cached_property
    def lm(self) -> LanguageModel:
        """The model that the run kept."""
        return load(self.folder, model=self._model_class)

    @property
    def ending(self) -> Finished:
        ending = self.history().ending
        if not isinstance(ending, Finished):
            raise UserError("no_model_yet", name=self.record.name)
        return ending

    @property
    def val_loss(self) -> float:
        return self.ending.val_loss

    @property
    def accuracy(self) -> float | None:
        return self.ending.accuracy

    def plot(self) -> "graph_objects.Figure":
        return plotted(_losses(self))

    def plot_accuracy(self) -> "graph_objects.Figure":
        return plotted(accuracy_chart([("", self.history())], language()))

    def __repr__(self) -> str:
        return "\n".join([f"<Fit in {self.folder}>", *ending_lines(self.ending, language())])


def fit(
    text: TextSource = None,
    seconds: float | None = None,
    out: str | Path | None = None,
    model: ModelClass | None = None,
    **options: Any,
) -> Fit:
    """Train at once, with `train`'s keywords: for ten seconds, unless told otherwise. Interrupting saves."""
    if not options.get("resume"):
        out = out and _unused(Path(out))
        if seconds is None and options.get("steps") is None and options.get("preset") in (None, "auto"):
            seconds = USUAL_SECONDS
    folders: list[str] = []
    also_stop = options.pop("should_stop", lambda: False)

    def noted(events: Iterable[Event]) -> Iterable[Event]:
        for event in events:
            if isinstance(event, Started):  # only now is there a run to save
                interrupts.catch()
                folders.append(event.run)
            yield event

    with Interrupts() as interrupts:
        options |= {"seconds": seconds, "should_stop": lambda: interrupts.came() or also_stop()}
        events = noted(train(text, out, model=model, **options))
        (_show_in_cell if ipython_display() else show_progress)(events)
    return Fit(folders[0], model or GPT)  # GPT itself, since a part of it may have been patched


def compare(*runs: Run | str | Path, by: str = "step") -> "graph_objects.Figure":
    """The validation curves of runs or run folders, against `step` or `seconds`."""
    if by not in ("step", "seconds"):
        raise UserError("not_a_choice", setting="by", value=by, choices="step, seconds")
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    return plotted(
        comparison_chart([(run.record.title, run.record, run.history()) for run in opened], by, language())
    )


def _unused(folder: Path) -> Path:
    """Running a cell again makes a new run, and never overwrites the last."""
    names = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
    return next(name for name in names if not name.exists()) if Run(folder).exists() else folder


def _losses(run: Run) -> Figure:
    return loss_chart(run.record.text, run.history(), language(), recites=run.record.recites)


def _show_in_cell(events: Iterable[Event]) -> None:
    """A line of progress over the page's own charts, drawn again in place."""
    display, run, next_drawing = ipython_display(), None, 0.0
    outputs: list[Any] = []
    for event in events:
        if isinstance(event, Started):
            run = Run(event.run)
            for note in notes_on(run.record.text, language()):
                print(note)
        elif isinstance(event, Progress) and time.monotonic() > next_drawing:
            assert run
            _draw(display, outputs, run, say("status.training", language(), **vars(event)))
            next_drawing = time.monotonic() + max(REDRAW_SECONDS, event.seconds / 20)
        elif isinstance(event, Finished):
            assert run
            _draw(
                display,
                outputs,
                run,
                "\n".join([*ending_lines(event, language()), "", run.history().samples[-1].text]),
            )


def _draw(display: Any, outputs: list[Any], run: Run, words: str) -> None:
    shown = [bundle(_losses(run)), {"text/plain": words}]
    if run.record.text.has_right_answers:
        shown.insert(0, bundle(accuracy_chart([("", run.history())], language(), height=260)))
    if not outputs:
        outputs += [display.display(forms, raw=True, display_id=True) for forms in shown]
    else:
        for output, forms in zip(outputs, shown, strict=True):
            output.update(forms, raw=True)
