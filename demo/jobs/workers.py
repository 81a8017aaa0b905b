"""The two places where `process.work` can run: a process of our own, or a ZeroGPU Space's GPU."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from demo.jobs.process import Failure, work
from nanogpt.support.errors import UserError

GPU_MARGIN = 8  # seconds beyond a run's time limit, for starting up and saving
ONE_CORE = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


class Worker(Protocol):
    """Something that trains one run at a time."""

    def work(self, folder: str, time_limit: float, needed: float) -> Failure | None:
        """Train a run, for `time_limit` seconds at most. On an idle machine, `needed` would do."""


class ProcessWorker:
    """A process of our own, started again if it dies. A polite one keeps to one core, at low priority."""

    def __init__(self, device: str, polite: bool) -> None:
        self.device, self.polite = device, polite
        self.process = self._start()

    def work(self, folder: str, time_limit: float, needed: float) -> Failure | None:
        return self.call(partial(work, folder, time_limit, self.device))

    def call[Result](self, function: Callable[[], Result]) -> Result:
        """The function, its arguments and its result are pickled. They pass only between our processes."""
        if self.process.poll() is not None:
            self._restart()
        assert self.process.stdin and self.process.stdout
        try:
            # Twice, so that the listener there only reads bytes, and loads no library.
            pickle.dump(pickle.dumps(function), self.process.stdin)
            self.process.stdin.flush()
            result, failure = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self._restart()
            raise UserError("worker_died") from error
        if failure:
            raise UserError(failure["key"], **failure["values"])
        return result

    def end(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()  # closes its pipes, and waits for it

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-c", "from demo.jobs.process import main; main()", self.device]
        return subprocess.Popen(
            command + (["--polite"] if self.polite else []),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).resolve().parents[2],
            env=os.environ | (ONE_CORE if self.polite else {}),
        )

    def _restart(self) -> None:
        self.end()
        self.process = self._start()


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


class ZeroGpuWorker:
    """ZeroGPU lends a GPU for the length of one call, charged to the visitor who caused it."""

    def __init__(self, device: str) -> None:
        import spaces  # before torch starts CUDA

        self.device = device
        self.on_gpu = spaces.GPU(work, duration=lambda _, time_limit, __: int(time_limit + GPU_MARGIN))

    def work(self, folder: str, time_limit: float, needed: float) -> Failure | None:
        from spaces.zero import errors

        try:
            # A call is refused unless all that it asks for is left of the visitor's day.
            return self.on_gpu(folder, min(time_limit, needed), self.device)
        except (errors.ZeroGPUQuotaExceeded, errors.ZeroGPUPendingCreditsExceeded):
            return {"key": "gpu_quota", "values": {}}
        except errors.ZeroGPUException:
            return {"key": "gpu_unavailable", "values": {}}
