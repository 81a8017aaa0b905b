"""What all visitors share: the folder, the limits, the queue and the loaded models."""

from dataclasses import dataclass, field
from pathlib import Path

from demo.jobs.chores import Chores
from demo.jobs.queue import Jobs
from demo.jobs.writers import Writers
from demo.server.classroom import Classroom
from demo.server.fetching import Fetch
from demo.server.limits import Limits
from demo.server.loaded import ModelCache
from nanogpt.support.device import Machine, usable_cores


@dataclass
class Lab:
    """One running app."""

    folder: Path
    shared: bool
    limits: Limits
    jobs: Jobs
    machine: Machine  # that trains
    published: list[str] = field(default_factory=list)
    classroom: Classroom | None = None
    chores: Chores | None = None  # without them, heavy work is done in the request
    unused_gpu: str | None = None  # a card that `auto` passed over, because torch cannot use it
    address: str | None = None  # on the local network, for a class to join at
    models: ModelCache = field(default_factory=ModelCache)
    writers: Writers = field(default_factory=lambda: Writers(most_rows=64, threads=1))
    # One step of GPT-2 may take seconds, for which the small models should not wait.
    large_writers: Writers = field(default_factory=lambda: Writers(most_rows=4, threads=usable_cores()))
    fetches: dict[str, Fetch] = field(default_factory=dict)  # by name on the Hub
    used_mb: float = 0.0  # by all visitors: counted by each sweep, and added to in between

    @property
    def visitors_folder(self) -> Path:
        return self.folder / ".visitors"

    @property
    def trials_folder(self) -> Path:
        return self.folder / ".trials"
