"""A visitor's latest trial of each experiment. Its twins stay out of the model menus until one is kept."""

import secrets
import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from demo.server.visitors import Visitor
from demo.store import library, orders, texts
from demo.store.orders import Order
from nanogpt.runs.experiments import EXPERIMENTS, require_fit
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import Results
from nanogpt.support.files import link_or_copy, new_folder, remove_folder
from nanogpt.texts.requests import BASES


@dataclass(frozen=True)
class Trial:
    """An experiment with one seed."""

    experiment: str
    folder: Path  # named `seed-random`

    @property
    def seed(self) -> int:
        return int(self.folder.name.partition("-")[0])

    @property
    def runs(self) -> dict[str, Run]:
        return EXPERIMENTS[self.experiment].runs_in(self.folder)


@lru_cache(maxsize=256)
def results_of(trial: Trial) -> Results:
    """Of a finished trial. Some take a second to measure."""
    return EXPERIMENTS[trial.experiment].results_of(trial.runs)


def latest(visitor: Visitor, experiment: str) -> Trial | None:
    whole = [trial for trial in _trials(visitor, experiment) if all(map(Run.exists, trial.runs.values()))]
    return max(whole, key=lambda trial: trial.seed, default=None)


def start(visitor: Visitor, name: str, text_id: str) -> None:
    """With the next seed. The trial before it goes once this one is in the queue."""
    experiment, before, earlier = EXPERIMENTS[name], latest(visitor, name), _trials(visitor, name)
    seed = before.seed + 1 if before else 1
    folder = _home(visitor, name) / f"{seed}-{secrets.token_hex(4)}"
    text = texts.open_dataset(visitor, text_id).info
    if not experiment.texts:
        require_fit(text)
    wanted = [
        Order(
            f"builtin/{twin.text}" if twin.text else text_id,
            twin.preset,
            base_id=f"builtin/{BASES[text.name]}" if twin.tuned else None,
            settings=experiment.settings_for(twin, text, seed),
            name=visitor.say(f"twin.{twin_name}"),
            characters=twin.characters,
            folder=folder / twin_name,
        )
        for twin_name, twin in experiment.twins.items()
        if not twin.builtin
    ]
    orders.place(visitor, *wanted)
    for trial in earlier:
        remove_folder(trial.folder)


def keep(visitor: Visitor, trial: Trial, twin: str) -> str:
    """Copy a twin among the visitor's models, once, and give its id."""
    if name := EXPERIMENTS[trial.experiment].twins[twin].builtin:
        return f"builtin/{name}"
    source, kept = trial.runs[twin], Run(visitor.folder / f"{trial.experiment}-{twin}-{trial.folder.name}")
    if not kept.exists():
        name = library.unused_name(visitor, visitor.say(f"twin.{twin}"), numbered=False)
        with new_folder(kept.folder) as folder:
            shutil.copytree(source.folder, folder, copy_function=link_or_copy, dirs_exist_ok=True)
            Run(folder).rename(name)
    return library.id_of(kept)


def _home(visitor: Visitor, experiment: str) -> Path:
    return visitor.folder / ".experiments" / experiment


def _trials(visitor: Visitor, experiment: str) -> list[Trial]:
    return [Trial(experiment, folder) for folder in _home(visitor, experiment).glob("[0-9]*-*/")]
