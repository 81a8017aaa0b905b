"""Experiments: twins that are alike in all but one thing, and what they should then show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nanogpt.recipe.auto import LARGE_VOCABULARY
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import Results, ends_of, obedience, on_longer_sums, when_memorised
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import TextInfo
from nanogpt.texts.notes import REPEATED
from nanogpt.texts.requests import BASES

# By steps and on one thread, so that a lesson comes out the same under any load.
STEADY = {"threads": 1, "precision": "float32", "speed_tricks": False}
SHAPE = {"n_layer": 2, "n_embd": 48, "block_size": 64, "batch_size": 8}
FEWEST_CHARACTERS = 30_000
CLEAR = 0.1  # a smaller difference in loss could be down to the seed
ALIKE = "alike"  # the guess that no twin will have a clearly lower loss

Test = Callable[[Results], bool]


@dataclass(frozen=True)
class Twin:
    """How one of an experiment's models differs from the others."""

    settings: dict[str, Any] = field(default_factory=dict)
    preset: str = "auto"
    characters: int | None = None  # it trains on no more of the text than this
    builtin: str | None = None  # a trained model stands in for it
    text: str | None = None  # a built-in task of its own
    tuned: bool = False  # it starts from the model that its requests are for


@dataclass(frozen=True)
class Experiment:
    """Twins by name; the first has the whole text. `holds` says whether the results bear the lesson out."""

    twins: dict[str, Twin]
    holds: Test
    steps: int = 600
    steps_on: dict[str, int] = field(default_factory=dict)  # a built-in text that needs another number
    shared: dict[str, Any] = field(default_factory=dict)
    texts: tuple[str, ...] = ()  # built-in ones, if no other will do
    # An experiment on pairs has guesses, of which the first that fits is right. Others ask for the best twin.
    guesses: dict[str, Test] = field(default_factory=dict)
    measure: Callable[[Run], Results] = lambda _: {}  # what more there is to know of the first twin

    @property
    def on_pairs(self) -> bool:
        return bool(self.guesses)

    def right_guess(self, results: Results) -> str | None:
        if self.on_pairs:
            return next((guess for guess, is_right in self.guesses.items() if is_right(results)), None)
        best, second, *_ = sorted(self.twins, key=results.__getitem__)
        return best if results[second] - results[best] > CLEAR else ALIKE

    def settings_for(self, twin: Twin, text: TextInfo, seed: int) -> dict[str, Any]:
        if twin.preset != "auto":
            return STEADY | {"seed": seed}
        if self.on_pairs:
            return STEADY | {"steps": self.steps_on.get(text.name, self.steps), "seed": seed} | self.shared
        # A step with a large vocabulary takes twice as long.
        steps = self.steps // 2 if text.vocab_size > LARGE_VOCABULARY else self.steps
        return STEADY | SHAPE | {"steps": steps, "seed": seed} | self.shared | twin.settings

    def runs_in(self, folder: Path) -> dict[str, Run]:
        return {
            name: Run(builtin.asset("models", twin.builtin) if twin.builtin else folder / name)
            for name, twin in self.twins.items()
        }


