"""What happens between training steps: evaluating, sampling, and saving the best model and snapshots."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import torch

from nanogpt.checkpoint import Checkpoint, ModelInfo, read_checkpoint, read_description
from nanogpt.device import describe
from nanogpt.evaluation import FINAL_TOKENS, mean_loss
from nanogpt.events import Evaluated, Event, Finished, Reason, Sampled
from nanogpt.language_model import LanguageModel
from nanogpt.planning import expected_steps
from nanogpt.trainer import Trainer

EVALUATIONS = 16  # evenly spread, besides those that come closer together at the start
EVALUATION_SHARE = 1 / 250  # of the tokens that the run trains on, read by each evaluation
SAMPLING_SHARE = 0.02  # of the clock, at most
SNAPSHOT_FRACTIONS = (0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # and one at the end
BY_HEART = 0.3  # a training loss
SAVE_SECONDS = 10
SAVE_PATIENCE = 10  # a huge model trains this many times as long as saving it takes, between saves


class Clock:
    """Seconds spent training, over all sittings."""

    def __init__(self, seconds_before: float) -> None:
        self.start = time.perf_counter() - seconds_before

    def now(self) -> float:
        return time.perf_counter() - self.start


class Monitor:
    def __init__(self, trainer: Trainer, clock: Clock, fraction: float) -> None:
        self.trainer, self.clock, self.run = trainer, clock, trainer.run
        record, dataset = self.run.record, self.run.dataset()
        self.val, self.tokenizer = dataset.val, dataset.tokenizer
        text = record.text
        self.info = ModelInfo(
            text=text.name,
            start_token=text.start_token,
            tokens_per_character=text.tokens_per_character,
            short_lines=text.short_lines,
            split=text.split,
            shuffled=text.shuffled,
        )
        self.best = read_description(self.run.model_file)[1] if self.run.model_file.exists() else None
        steps = expected_steps(record.model, record.training, describe(trainer.device))
        tokens = steps * record.training.batch_size * record.model.block_size
        self.evaluation_tokens = min(FINAL_TOKENS, max(1024, int(tokens * EVALUATION_SHARE)))
        self.evaluated_step, self.evaluated_fraction = trainer.step, fraction
        self.evaluations_past_best = 0
        # Evaluating and saving a model of GPT-2's size takes as long as several steps.
        self.evaluations = EVALUATIONS // 4 if record.model.large else EVALUATIONS
        self.snapshots_due = [due for due in SNAPSHOT_FRACTIONS if due > fraction or trainer.step == 0]
        self.next_sample = 0.0
        self.next_save = clock.now() + SAVE_SECONDS

    @property
    def memorising(self) -> bool:
        """The validation loss has stayed well above its best while the training loss ran away from it.

        A run that is meant to recite goes on until it has the text by heart.
        """
        return self.evaluations_past_best >= 3

    def look(self, fraction: float, train_loss: float) -> Iterator[Event]:
        """Do whatever is due, `fraction` of the way through the run."""
        step = self.trainer.step
        if self.snapshots_due and fraction >= self.snapshots_due[0]:
            self.snapshots_due = [due for due in self.snapshots_due if due > fraction]
            self._snapshot()
        doubled = step >= max(10, 2 * self.evaluated_step)
        if step == 0 or doubled or fraction >= self.evaluated_fraction + 1 / self.evaluations:
            self.evaluated_fraction = fraction
            evaluated = self._evaluate()
            best = self.best.val_loss if self.best and self.best.val_loss is not None else math.inf
            past_best = evaluated.val_loss > 1.03 * best + 0.01 and train_loss < best
            if self.run.record.recites:
                past_best = train_loss < BY_HEART
            self.evaluations_past_best = self.evaluations_past_best + 1 if past_best else 0
            yield evaluated
            if step == 0 or (step >= 10 and self.clock.now() >= self.next_sample):
                yield self._sample(self._latest())
        if self.clock.now() >= self.next_save:
            self.save_state()

    def save_state(self) -> None:
        before = self.clock.now()
        self.trainer.save_state(before)
        self.next_save = before + max(SAVE_SECONDS, SAVE_PATIENCE * (self.clock.now() - before))

    def finish(self, reason: Reason) -> list[Event]:
        step, events = self.trainer.step, list[Event]()
        if reason == "stopped":
            self.save_state()
        if reason != "diverged" and (step > self.evaluated_step or self.best is None):
            events.append(self._evaluate())
        seconds = self.clock.now()
        if reason in ("completed", "memorising"):
            self._snapshot()
        if reason != "stopped":  # whoever stops a run wants it over now, and gets the estimate
            self._choose_best(latest_counts=reason != "diverged")
        assert self.best is not None and self.best.val_loss is not None
        events.append(replace(self._sample(self._kept()), seconds=seconds))
        per_character = self.best.val_loss * self.info.tokens_per_character
        return [
            *events,
            Finished(step, seconds, step, reason, self.best.step, self.best.val_loss, per_character),
        ]

    def _evaluate(self) -> Evaluated:
        # An untrained model is as bad on a little text as on much, and the first point should come at once.
        untrained = self.trainer.step == 0 and not self.run.record.init_from
        loss = mean_loss(self.trainer.model.eval(), self.val, 1024 if untrained else self.evaluation_tokens)
        self.evaluated_step = self.trainer.step
        if self.best is None or loss < (math.inf if self.run.record.recites else self.best.val_loss or 0):
            self._keep(self._latest(), loss)
        return Evaluated(self.trainer.step, self.clock.now(), loss)

    def _choose_best(self, latest_counts: bool) -> None:
        """The evaluations so far read a sample. The last word goes to the whole validation split."""
        assert self.best is not None
        contenders = [self._kept()]
        if latest_counts and self.best.step != self.trainer.step:
            contenders.append(self._latest())
        losses = [mean_loss(each.model, self.val, FINAL_TOKENS) for each in contenders]
        self._keep(contenders[losses.index(min(losses))], min(losses))

    def _keep(self, checkpoint: Checkpoint, loss: float) -> None:
        self.best = replace(checkpoint.info, val_loss=loss)
        replace(checkpoint, info=self.best).save(self.run.model_file)

    def _latest(self) -> LanguageModel:
        return LanguageModel(
            self.trainer.model.eval(), self.tokenizer, replace(self.info, step=self.trainer.step)
        )

    def _kept(self) -> LanguageModel:
        if self.best and self.best.step == self.trainer.step:
            return self._latest()
        kept = read_checkpoint(self.run.model_file)
        return LanguageModel(kept.model.to(self.trainer.device), kept.tokenizer, kept.info)

    def _sample(self, lm: LanguageModel) -> Sampled:
        before = self.clock.now()
        text = lm.specimen(share=1 if self.trainer.step else 1 / 3)
        if self.trainer.step:  # the first lessons come quickly, and are worth a sample whatever it costs
            self.next_sample = before + (self.clock.now() - before) / SAMPLING_SHARE
        return Sampled(lm.info.step, self.clock.now(), text)

    def _snapshot(self) -> None:
        if not self.run.record.model.large:
            path = self.run.snapshot_file(self.trainer.step)
            path.parent.mkdir(exist_ok=True)
            self._latest().save(path, torch.float16)
