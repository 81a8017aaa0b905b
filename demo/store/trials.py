"""A visitor's latest trial of each experiment. Its twins stay out of the model menus until one is kept.

A trial follows from its experiment, text and seed. So on a text that all can see, a class trains it once.
"""

import os
import secrets
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from demo.server.memo import Memo
from demo.server.upkeep import megabytes
from demo.server.visitors import Visitor
from demo.store import library, orders, texts
from demo.store.orders import Order
from nanogpt.runs.experiments import EXPERIMENTS, require_fit, results_in
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import Results
from nanogpt.support.files import link_or_copy, new_folder, remove_folder
from nanogpt.texts.requests import BASES

_results = Memo(256)
_starting = threading.Lock()  # a trial that is shared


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

    @property
    def is_whole(self) -> bool:
        return all(run.exists() for run in self.runs.values())


def results_of(visitor: Visitor, trial: Trial) -> Results:
    """Of a finished trial. Some take a second to measure."""
    return _results(trial, visitor.chore, results_in, trial.experiment, trial.folder)


def latest(visitor: Visitor, experiment: str) -> Trial | None:
    folder = visitor.recall(f"trial of {experiment}")
    trial = Trial(experiment, visitor.lab.folder / folder) if folder else None
    return trial if trial and trial.is_whole else None


def start(visitor: Visitor, name: str, text_id: str) -> None:
    """With the next seed. The visitor's own trial before it goes once this one is in the queue."""
    before, own_home = latest(visitor, name), visitor.folder / ".experiments" / name
    seed, earlier = before.seed + 1 if before else 1, list(own_home.glob("[0-9]*-*/"))
    text = texts.open_dataset(visitor, text_id).info
    if not EXPERIMENTS[name].texts:
        require_fit(text)
    if visitor.lab.shared and not text_id.startswith("own/"):
        home = visitor.lab.trials_folder / f"{name}-{text.fingerprint[:16]}-{text.split}-{text.shuffled}"
        with _starting:
            trial = _share(visitor, name, home, seed) or _order(visitor, name, text_id, home, seed)
        os.utime(trial.folder)  # it is kept from its last use on
    else:
        trial = _order(visitor, name, text_id, own_home, seed)
    visitor.remember(**{f"trial of {name}": trial.folder.relative_to(visitor.lab.folder).as_posix()})
    for folder in earlier:
        remove_folder(folder)


def keep(visitor: Visitor, trial: Trial, twin: str) -> str:
    """Copy a twin among the visitor's models, once, and give its id."""
    if name := EXPERIMENTS[trial.experiment].twins[twin].builtin:
        return f"builtin/{name}"
    source, kept = trial.runs[twin], Run(visitor.folder / f"{trial.experiment}-{twin}-{trial.folder.name}")
    if not kept.exists():
        visitor.reserve(megabytes(source.folder))
        name = library.unused_name(visitor, visitor.say(f"twin.{twin}"), numbered=False)
        with new_folder(kept.folder) as folder:
            shutil.copytree(source.folder, folder, copy_function=link_or_copy, dirs_exist_ok=True)
            Run(folder).rename(name)
    return library.id_of(kept)


def _share(visitor: Visitor, name: str, home: Path, seed: int) -> Trial | None:
    """One that is under way or finished."""
    for trial in (Trial(name, folder) for folder in home.glob(f"{seed}-*/")):
        first = next(iter(trial.runs.values()))
        if visitor.lab.jobs.share(visitor.folder, first, visitor.is_teacher):
            return trial
        if trial.is_whole and all(run.history().finished for run in trial.runs.values()):
            return trial
    return None


def _order(visitor: Visitor, name: str, text_id: str, home: Path, seed: int) -> Trial:
    experiment, text = EXPERIMENTS[name], texts.open_dataset(visitor, text_id).info
    folder = home / f"{seed}-{secrets.token_hex(4)}"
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
    # Its steps are ours and few. With a time limit, a slow or busy machine would never get to the result.
    orders.place(visitor, *wanted, pausable=False)
    return Trial(name, folder)
