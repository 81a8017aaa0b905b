"""What a run's models are judged by: the validation loss, or where questions have right answers, accuracy."""

import math
from dataclasses import dataclass

from nanogpt.analysis.accuracy import FINAL_EXAMPLES, examples_within, mark
from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.language_model import LanguageModel
from nanogpt.model import GPT
from nanogpt.pairs import Examples, pairs_in
from nanogpt.runs.folder import Run
from nanogpt.texts.dataset import Dataset

SAMPLED_QUESTIONS = 5
SHOWN_MISTAKES = 8

Mistake = tuple[str, str, str]  # the question, the model's answer, and the right one


@dataclass(frozen=True)
class Result:
    """One evaluation of one model."""

    val_loss: float
    accuracy: float | None = None
    train_accuracy: float | None = None

    @property
    def badness(self) -> float:
        if not math.isfinite(self.val_loss):  # the weights have blown up
            return math.inf
        if self.accuracy is None or self.train_accuracy is None:
            return self.val_loss
        # Training questions count too: of facts that follow no rule, a model should at least know those.
        return -self.accuracy - self.train_accuracy


class Judge:
    """Holds a run's text, to try its models on."""

    def __init__(self, run: Run) -> None:
        self.dataset = run.dataset()
        self.train, self.val = map(self.dataset.for_training, (self.dataset.train, self.dataset.val))

    def result(self, model: GPT, tokens: int, val_loss: float | None) -> Result:
        """On about that many tokens. `val_loss` is given if the loop has just measured it."""
        if not self.dataset.info.has_right_answers:
            return Result(estimate_loss(model, self.val, tokens) if val_loss is None else val_loss)
        assert isinstance(self.train, Examples) and isinstance(self.val, Examples)
        count = examples_within(self.val, tokens)
        unseen, seen = mark(model, self.val, count), mark(model, self.train, max(50, count // 2))
        return Result(unseen.loss, unseen.accuracy, seen.accuracy)

    def sample(self, lm: LanguageModel, share: float) -> str:
        """Its writing, or its answers to a few unseen questions."""
        info = self.dataset.info
        if not info.pairs:
            return lm.sample_text(share=share)
        if info.pairs.free_text:
            questions = list(dict(self.dataset.unseen_pairs))[: 1 if lm.model.config.large else 3]
            return "\n".join(lm.sample_text(question, share) for question in questions)
        lines = []
        for question, right in self.dataset.unseen_pairs[: 2 if lm.model.config.large else SAMPLED_QUESTIONS]:
            asked, *pieces = lm.stream(
                question, temperature=0, max_new_tokens=len(lm.tokenizer.encode(right)) + 2
            )
            answer = "".join(pieces)
            lines.append(f"{'✓' if answer == right else '✗'} {asked}{answer}")
        return "\n".join(lines)


def wrong_answers(lm: LanguageModel, dataset: Dataset) -> tuple[list[Mistake], int, int]:
    """A few among the unseen questions, how many there are, and how many questions were asked."""
    examples, large = dataset.examples(dataset.val), lm.model.config.large
    marks = mark(lm.model, examples, FINAL_EXAMPLES // 20 if large else FINAL_EXAMPLES)
    wrong, shown = sorted(marks.rows[~marks.right].tolist()), []
    for row in wrong[: SHOWN_MISTAKES // 2 if large else SHOWN_MISTAKES]:
        tokens = examples.tokens[examples.starts[row] : examples.stops[row]]
        ((question, right),) = pairs_in(lm.tokenizer.decode(tokens))
        shown.append((question, lm.answer(question), right))
    return shown, len(wrong), len(marks.rows)
