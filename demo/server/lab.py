"""What all visitors share: the folder, the limits, the queue and the loaded models."""

import os
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from demo.jobs.chores import Chores
from demo.jobs.queue import Jobs
from demo.server.fetching import Fetch
from demo.server.limits import Limits
from demo.server.loaded import ModelCache
from nanogpt.support.device import Machine


@dataclass
class Lab:
    """One running app."""

    folder: Path
    shared: bool
    limits: Limits
    jobs: Jobs
    machine: Machine  # that trains
    published: list[str] = field(default_factory=list)
    chores: Chores | None = None  # without them, heavy work is done in the request
    unused_gpu: str | None = None  # a card that `auto` passed over, because torch cannot use it
    address: str | None = None  # on the local network, for a class to join at
    models: ModelCache = field(default_factory=ModelCache)
    fetches: dict[str, Fetch] = field(default_factory=dict)  # by name on the Hub
    used_mb: float = 0.0  # by all visitors: counted by `sweep`, and added to in between

    @property
    def visitors_folder(self) -> Path:
        return self.folder / ".visitors"

    def sweep(self) -> None:
        """Remove the work of visitors who have been away for longer than they were promised."""
        oldest = time.time() - self.limits.keep_hours * 3600
        for folder in self.visitors_folder.glob("*"):
            with suppress(OSError):
                if folder.stat().st_mtime < oldest and not self.jobs.job_of(folder):
                    shutil.rmtree(folder)
        self.used_mb = megabytes(self.visitors_folder)

    def keep_sweeping(self) -> None:
        def forever() -> None:
            while True:
                self.sweep()
                time.sleep(60)

        threading.Thread(target=forever, daemon=True).start()


def megabytes(folder: Path) -> float:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # a trainer may replace it meanwhile
                status = Path(parent, name).stat()
                sizes[status.st_ino] = status.st_size  # a linked file counts once
    return sum(sizes.values()) / 1e6
