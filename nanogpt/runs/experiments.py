"""Experiments: twins that are alike in all but one thing, and what their losses should then show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from nanogpt.recipe.auto import LARGE_VOCABULARY
from nanogpt.runs.folder import Run
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import TextInfo
from nanogpt.texts.notes import REPEATED

# By steps and on one thread, so that a lesson comes out the same under any load.
STEADY = {"threads": 1, "precision": "float32"}
SHAPE = {"n_layer": 2, "n_embd": 48, "block_size": 64, "batch_size": 8}
FEWEST_CHARACTERS = 30_000
CLEAR = 0.1  # a smaller difference in loss could be down to the seed

Losses = Mapping[str, float]  # see `losses_of`


@dataclass(frozen=True)
class Twin:
    """How one of an experiment's models differs from the others."""

    settings: dict[str, Any] = field(default_factory=dict)
    preset: str = "auto"
    characters: int | None = None  # it trains on no more of the text than this
    builtin: str | None = None  # a trained model stands in for it


@dataclass(frozen=True)
class Experiment:
    """Twins by name; the first has the whole text. `holds` says whether their losses bear the lesson out."""

    twins: dict[str, Twin]
    holds: Callable[[Losses], bool]
    steps: int = 600
    shared: dict[str, Any] = field(default_factory=dict)
    text: str | None = None  # a built-in one, if no other will do

    def settings_for(self, twin: Twin, text: TextInfo, seed: int) -> dict[str, Any]:
        if twin.preset != "auto":
            return STEADY | {"seed": seed}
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
        text="shakespeare",
    ),
}


def require_fit(text: TextInfo) -> None:
    """A text that any twin can learn by heart shows no difference between them."""
    if text.characters < FEWEST_CHARACTERS:
        raise UserError(
            "short_for_experiments", name=text.name, characters=text.characters, needed=FEWEST_CHARACTERS
        )
    if text.repeated > REPEATED:
        raise UserError("repeated_for_experiments", name=text.name)


def losses_of(runs: Mapping[str, Run]) -> Losses:
    """Where each twin's curves end, as `name` and `name_train`, and the baselines. All are per character."""
    text = next(iter(runs.values())).record.text
    losses = {name: loss * text.tokens_per_character for name, loss in vars(text.baselines).items()}
    for name, run in runs.items():
        history, scale = run.history(), run.record.text.tokens_per_character
        losses[name] = scale * history.evaluations[-1].val_loss
        losses[f"{name}_train"] = scale * fmean(each.train_loss for each in history.progress[-3:])
    return losses
