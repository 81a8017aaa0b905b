"""Following runs from their folders. The page only reads them, so closing it cannot harm one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from demo import markup
from demo.markup import Markup
from demo.visitors import Visitor
from nanogpt.runs.events import Failed, Finished, History
from nanogpt.runs.folder import Run
from nanogpt.support.errors import UserError


@dataclass
class Watcher:
    """One for each open page. Only the latest stream to have claimed it goes on."""

    claim: object = None


class Followed:
    def __init__(self, visitor: Visitor, run: Run) -> None:
        self.visitor, self.run, self.history = visitor, run, History()
        self.refresh()

    def refresh(self) -> None:
        job = self.visitor.lab.jobs.job_of(self.visitor.folder)
        self.job = job if job and self.run.folder in [run.folder for run in job.runs] else None
        # Asked before the log is read, so that a run which is over has all of its events there.
        self.active = self.job is not None or self.run.is_training()
        self.run.history(self.history)

    def pause(self) -> float:
        """Seconds until the next redraw. The browser that draws may share its cores with the trainer."""
        if self.job and self.job.started and not self.history.evaluations:
            return 0.1  # the first point should come at once
        progress = self.history.progress
        settled = progress and progress[-1].seconds > 10 and progress[-1].seconds_left > 2
        return 2.0 if settled else 1.5 if self.visitor.lab.shared else 1.0

    def status(self) -> Markup:
        """One line on where the run stands, over a progress bar."""
        say, history, jobs = self.visitor.say, self.history, self.visitor.lab.jobs
        ending, failure = history.ending, jobs.failures.get(self.run.folder)
        latest = history.progress[-1] if history.progress else None
        if isinstance(ending, Failed):
            failure = failure or UserError(ending.error, **ending.values)
        if self.job and not self.job.started:
            place, wait = jobs.place(self.job)
            words = say("status.queued", place=place, wait=wait) if wait else say("status.starting")
        elif self.active and self.run.stop_file.exists():
            words = say("status.stopping")
        elif self.active and not history.finished:
            words = say("status.starting")
            if latest:
                words = say("status.training" if latest.fraction < 1 else "status.evaluating", **vars(latest))
        elif failure:
            words = failure.message(self.visitor.language)
        elif isinstance(ending, Finished):
            words = f"{say(f'ending.{ending.reason}', **vars(ending))} {say('ending.kept', **vars(ending))}"
        else:
            words = say("status.paused")
        name = self.run.record.name
        title = name if self.run.record.model.causal_mask else say("model.unmasked", name=name)
        line = markup.tag("p", "status", markup.tag("b", "", title), " ", words, role="status")
        return markup.join(
            [line, markup.progress_bar(1.0 if history.finished else latest.fraction if latest else 0.0)]
        )


def stream(
    watcher: Watcher, runs: list[Followed], view: Callable[[], dict[Any, Any]]
) -> Iterator[dict[Any, Any]]:
    """Yield what has changed in the view, until none of the runs is training."""
    claim = watcher.claim = object()
    sent: dict[Any, Any] = {}
    while watcher.claim is claim:
        changed = {component: value for component, value in view().items() if sent.get(component) != value}
        sent |= {component: dict(v) if isinstance(v, dict) else v for component, v in changed.items()}
        if changed:
            yield changed
        if not any(run.active for run in runs):
            return
        time.sleep(runs[0].pause())
        for run in runs:
            run.refresh()
