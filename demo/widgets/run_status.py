"""A run as its folder shows it now. The page only reads a run, so closing the page cannot harm one."""

from markupsafe import Markup

from demo.server.classroom import Student
from demo.server.visitors import Visitor
from nanogpt.runs.events import Failed, Finished
from nanogpt.runs.folder import Run
from nanogpt.support.errors import UserError
from nanogpt.views import markup
from nanogpt.views.markup import tag


class RunStatus:
    """One look at a run, and at its place in the queue."""

    def __init__(self, visitor: Visitor, run: Run, student: Student | None = None) -> None:
        self.visitor, self.run = visitor, run
        job = visitor.lab.jobs.job_of((student or visitor).folder)
        self.job = job if job and job.has(run) else None
        # Asked before the log is read, so that a run which is over has all of its events there.
        self.active = self.job is not None or run.is_training()
        self.history = run.history()
        self.failure = visitor.lab.jobs.failures.get(run.folder)

    def pause(self) -> float:
        """Seconds until the next look. The browser that draws may share its cores with the trainer."""
        job = self.job
        its_turn = job and (job.started or not self.visitor.lab.jobs.place(job)[1])
        if job and its_turn and (job.cancelled or not self.history.evaluations):
            return 0.1  # the first point should come at once, and so should the end after Stop
        progress = self.history.progress
        if progress and progress[-1].seconds > 10 and progress[-1].seconds_left > 2:
            return 2.0
        return 1.5 if self.visitor.lab.shared else 1.0

    def line(self, title: str) -> Markup:
        """Where the run stands, over a progress bar."""
        record, progress, say = self.run.record, self.history.progress, self.visitor.say
        origin = say("status.tuned", base=record.init_from) if record.init_from else None
        fraction = progress[-1].fraction if progress else 0.0
        words = tag("p", "status", tag("b", "", title), origin, " ", self._words(), role="status")
        return words + markup.progress_bar(1.0 if self.history.finished else fraction)

    def _words(self) -> str:
        say, history, jobs = self.visitor.say, self.history, self.visitor.lab.jobs
        ending = history.ending
        if self.job and not self.job.started:
            place, wait = jobs.place(self.job)
            return say("status.queued", place=place, wait=wait) if wait else say("status.starting")
        if self.active and self.run.stop_file.exists():
            return say("status.stopping")
        if self.active and not history.finished:
            if not history.progress:
                return say("status.starting")
            latest = history.progress[-1]
            return say("status.training" if latest.fraction < 1 else "status.evaluating", **vars(latest))
        if self.failure and not history.finished:
            return self.visitor.explain(self.failure)
        if isinstance(ending, Failed):
            return self.visitor.explain(UserError(ending.error, **ending.values))
        if isinstance(ending, Finished):
            return f"{say(f'ending.{ending.reason}', **vars(ending))} {say('ending.kept', **vars(ending))}"
        return say("status.paused" if self.run.data_folder.is_dir() else "status.unfinished")
