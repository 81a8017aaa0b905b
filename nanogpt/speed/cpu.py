"""Getting the most from a CPU: its threads and its memory allocator."""

import time

import psutil
import torch

from nanogpt.support.device import own_cores


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def keep_freed_memory() -> None:
    """Stop Linux's allocator from handing each step's memory back, only to fault it in again.

    It keeps blocks up to the size of the largest that it has seen freed, to a limit of 32 MB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


class CoreWatcher:
    """Counts the cores that other programs leave free.

    Threads wait for each other many times a step. If one of them shares its core with a busy
    program, all are held up, and two threads end up slower than one.
    """

    INTERVAL = 0.2  # seconds; the system counts time in hundredths

    def __init__(self, most: int) -> None:
        self.most = self.threads = most
        self._last, self._free = self._read(), float(most)

    def free_threads(self) -> int:
        then, spare_then = self._last
        if self.most > 1 and time.perf_counter() - then > self.INTERVAL:
            now, spare_now = self._read()
            free = (spare_now - spare_then) / (now - then)
            # The better of two readings: a moment's work, such as a browser drawing, is over by now.
            self.threads = min(self.most, max(1, int(max(free, self._free) + 0.3)))
            self._last, self._free = (now, spare_now), free
        return self.threads

    @staticmethod
    def _read() -> tuple[float, float]:
        """The time, and the core-seconds so far that were idle or ours."""
        own = own_cores()
        idle = sum(times.idle for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in own)
        return time.perf_counter(), idle + time.process_time()
