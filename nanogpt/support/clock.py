"""A clock that stands still while the process does."""

import threading
import time
from typing import Self

TICK = 0.25  # seconds
ASLEEP = 1.5  # with no tick for this long, the laptop slept or the process was suspended


class Clock:
    """Seconds awake, counted inside its `with` block. A slow step counts: a thread ticks through it."""

    def __init__(self, seconds_before: float = 0.0) -> None:
        self._seconds = seconds_before
        self._last = time.perf_counter()
        self._lock = threading.Lock()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._tick, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def now(self) -> float:
        with self._lock:
            now = time.perf_counter()
            if now - self._last < ASLEEP:
                self._seconds += now - self._last
            self._last = now
            return self._seconds

    def _tick(self) -> None:
        while not self._ended.wait(TICK):
            self.now()
