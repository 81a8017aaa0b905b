"""Training on several processes, as started by `torchrun`. Rank 0 leads; the others only compute."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, distributed

from nanogpt.runs.folder import Run

PIECE = 1 << 24  # bytes sent at a time


@dataclass(frozen=True)
class Ranks:
    """This process's place among those that train together. Alone, each method does nothing."""

    rank: int = 0
    world_size: int = 1

    def own_device(self, device: torch.device) -> torch.device:
        if self.world_size > 1 and device.type == "cuda":
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)
        return device

    def share_of(self, batch: Tensor) -> Tensor:
        return batch if self.world_size == 1 else batch.chunk(self.world_size)[self.rank]

    def mean(self, loss: Tensor) -> Tensor:
        if self.world_size == 1:
            return loss
        distributed.all_reduce(loss)
        return loss / self.world_size

    def agree(self, time_spent: float, stop: bool) -> tuple[float, bool]:
        """Before each step: all go by the leader's clock, and all stop if any one wants to."""
        if self.world_size == 1:
            return time_spent, stop
        message = torch.tensor([time_spent, stop], dtype=torch.float64)
        distributed.all_reduce(message, distributed.ReduceOp.MAX)
        return message[0].item(), bool(message[1])

    def send_run(self, run: Run | None) -> None:
        """Give the others a copy of the run, so that only the leader needs the text and the folder."""
        if self.world_size == 1:
            return
        if run is None:
            _broadcast(b"{}")
            return
        paths = [
            path for path in (run.record_file, run.state_file, *run.data_folder.iterdir()) if path.exists()
        ]
        sizes = {path.relative_to(run.folder).as_posix(): path.stat().st_size for path in paths}
        _broadcast(json.dumps(sizes).encode())
        for path in paths:
            with path.open("rb") as file:
                while piece := file.read(PIECE):
                    _broadcast(piece)

    def receive_run(self, folder: Path) -> Run | None:
        """None if the leader could not start."""
        run = Run(folder)
        run.data_folder.mkdir()
        for name, size in json.loads(_broadcast()).items():
            with (folder / name).open("wb") as file:
                while file.tell() < size:
                    file.write(_broadcast())
        return run if run.exists() else None


@contextmanager
def joined_ranks(device: torch.device) -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    # Agreement travels between CPUs even beside GPUs, so that it never waits for their queue of work.
    on_gpus = device.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _broadcast(content: bytes = b"") -> bytes:
    """The leader's bytes, on every rank."""
    size = torch.tensor(len(content))
    distributed.broadcast(size, src=0)
    buffer = bytearray(content.ljust(int(size)))
    distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), src=0)
    return bytes(buffer)
