"""One sitting of a run: the training loop, with locking, logging, stopping and other ranks around it."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from nanogpt.custom import ModelClass
from nanogpt.runs.creation import create_run, run_to_resume
from nanogpt.runs.events import Event, Finished, Reason, Started
from nanogpt.runs.folder import Run
from nanogpt.runs.monitor import Monitor
from nanogpt.runs.pacing import Follower, Pacer
from nanogpt.runs.ranks import Ranks, joined_ranks
from nanogpt.runs.state import TrainingState
from nanogpt.runs.verdicts import verdict
from nanogpt.speed.cpu import CoreWatcher, use_threads
from nanogpt.support.clock import Clock
from nanogpt.support.device import describe, pick_device, require_compiler
from nanogpt.support.errors import UserError, explained
from nanogpt.texts.reading import TextSource


def train(
    text: TextSource = None,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    device: str | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    model: ModelClass | None = None,
    **options: Any,
) -> Generator[Event, None, None]:
    """Train a model in the run folder `out`, yielding events. Leaving the loop early saves the run.

    The options are `preset`, `init_from`, `encoding`, `column`, `separator`, `name` and any of
    config.RUN_SETTINGS, such as `seconds` and `seed`. A resumed run takes all of them from its folder.
    `model` is a class of your own; see custom.py. Nothing happens until the events are read.
    """
    stopped_before = out is not None and Run(out).stop_file.exists()  # and killed before it could tidy up
    target = pick_device(device)
    with explained(), joined_ranks(target) as ranks, ExitStack() as stack:
        stack.callback(use_threads, torch.get_num_threads())
        target = ranks.own_device(target)
        if options.get("compile"):  # before there is a folder, which would block the corrected command
            require_compiler(target)
        if ranks.rank > 0:
            _follow(ranks, target, should_stop, model)
            return

        ready, options = None, options | {"model_class": model}
        try:
            if resume:
                run = run_to_resume(out, text, **options)
            else:
                run = create_run(text, out, describe(target), **options)
            stack.enter_context(run.locked())
            if run.history().finished:
                raise UserError("run_finished", name=run.record.name)
            ready = run
        finally:
            ranks.send_run(ready)
        run.tidy()
        if stopped_before:
            run.stop_file.unlink(missing_ok=True)
        stack.callback(run.stop_file.unlink, missing_ok=True)

        target = ranks.own_device(pick_device(device, run.record.model.parameters))
        state = TrainingState(run, target, ranks, model)
        clock = stack.enter_context(Clock(state.seconds_before))
        yield from Sitting(state, ranks, clock, lambda: should_stop() or run.stop_file.exists()).logged()


class Sitting:
    """The leader's side of training, from Started to Finished."""

    def __init__(
        self, state: TrainingState, ranks: Ranks, clock: Clock, should_stop: Callable[[], bool]
    ) -> None:
        self.state, self.run, self.ranks, self.clock = state, state.run, ranks, clock
        self.should_stop = should_stop
        self.pacer = Pacer(state, clock)
        self.monitor = Monitor(state, clock, self.pacer)
        self.ranks_stopped = False
        self.ended = False

    def logged(self) -> Iterator[Event]:
        """Every event, once it is in the log."""
        run, parameters = self.run, self.state.model.size
        try:
            with explained(), closing(self._train()) as training:
                device, step = str(self.state.device), self.state.step
                yield run.log(Started(step, self.clock.now(), str(run.folder), parameters, device))
                reason = yield from training
                closing_events = self._end(reason)
            yield from closing_events
        except (GeneratorExit, KeyboardInterrupt):
            if not self.ended and not self.state.optimizer.half_updated:
                self._end("stopped")
            raise
        except UserError as error:
            run.log_failure(error)
            raise

    def _train(self) -> Generator[Event, None, Reason]:
        config, pacer, monitor, log = self.state.config, self.pacer, self.monitor, self.run.log
        # The thread count changes the last bits of a sum, so only a run by the clock may vary it.
        cores = CoreWatcher(config.threads) if config.seconds else None
        self.state.use_threads(config.threads)
        if self.state.step == 0:
            yield from map(log, monitor.start())

        loop = self.state.loop(pacer)
        while pacer.fraction() < 1 or self.state.step == 0:
            # However late the first step comes, it is taken, and at the first rate.
            time_spent = min(pacer.share_of_seconds(), 0.999999) if self.state.step else 0.0
            pacer.time_spent, self.ranks_stopped = self.ranks.agree(time_spent, self.should_stop())
            if self.ranks_stopped:
                return "stopped"
            if cores:
                self.state.use_threads(cores.free_threads())

            self.state.wrapped_model.fraction = pacer.fraction()
            step = next(loop)
            progress = pacer.progress_after(replace(step, loss=self.ranks.mean(step.loss)))
            if progress is None:
                continue
            if not self._is_sane(progress.train_loss):
                return "diverged"
            yield log(progress)
            if progress.fraction < 1:
                yield from map(log, monitor.look(progress, step.val_loss))
            if config.seconds and monitor.memorising:
                return "memorising"
        # A run by the clock has a number of steps only as a limit on rereading its text.
        return "memorising" if config.seconds and pacer.share_of_seconds() < 0.85 else "completed"

    def _is_sane(self, loss: float) -> bool:
        """Far worse than guessing means that the weights have blown up. A NaN fails the test too."""
        return loss < 10 + 3 * math.log(self.run.record.model.vocab_size)

    def _end(self, reason: Reason) -> list[Event]:
        """The closing events. All are logged before any is yielded, so leaving early loses none."""
        self.ended = True
        use_threads(self.state.config.threads)
        if not self.ranks_stopped:
            self.ranks.agree(0.0, stop=True)
        if not all(weight.isfinite().all() for weight in self.state.model.parameters()):
            reason = "diverged"
        events, finished = self.monitor.finish(reason)
        events = [self.run.log(event) for event in events]
        events.append(self.run.log(self._judged(finished)))
        if reason != "stopped":
            self.run.state_file.unlink(missing_ok=True)
        return events

    def _judged(self, finished: Finished) -> Finished:
        history = self.run.history()
        history.add(finished)
        return replace(finished, verdict=verdict(self.run.record, history))


def _follow(
    ranks: Ranks, device: torch.device, should_stop: Callable[[], bool], model: ModelClass | None
) -> None:
    """The life of every rank but the first: take the same steps, and write nothing that lasts."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = ranks.receive_run(Path(folder))
        if run is None:
            return
        state, pace = TrainingState(run, device, ranks, model), Follower()
        use_threads(state.config.threads)
        loop = state.loop(pace)
        while True:
            pace.time_spent, stop = ranks.agree(0.0, should_stop())
            if stop:
                return
            ranks.mean(next(loop).loss)
