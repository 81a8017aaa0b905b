"""How far along a run is, and when it is time to evaluate or to report."""

import torch

from nanogpt.recipe.cost import expected_steps
from nanogpt.runs.events import Progress
from nanogpt.runs.state import TrainingState
from nanogpt.support.clock import Clock
from nanogpt.support.device import describe
from nanogpt.training import Pace, Step

EVALUATIONS = 16  # evenly spread, besides those that come closer together at the start
EVALUATION_SHARE = 1 / 250  # of the tokens that the run trains on, read by each evaluation
REPORTS = 100  # in a run, and one every few seconds besides
REPORT_SECONDS = 2


class Pacer(Pace):
    """The leader's pace: by the run's steps or by its clock, whichever is further along."""

    def __init__(self, state: TrainingState, clock: Clock) -> None:
        self.state, self.clock, self.config = state, clock, state.config
        model = state.model.config
        text = state.run.record.text
        window = text.train_tokens / text.pairs.train if text.pairs else model.block_size
        self.step_tokens = self.config.batch_size * min(window, model.block_size)
        tokens = expected_steps(model, self.config, describe(state.device)) * self.step_tokens
        self.evaluation_tokens = min(self.config.eval_tokens, max(1024, int(tokens * EVALUATION_SHARE)))
        # Evaluating and saving a model of GPT-2's size takes as long as several steps.
        self.evaluations = EVALUATIONS // 4 if model.large else EVALUATIONS
        self.evaluated_step, self.evaluated_fraction = state.step, self.fraction()
        self.reported_seconds, self.reported_fraction = clock.now(), self.fraction()
        self.losses: list[torch.Tensor] = []  # since the last report

    def share_of_seconds(self) -> float:
        return self.clock.now() / self.config.seconds if self.config.seconds else 0.0

    def fraction(self) -> float:
        by_steps = self.state.step / self.config.steps if self.config.steps else 0.0
        return min(1.0, max(by_steps, self.share_of_seconds()))

    def evaluation_due(self, step: int) -> bool:
        fraction = self.fraction()
        doubled = step >= max(16, 2 * self.evaluated_step)
        advanced = fraction >= self.evaluated_fraction + 1 / self.evaluations
        if fraction == 1 or not (doubled or advanced):  # the end has an evaluation of its own
            return False
        self.evaluated_step, self.evaluated_fraction = step, fraction
        return True

    def progress_after(self, step: Step) -> Progress | None:
        """A report on the steps since the last one, if one is due."""
        self.losses.append(step.loss)
        fraction = self.fraction()
        advanced = fraction >= min(1.0, self.reported_fraction + 1 / REPORTS - 1e-9)
        early = step.number.bit_count() == 1  # steps 1, 2, 4, 8...: the loss falls fastest at the start
        overdue = self.clock.now() > self.reported_seconds + REPORT_SECONDS
        if not (advanced or early or overdue or step.val_loss is not None):
            return None

        loss = torch.stack(self.losses).mean().item()
        now = self.clock.now()
        speed = len(self.losses) * self.step_tokens / max(1e-6, now - self.reported_seconds)
        self.losses, self.reported_seconds, self.reported_fraction = [], now, fraction
        return Progress(step.number, now, loss, step.lr, speed, now * (1 - fraction) / fraction, fraction)


class Follower(Pace):
    """The other ranks' pace: they are told the time, and leave evaluating to the leader."""

    def evaluation_due(self, step: int) -> bool:
        return False