EXPERIMENTS = {
    "mask": Experiment(
        {"masked": Twin(), "unmasked": Twin({"causal_mask": False})},
        lambda loss: loss["unmasked"] < loss["masked"] / 2,
    ),
    "attention": Experiment(
        {"whole": Twin(), "no_attention": Twin({"without": "attention"})},
        lambda loss: loss["no_attention"] > max(loss["whole"] + CLEAR, loss["pairs"] - CLEAR),
    ),
    "positions": Experiment(
        {"whole": Twin(), "no_positions": Twin({"position": "none"})},
        lambda loss: loss["no_positions"] > loss["whole"] + CLEAR,
    ),
    "residuals": Experiment(
        {"whole": Twin(), "no_residuals": Twin({"without": "residuals"})},
        lambda loss: loss["no_residuals"] > loss["whole"] + CLEAR,
        steps=400,
        shared={"n_layer": 4},
    ),
    "rate": Experiment(
        {
            "low": Twin({"learning_rate": 0.00001}),
            "middle": Twin({"learning_rate": 0.005}),
            "high": Twin({"learning_rate": 0.5}),
        },
        lambda loss: min(loss["low"], loss["high"]) > loss["middle"] + CLEAR,
        steps=450,
        shared={"optimizer": "adamw", "weight_decay": 0},
    ),
    "little": Experiment(
        {"much": Twin(), "little": Twin(characters=1500)},
        lambda loss: loss["little_train"] < loss["much_train"] and loss["little"] > loss["much"] + CLEAR,
    ),
    # The real recipe takes half an hour, so it was trained beforehand.
    "recipe": Experiment(
        {"toy": Twin(preset="toy"), "real": Twin(builtin="classic")},
        lambda loss: loss["toy"] > loss["real"] + CLEAR,
        texts=("shakespeare",),
    ),
    "rule": Experiment(
        {"adder": Twin()},
        lambda got: got["adder_right"] > 0.9 and got["longer_right"] < 0.1,
        steps=900,
        shared={"block_size": 16},  # room for the longer sums, so that it is not the context that fails
        texts=("addition-short",),
        guesses={
            "neither": lambda got: got["adder_right"] < 0.5,
            "same_length": lambda got: got["longer_right"] < 0.5,
            "any_length": lambda got: True,
        },
        measure=on_longer_sums,
    ),
    "writing": Experiment(
        {"plain": Twin(), "reversed": Twin(text="addition-reversed"), "worked": Twin(text="addition-worked")},
        lambda got: min(got["reversed_right"], got["worked_right"]) > got["plain_right"] + 0.25,
        steps=400,
        shared={"n_head": 8, "batch_size": 32},
        texts=("addition",),
        guesses={
            "all_alike": lambda got: (
                abs(got["reversed_right"] + got["worked_right"] - 2 * got["plain_right"]) < 0.2
            ),
            "plain_best": lambda got: got["plain_right"] > max(got["reversed_right"], got["worked_right"]),
            "plain_worst": lambda got: True,
        },
    ),
    "grokking": Experiment(
        {"clock": Twin(characters=9400)},  # with fewer sums, memorising is further ahead of the rule
        lambda got: got["right_then"] < 0.5 and got["clock_right"] > 0.8,
        steps=900,
        shared={"n_layer": 2, "n_head": 4, "batch_size": 256, "learning_rate": 0.02, "weight_decay": 0.3},
        texts=("clock",),
        guesses={
            "never": lambda got: got["clock_right"] < 0.5,
            "together": lambda got: got["right_then"] >= 0.5,
            "later": lambda got: True,
        },
        measure=when_memorised,
    ),
    "chat": Experiment(
        {"tuned": Twin(tuned=True)},
        lambda got: got["tuned_obeys"] > 0.7 and got["base_obeys"] < 0.1,
        steps=300,
        steps_on={"couplet-requests": 800},  # it has 3,000 characters to learn to copy
        shared={"batch_size": 28},
        texts=tuple(BASES),
        guesses={
            "both_obey": lambda got: got["base_obeys"] > 0.5,
            "tuned_obeys": lambda got: got["tuned_obeys"] > 0.5,
            "none_obeys": lambda got: True,
        },
        measure=obedience,
    ),
}


def results_in(name: str, folder: Path) -> Results:
    experiment = EXPERIMENTS[name]
    runs = experiment.runs_in(folder)
    return ends_of(runs) | dict(experiment.measure(next(iter(runs.values()))))


def require_fit(text: TextInfo) -> None:
    """A text that any twin can learn by heart shows no difference between them."""
    if text.pairs:
        raise UserError("pairs_for_experiments", name=text.name)
    if text.characters < FEWEST_CHARACTERS:
        raise UserError(
            "short_for_experiments", name=text.name, characters=text.characters, needed=FEWEST_CHARACTERS
        )
    if text.repeated > REPEATED:
        raise UserError("repeated_for_experiments", name=text.name)
