"""What a shared app does every minute, so that neither its disk nor its memory fills up."""

import ctypes
import gc
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from demo.server.lab import Lab

DAY = 24 * 3600
IDLE_SECONDS = 120  # after which a model leaves memory
M_ARENA_MAX = -8  # as in malloc.h
PROMISE = ".kept-until"  # an empty file, dated to the time that its visitor was last promised


def keep_up(lab: Lab) -> None:
    def forever() -> None:
        while True:
            sweep(lab)
            free_memory(lab)
            time.sleep(60)

    _call_glibc("mallopt", M_ARENA_MAX, 1)  # one heap: those of other threads cannot be trimmed
    threading.Thread(target=forever, daemon=True).start()


def note_visit(lab: Lab, folder: Path) -> None:
    """Their work is kept from now on, for as long as the page says, even if the next start says less."""
    until = time.time() + lab.limits.keep_days * DAY
    with suppress(OSError):  # they have no work here
        (folder / PROMISE).touch()
        os.utime(folder / PROMISE, (until, until))
        os.utime(folder)


def sweep(lab: Lab) -> None:
    """Remove the work of visitors who have been away for long, and trials that nobody has asked for."""
    now = time.time()
    for folder in lab.visitors_folder.glob("*"):
        with suppress(OSError):
            promised = [promise.stat().st_mtime for promise in folder.glob(PROMISE)]
            until = max([folder.stat().st_mtime + lab.limits.keep_days * DAY, *promised])
            if until < now and not lab.jobs.job_of(folder):
                shutil.rmtree(folder)
    for folder in lab.trials_folder.glob("*/*"):
        with suppress(OSError):
            if folder.stat().st_mtime + DAY < now:
                shutil.rmtree(folder)
    lab.used_mb = megabytes(lab.visitors_folder) + megabytes(lab.trials_folder)


def free_memory(lab: Lab) -> None:
    lab.models.forget_idle(IDLE_SECONDS)
    if lab.chores:
        lab.chores.rest()
    gc.collect()
    _call_glibc("malloc_trim", 0)  # which otherwise keeps what a burst has freed


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def megabytes(folder: Path) -> float:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # a trainer may replace it meanwhile
                status = Path(parent, name).stat()
                sizes[status.st_ino] = status.st_size  # a linked file counts once
    return sum(sizes.values()) / 1e6
