"""The training queue: the teacher first, then first come, first served, and one job for each visitor."""

import contextvars
import heapq
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from demo.jobs.workers import Worker
from nanogpt.runs.folder import Run
from nanogpt.support.errors import UserError

OVERHEAD = 1.5  # seconds that a run takes beyond its clock, mostly for the last evaluation
GRACE = 5  # seconds past its time before a run is paused


@dataclass(eq=False)
class Job:
    """Runs to be trained one after another, for one visitor or for all who asked for the same."""

    urgent: bool = False  # the teacher's, which the whole class is waiting for
    pausable: bool = True  # at the time limit
    runs: list[Run] = field(default_factory=list)
    seconds: float = 0.0  # expected, for all of its runs
    started: float | None = None
    cancelled: bool = False
    # ZeroGPU finds whose quota to charge in the context of the request that asked.
    context: contextvars.Context = field(default_factory=contextvars.copy_context)

    def has(self, run: Run) -> bool:
        return run.folder in [each.folder for each in self.runs]


class Jobs:
    """The queue, with a thread for each worker."""

    def __init__(self, workers: Sequence[Worker], most_jobs: int, most_seconds: float) -> None:
        self.workers, self.most_jobs, self.most_seconds = workers, most_jobs, most_seconds
        self.failures: dict[Path, UserError] = {}  # kept here too, because a full disk cannot log one
        self._jobs: dict[Path, Job] = {}  # by owner, in order of arrival
        self._changed = threading.Condition()
        for worker in workers:
            threading.Thread(target=self._serve, args=(worker,), daemon=True).start()

    def submit(self, owner: Path, job: Job, make: Callable[[], tuple[list[Run], float]]) -> list[Run]:
        """Take a place first and make the runs after, so that a double click cannot make two."""
        with self._changed:
            if owner in self._jobs:
                raise UserError("one_at_a_time")
            if len(self._in_order()) >= self.most_jobs and not job.urgent:
                raise UserError("limit.queue", limit=self.most_jobs)
            self._jobs[owner] = job
        ready: list[Run] = []
        try:
            runs, job.seconds = make()
            for run in runs:
                self.failures.pop(run.folder, None)
                run.stop_file.unlink(missing_ok=True)
            ready = runs
        finally:
            with self._changed:
                if ready and not job.cancelled:
                    job.runs = ready
                    self._changed.notify_all()
                else:
                    del self._jobs[owner]
        return ready

    def share(self, owner: Path, run: Run, urgent: bool) -> bool:
        """Wait with whoever has this run in the queue, if anyone has."""
        with self._changed:
            if owner in self._jobs:
                raise UserError("one_at_a_time")
            job = next((job for job in self._jobs.values() if job.has(run) and not job.cancelled), None)
            if job:
                self._jobs[owner] = job
                job.urgent |= urgent
            return job is not None

    def job_of(self, owner: Path) -> Job | None:
        return self._jobs.get(owner)

    def place(self, job: Job) -> tuple[int, float]:
        """A waiting job's place in the queue, from 1, and the seconds until its turn."""
        jobs, now = self._in_order(), time.monotonic()
        busy = [max(0.0, j.started + j.seconds + OVERHEAD - now) for j in jobs if j.started]
        free_in = sorted(busy + [0.0] * (len(self.workers) - len(busy)))
        ahead = [j for j in jobs[: jobs.index(job) if job in jobs else 0] if not j.started]
        for other in ahead:
            heapq.heapreplace(free_in, free_in[0] + other.seconds + OVERHEAD)
        return len(ahead) + 1, free_in[0]

    def cancel(self, owner: Path) -> None:
        """Leave the queue, or stop and save."""
        with self._changed:
            job = self._jobs.get(owner)
            if job and list(self._jobs.values()).count(job) > 1:  # the others still want it
                del self._jobs[owner]
            elif job:
                job.cancelled = True
                if job.started:
                    for run in job.runs:
                        run.stop_file.touch()
                elif job.runs:
                    del self._jobs[owner]

    def _in_order(self) -> list[Job]:
        with self._changed:
            return sorted(dict.fromkeys(self._jobs.values()), key=lambda job: not job.urgent)

    def _next(self) -> Job | None:
        return next((job for job in self._in_order() if job.runs and not job.started), None)

    def _serve(self, worker: Worker) -> None:
        while True:
            with self._changed:
                job = self._changed.wait_for(self._next)
                assert job
                job.started = time.monotonic()
            try:
                for run in job.runs:
                    if not job.cancelled:
                        self._train(worker, job, run)
            finally:
                with self._changed:
                    self._jobs = {owner: other for owner, other in self._jobs.items() if other is not job}
                    for run in job.runs:
                        with suppress(OSError):
                            run.stop_file.unlink()

    def _train(self, worker: Worker, job: Job, run: Run) -> None:
        expected = job.seconds / len(job.runs)
        by_clock = run.record.training.seconds is not None
        # A run by steps may take twice as long as expected, or more. It is then paused, and can queue again.
        needed = (expected if by_clock else 2 * expected) + GRACE
        most_seconds = self.most_seconds if job.pausable else math.inf
        time_limit = needed if by_clock and math.isfinite(most_seconds) else most_seconds + GRACE
        try:
            failure = job.context.run(worker.work, str(run.folder), time_limit, needed)
        except UserError as error:
            failure = {"key": error.key, "values": error.values}
        except Exception as error:  # whatever happens, the queue goes on
            failure = {"key": "unexpected", "values": {"kind": type(error).__name__}}
        if failure:
            self.failures[run.folder] = UserError(failure["key"], **failure["values"])
