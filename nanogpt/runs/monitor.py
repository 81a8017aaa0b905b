"""What happens between training steps: keeping the best model, sampling from it, and saving."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

import torch

from nanogpt.checkpoint import Checkpoint, ModelInfo
from nanogpt.language_model import LanguageModel
from nanogpt.runs.events import Evaluated, Event, Finished, Progress, Reason, Sampled
from nanogpt.runs.judging import Judge, Result
from nanogpt.runs.pacing import Pacer
from nanogpt.runs.state import TrainingState
from nanogpt.storage.model_file import read_checkpoint, read_description, write_checkpoint
from nanogpt.support.clock import Clock

SAMPLING_SHARE = 0.02  # of the clock, at most
SNAPSHOT_FRACTIONS = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # and one at each end
BY_HEART = 0.3  # a training loss
SAVE_SECONDS = 10
SAVE_PATIENCE = 10  # a huge model trains this many times as long as saving it takes, between saves


class Monitor:
    """Watches one sitting, and writes the run's models."""

    def __init__(self, state: TrainingState, clock: Clock, pacer: Pacer) -> None:
        self.state, self.clock, self.pacer, self.run = state, clock, pacer, state.run
        dataset, text = self.run.dataset(), self.run.record.text
        self.judge, self.tokenizer = Judge(self.run), dataset.tokenizer
        self.info = ModelInfo(
            text=text.name,
            start_token=text.start_token,
            tokens_per_character=text.tokens_per_character,
            short_lines=text.short_lines,
            split=text.split,
            shuffled=text.shuffled,
            separator=text.pairs.separator if text.pairs else "",
        )
        self.best_step, self.best = -1, Result(math.inf)  # of the model that is kept
        if self.run.model_file.exists():
            _, kept = read_description(self.run.model_file)
            self.best_step, self.best = (
                kept.step,
                Result(kept.val_loss or 0.0, kept.accuracy, kept.train_accuracy),
            )
        self.evaluated_step = state.step
        self.evaluations_past_best = 0
        self.snapshots_due = [due for due in SNAPSHOT_FRACTIONS if due > pacer.fraction()]
        self.next_sample = 0.0
        self.next_save = clock.now() + SAVE_SECONDS

    @property
    def memorising(self) -> bool:
        return self.evaluations_past_best >= 3

    def start(self) -> Iterator[Event]:
        """Before the first step."""
        self._snapshot()
        # An untrained model is as bad on a little text as on much, and the first point should come at once.
        tokens = self.pacer.evaluation_tokens if self.run.record.init_from else 1024
        yield self._evaluated(self._result_of(self._latest(), tokens))
        yield self._sample(self._latest())

    def look(self, progress: Progress, val_loss: float | None) -> Iterator[Event]:
        """Do whatever is due."""
        if self.snapshots_due and progress.fraction >= self.snapshots_due[0]:
            self.snapshots_due = [due for due in self.snapshots_due if due > progress.fraction]
            self._snapshot()
        if val_loss is not None:
            evaluated = self._evaluated(
                self._result_of(self._latest(), self.pacer.evaluation_tokens, val_loss)
            )
            past_best = self._is_past_best(progress.train_loss, val_loss)
            self.evaluations_past_best = self.evaluations_past_best + 1 if past_best else 0
            yield evaluated
            if progress.step >= 10 and self.clock.now() >= self.next_sample:
                yield self._sample(self._latest())
        if self.clock.now() >= self.next_save:
            self._save_state()

    def finish(self, reason: Reason) -> tuple[list[Event], Finished]:
        step = self.state.step
        events: list[Event] = []
        if reason == "stopped":
            self._save_state()
        if reason != "diverged" and (step > self.evaluated_step or self.best_step < 0):
            events.append(self._evaluated(self._result_of(self._latest(), self.pacer.evaluation_tokens)))
        seconds = self.clock.now()
        if reason in ("completed", "memorising"):
            self._snapshot()

        kept = self._latest() if self.best_step == step else self._from_file()
        if reason != "stopped":  # whoever stops a run wants it over now, and gets the estimate
            # The evaluations so far read a sample. The last word goes to the whole validation split.
            contenders = [kept] if self.best_step == step or reason == "diverged" else [self._latest(), kept]
            results = [(self._result_of(each, self.state.config.eval_tokens), each) for each in contenders]
            best, kept = min(results, key=lambda pair: pair[0].badness)
            self._keep(kept, best)
        events.append(replace(self._sample(kept), seconds=seconds))
        per_character = self.best.val_loss * self.info.tokens_per_character
        return events, Finished(
            step,
            seconds,
            step,
            reason,
            self.best_step,
            val_loss_per_character=per_character,
            **asdict(self.best),
        )

    def _is_past_best(self, train_loss: float, val_loss: float) -> bool:
        """Validation is well above its best, and training has run away from it. Or the text is by heart."""
        if self.run.record.text.has_right_answers:  # the rule is often found only after that: grokking
            return False
        if self.run.record.recites:
            return train_loss < BY_HEART
        return val_loss > 1.03 * self.best.val_loss + 0.01 and train_loss < self.best.val_loss

    def _evaluated(self, result: Result) -> Evaluated:
        self.evaluated_step = self.state.step
        to_beat = Result(math.inf) if self.run.record.recites else self.best
        if math.isfinite(result.badness) and result.badness <= to_beat.badness:  # a tie goes to the later
            self._keep(self._latest(), result)
        return Evaluated(self.state.step, self.clock.now(), **asdict(result))

    def _keep(self, checkpoint: Checkpoint, result: Result) -> None:
        write_checkpoint(
            self.run.model_file, replace(checkpoint, info=replace(checkpoint.info, **asdict(result)))
        )
        self.best_step, self.best = checkpoint.info.step, result

    def _result_of(self, lm: LanguageModel, tokens: int, val_loss: float | None = None) -> Result:
        with _evaluating(lm):
            return self.judge.result(lm.model, tokens, val_loss)

    def _sample(self, lm: LanguageModel) -> Sampled:
        before = self.clock.now()
        with _evaluating(lm):
            text = self.judge.sample(lm, share=1 if self.state.step else 1 / 3)
        if self.state.step:  # the first lessons come quickly, and are worth a sample whatever it costs
            self.next_sample = before + (self.clock.now() - before) / SAMPLING_SHARE
        return Sampled(lm.info.step, self.clock.now(), text)

    def _latest(self) -> LanguageModel:
        return LanguageModel(self.state.model, self.tokenizer, replace(self.info, step=self.state.step))

    def _from_file(self) -> LanguageModel:
        kept = read_checkpoint(self.run.model_file, self.state.model_class)
        return LanguageModel(kept.model.to(self.state.device), kept.tokenizer, kept.info)

    def _snapshot(self) -> None:
        if not self.run.record.model.large:
            path = self.run.snapshot_file(self.state.step)
            path.parent.mkdir(exist_ok=True)
            write_checkpoint(path, self._latest(), torch.float16)

    def _save_state(self) -> None:
        before = self.clock.now()
        self.state.save(before)
        self.next_save = before + max(SAVE_SECONDS, SAVE_PATIENCE * (self.clock.now() - before))


@contextmanager
def _evaluating(lm: LanguageModel) -> Iterator[None]:
    """Without dropout, for the while."""
    was_training = lm.model.training
    lm.model.eval()
    try:
        yield
    finally:
        lm.model.train(was_training)
