"""Who is writing on Generate. One thread serves them in turn, with each model's texts as one batch.

A thread for each would only take the interpreter from the others, and from the web server.
"""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass

from demo.jobs.batching import Row, write_together
from nanogpt.speed.cpu import use_threads

TURN_SECONDS = 0.25  # after which a batch makes way for whoever is not in it


@dataclass(frozen=True, eq=False)
class Press:
    """One press of Generate."""

    row: Row
    owner: Hashable
    time: float


class Writers:
    """The thread lives for as long as there is something to write."""

    def __init__(self, most_rows: int, threads: int) -> None:
        self.most_rows, self.threads = most_rows, threads
        self.presses: list[Press] = []  # those that have waited longest come first
        self._lock = threading.Lock()

    def add(self, press: Press) -> None:
        """An owner's latest press replaces the others, whichever arrives first."""
        with self._lock:
            if not self.presses:
                threading.Thread(target=self._serve, daemon=True).start()
            self.presses.append(press)
            own = [each for each in self.presses if each.owner == press.owner]
            for each in own:
                if each.time < max(other.time for other in own):
                    each.row.done.set()

    def _serve(self) -> None:
        use_threads(self.threads)
        while rows := self._next_batch():
            try:
                self._take_turn(rows)
            except Exception as error:  # it is theirs to report, and the others go on
                for row in rows:
                    row.error = error
                    row.done.set()

    def _next_batch(self) -> list[Row]:
        with self._lock:
            waiting = [press for press in self.presses if not press.row.done.is_set()]
            batch = [press for press in waiting if press.row.model is waiting[0].row.model][: self.most_rows]
            self.presses = [press for press in waiting if press not in batch] + batch
        return [press.row for press in batch]

    def _take_turn(self, rows: list[Row]) -> None:
        started, until = time.monotonic(), None
        for _ in write_together(rows):
            now = time.monotonic()
            # The next turn has to read the texts again, so a turn lasts several times as long as that took.
            until = until or started + max(TURN_SECONDS, 5 * (now - started))
            if now > until and len(self.presses) > len(rows):
                return
