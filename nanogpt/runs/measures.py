"""The figures that an experiment's conclusion is drawn from."""

import random
from collections.abc import Mapping
from itertools import islice
from statistics import fmean

from nanogpt.language_model import LanguageModel
from nanogpt.pairs import Pair, pairs_in, written
from nanogpt.runs.folder import Run
from nanogpt.storage.loading import load
from nanogpt.texts.requests import BASES, obeys
from nanogpt.texts.tasks import plain_sum
from nanogpt.texts.text import Text

Results = Mapping[str, float]

LONGER_SUMS = 300
REQUESTS = 50  # at most


def ends_of(runs: Mapping[str, Run]) -> dict[str, float]:
    """Where each twin's curves end, and the baselines. Losses are per character.

    `name` and `name_train` are a twin's losses, and `name_right` and `name_train_right` its accuracies.
    """
    text = next(iter(runs.values())).record.text
    ends = {name: loss * text.tokens_per_character for name, loss in vars(text.baselines).items()}
    for name, run in runs.items():
        history, scale = run.history(), run.record.text.tokens_per_character
        last = history.evaluations[-1]
        ends[name] = scale * last.val_loss
        ends[f"{name}_train"] = scale * fmean(each.train_loss for each in history.progress[-3:])
        if last.accuracy is not None and last.train_accuracy is not None:
            ends |= {f"{name}_right": last.accuracy, f"{name}_train_right": last.train_accuracy}
    return ends


def longer_sums() -> list[Pair]:
    rng = random.Random(0)
    return [plain_sum(rng.randint(100, 999), rng.randint(100, 999)) for _ in range(LONGER_SUMS)]


def on_longer_sums(run: Run) -> Results:
    return {
        "longer_right": load(run.folder).evaluate(Text("", written(longer_sums()), pairs=True)).accuracy or 0
    }


def when_memorised(run: Run) -> Results:
    """The first step with most training questions right, and how the unseen ones stood then."""
    points = run.history().evaluations
    point = next((each for each in points if (each.train_accuracy or 0) >= 0.85), points[-1])
    return {
        "memorised_step": point.step,
        "known_then": point.train_accuracy or 0,
        "right_then": point.accuracy or 0,
    }


def obedience(run: Run, count: int = REQUESTS) -> Results:
    """The share of unseen requests that the tuned model obeys, and that its base does."""
    dataset = run.dataset()
    requests = list(islice(dict(pairs_in(dataset.tokenizer.decode(dataset.val))), count))

    def obeyed(lm: LanguageModel) -> float:
        return fmean(bool(obeys(request, lm.answer(request).strip())) for request in requests)

    base = load(BASES[dataset.info.name])
    return {"tuned_obeys": obeyed(load(run.folder)), "base_obeys": obeyed(base), "requests": len(requests)}
