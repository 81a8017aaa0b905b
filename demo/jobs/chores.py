"""Heavy work other than training, such as preparing a text. In a class, it must not hold up the server."""

import threading
import time
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

from demo.jobs.workers import ProcessWorker
from nanogpt.support.errors import UserError

AT_ONCE = 2  # so that no single visitor's chore makes another's wait


class Chores:
    """Each is done in another process at low priority, within a time limit, and one at a time a visitor."""

    def __init__(self, most_seconds: float) -> None:
        self.most_seconds = most_seconds
        self._idle = [ProcessWorker("cpu", polite=True)]  # another starts only when it is needed
        self._places = threading.Semaphore(AT_ONCE)
        self._turns: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def do[Result](self, owner: Hashable, function: Callable[[], Result]) -> Result:
        with self._lock:
            turn = self._turns.setdefault(owner, threading.Semaphore())
        with turn, self._places:
            with self._lock:
                worker = self._idle.pop() if self._idle else ProcessWorker("cpu", polite=True)
            try:
                return self._timed(worker, function)
            finally:
                self._idle.append(worker)

    def rest(self) -> None:
        """End all idle processes but one."""
        with self._lock:
            while len(self._idle) > 1:
                self._idle.pop(0).end()

    def _timed[Result](self, worker: ProcessWorker, function: Callable[[], Result]) -> Result:
        worker.call(bool)  # a new process first loads its libraries, which is not the visitor's doing
        deadline = time.monotonic() + self.most_seconds
        timer = threading.Timer(self.most_seconds, lambda: worker.process.kill())
        timer.daemon = True
        timer.start()
        try:
            return worker.call(function)
        except UserError as error:
            if error.key != "worker_died":
                raise
            key = "limit.chore" if time.monotonic() >= deadline else "chore_died"
            raise UserError(key, limit=self.most_seconds) from error
        finally:
            timer.cancel()
