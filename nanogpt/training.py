"""The training loop, as a generator of events."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from nanogpt.device import CoreWatcher, pick_device, require_compiler, use_threads
from nanogpt.distributed import Team, joined_team
from nanogpt.errors import UserError, explained
from nanogpt.events import Event, Finished, Progress, Reason, Started
from nanogpt.monitor import Clock, Monitor
from nanogpt.new_run import create_run, run_to_resume
from nanogpt.optim import rate_factor
from nanogpt.runs import Run
from nanogpt.texts.reading import TextSource
from nanogpt.trainer import Trainer
from nanogpt.verdicts import verdict

REPORTS = 100  # in a run, and one every few seconds besides
REPORT_SECONDS = 2


def train(
    text: TextSource = None,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    device: str | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    **options: Any,
) -> Generator[Event, None, None]:
    """Train a model in the run folder `out`, yielding events. Leaving the loop early saves the run.

    The options are `preset`, `init_from`, `encoding`, `column`, `name` and any of config.RUN_SETTINGS,
    such as `seconds`, `steps` and `seed`. A resumed run takes all of them from its folder.
    """
    target = pick_device(device)
    with explained(), joined_team(target) as team, ExitStack() as stack:
        stack.callback(use_threads, torch.get_num_threads())
        target = team.own_device(target)
        if options.get("compile"):  # before there is a folder, which would block the corrected command
            require_compiler(target)
        if team.rank > 0:
            _follow(team, target, should_stop)
            return
        ready = None
        try:
            run = run_to_resume(out, text, **options) if resume else create_run(text, out, target, **options)
            stack.enter_context(run.locked())
            if run.history().finished:
                raise UserError("run_finished", name=run.record.name)
            ready = run
        finally:
            team.send_run(ready)
        run.tidy()
        stack.callback(run.stop_file.unlink, missing_ok=True)
        target = team.own_device(pick_device(device, run.record.model.parameters))
        loop = Loop(Trainer(run, target, team), lambda: should_stop() or run.stop_file.exists())
        yield from _logged(loop, run)


def _logged(loop: "Loop", run: Run) -> Iterator[Event]:
    try:
        with explained(), closing(loop.events()) as events:
            for event in events:
                if isinstance(event, Finished):
                    history = run.history()
                    history.add(event)
                    event = replace(event, verdict=verdict(run.record, history))
                run.log(event)
                if isinstance(event, Finished) and event.reason != "stopped":
                    run.state_file.unlink(missing_ok=True)
                yield event
    except (GeneratorExit, KeyboardInterrupt):
        if not loop.trainer.half_updated:
            for event in loop.end("stopped"):
                run.log(event)
        for event in loop.untold or []:
            run.log(event)
        raise
    except UserError as error:
        run.log_failure(error)
        raise


class Loop:
    def __init__(self, trainer: Trainer, should_stop: Callable[[], bool]) -> None:
        self.trainer, self.config, self.should_stop = trainer, trainer.config, should_stop
        self.clock = Clock(trainer.seconds_before)
        self.monitor = Monitor(trainer, self.clock, self.fraction())
        self.losses: list[torch.Tensor] = []  # since the last report
        self.reported_seconds, self.reported_fraction = self.clock.now(), self.fraction()
        self.team_stopped = False
        self.untold: list[Event] | None = None  # the closing events, once there are any

    def time_spent(self) -> float:
        return self.clock.now() / self.config.seconds if self.config.seconds else 0.0

    def fraction(self) -> float:
        by_steps = self.trainer.step / self.config.steps if self.config.steps else 0.0
        return min(1.0, max(by_steps, self.time_spent()))

    def events(self) -> Generator[Event, None, None]:
        trainer, record = self.trainer, self.trainer.run.record
        yield Started(
            trainer.step,
            self.clock.now(),
            str(trainer.run.folder),
            record.model.parameters,
            str(trainer.device),
        )
        self.untold = self.end((yield from self._steps()))
        while self.untold:
            yield self.untold.pop(0)

    def _steps(self) -> Generator[Event, None, Reason]:
        trainer, config = self.trainer, self.config
        # The thread count changes the last bits of a sum, so only a run by the clock may vary it.
        cores = CoreWatcher(config.threads) if config.seconds else None
        use_threads(config.threads)
        if trainer.step == 0:
            yield from self.monitor.look(0.0, math.inf)
        while self.fraction() < 1 or trainer.step == 0:
            factor = rate_factor(config, trainer.step, self.time_spent() if trainer.step else 0.0)
            factor, self.team_stopped = trainer.team.agree(factor, self.should_stop())
            if self.team_stopped:
                return "stopped"
            use_threads(cores.free_threads() if cores else config.threads)
            self.losses.append(trainer.train_step(factor))
            if not self._report_due():
                continue
            progress = self._report(factor)
            if not self._sane(progress.train_loss):
                return "diverged"
            yield progress
            if progress.fraction < 1:
                yield from self.monitor.look(progress.fraction, progress.train_loss)
            if config.seconds and self.monitor.memorising:
                return "memorising"
        # A run by the clock has a number of steps only as a limit on rereading its text.
        return "memorising" if config.seconds and self.time_spent() < 0.85 else "completed"

    def _report_due(self) -> bool:
        fraction = self.fraction()
        advanced = fraction >= min(1.0, self.reported_fraction + 1 / REPORTS - 1e-9)
        step = self.trainer.step
        early = step & (step - 1) == 0  # steps 1, 2, 4, 8...: the loss falls fastest at the start
        return advanced or early or self.clock.now() > self.reported_seconds + REPORT_SECONDS

    def _report(self, factor: float) -> Progress:
        config, loss = self.config, torch.stack(self.losses).mean().item()
        now, fraction = self.clock.now(), self.fraction()
        tokens = len(self.losses) * config.batch_size * self.trainer.model.config.block_size
        speed = tokens / (now - self.reported_seconds)
        self.losses, self.reported_seconds, self.reported_fraction = [], now, fraction
        left = now * (1 - fraction) / fraction
        return Progress(self.trainer.step, now, loss, config.learning_rate * factor, speed, left, fraction)

    def _sane(self, loss: float) -> bool:
        """Far worse than guessing means that the weights have blown up. A NaN fails the test too."""
        return loss < 10 + 3 * math.log(self.trainer.model.config.vocab_size)

    def end(self, reason: Reason) -> list[Event]:
        if self.untold is not None:  # it has ended already
            return []
        self.untold = []
        if not self.team_stopped:
            self.trainer.team.agree(0.0, stop=True)
        if not all(weight.isfinite().all() for weight in self.trainer.model.parameters()):
            reason = "diverged"
        return self.monitor.finish(reason)


def _follow(team: Team, device: torch.device, should_stop: Callable[[], bool]) -> None:
    """The life of every rank but the first: take the same steps, and write nothing that lasts."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if run := team.receive_run(Path(folder)):
            trainer = Trainer(run, device, team)
            use_threads(trainer.config.threads)
            while not (agreed := team.agree(0.0, should_stop()))[1]:
                trainer.train_step(agreed[0])
