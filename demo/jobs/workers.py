"""The two places where `process.work` can run: a process of our own, or a ZeroGPU Space's GPU."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

GPU_MARGIN = 8  # seconds beyond a run's time limit, for starting up and saving


class Worker(Protocol):
    """Something that trains one run at a time."""

    def work(self, folder: str, time_limit: float, needed: float) -> dict[str, Any] | None:
        """Train a run, for `time_limit` seconds at most. On an idle machine, `needed` would do."""


class ProcessWorker:
    """A process of our own, started again if it dies."""

    def __init__(self, device: str, polite: bool) -> None:
        self.device, self.polite = device, polite
        self.process = self._start()

    def _start(self) -> "subprocess.Popen[str]":
        command = [
            sys.executable,
            "-m",
            "demo.jobs.process",
            self.device,
            *(["--polite"] if self.polite else []),
        ]
        home = Path(__file__).resolve().parents[2]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=home)

    def work(self, folder: str, time_limit: float, needed: float) -> dict[str, Any] | None:
        if self.process.poll() is not None:
            self._restart()
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, ValueError):  # a closed pipe, or no answer
            print(
                json.dumps({"folder": folder, "time_limit": time_limit}), file=self.process.stdin, flush=True
            )
            return json.loads(self.process.stdout.readline())
        self._restart()
        return {"key": "worker_died", "values": {}}

    def _restart(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()  # closes its pipes, and waits for it
        self.process = self._start()


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


class ZeroGpuWorker:
    """ZeroGPU lends a GPU for the length of one call, charged to the visitor who caused it."""

    def __init__(self, device: str) -> None:
        import spaces  # before torch starts CUDA

        from demo.jobs.process import work

        self.device = device
        self.on_gpu = spaces.GPU(work, duration=lambda _, time_limit, __: int(time_limit + GPU_MARGIN))

    def work(self, folder: str, time_limit: float, needed: float) -> dict[str, Any] | None:
        import gradio as gr

        try:
            # A call is refused unless all that it asks for is left of the visitor's day.
            return self.on_gpu(folder, min(time_limit, needed), self.device)
        except gr.Error as error:
            spent = any(word in f"{error.title} {error.message}".lower() for word in ("quota", "credits"))
            return {"key": "gpu_quota" if spent else "gpu_unavailable", "values": {}}
