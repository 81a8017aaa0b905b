"""What this machine offers: the device, the precision that is fast on it, and the free cores."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
import torch

from nanogpt.support.errors import UserError

_TORCH_THREADS = torch.get_num_threads()  # physical cores, or OMP_NUM_THREADS
MPS_PARAMETERS = 1_000_000  # with fewer, Apple's CPU ends a step before its GPU could be handed the work


@dataclass(frozen=True)
class Machine:
    """What a plan needs to know of the hardware."""

    device: str  # cpu, cuda or mps
    precision: str
    threads: int
    gpu_flops: float = 2e12  # operations a second, in practice, on CUDA
    processes: int = 1  # that share each batch, under torchrun
    memory: float = math.inf  # bytes


def pick_device(name: str | None = None, parameters: int = 0) -> torch.device:
    """The named device, or for "auto" the fastest one that works for a model of this size."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # on this machine, under torchrun
    alone = int(os.environ.get("WORLD_SIZE", 1)) == 1
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    if name in (None, "auto"):
        if counts["cuda"] >= processes and torch.cuda.is_available() and not unsupported_gpu():
            return torch.device("cuda")
        return torch.device("mps" if counts["mps"] and alone and parameters >= MPS_PARAMETERS else "cpu")

    kind, _, index = str(name).partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= counts.get(kind, 0):
        raise UserError("no_such_device", name=name, available=", ".join(k for k in counts if counts[k]))
    if kind == "cuda" and (card := unsupported_gpu(int(index or 0))):
        raise UserError("unsupported_gpu", card=card)
    if kind == "cuda" and counts["cuda"] < processes:
        raise UserError("too_few_gpus", processes=processes, gpus=counts["cuda"])
    if kind == "mps" and not alone:
        raise UserError("mps_alone")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def unsupported_gpu(index: int = 0) -> str | None:
    """The name of the CUDA card, if this build of torch has no code that runs on it."""
    if not torch.cuda.is_available():
        return None
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not builds:  # ROCm names its cards otherwise
        return None
    card = torch.cuda.get_device_capability(index)
    for kind, major, minor in builds:
        # Machine code (sm) runs on later cards of its own generation, and PTX (compute) on any later card.
        if (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0]):
            return None
    return torch.cuda.get_device_name(index)


def describe(device: torch.device) -> Machine:
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        flops = card.multi_processor_count * (2e12 if card.major >= 9 else 0.4e12)
        precision = "bfloat16" if card.major >= 8 else "float16"
        return Machine("cuda", precision, 1, flops * processes, processes, card.total_memory)
    # Without the processor's own bfloat16 instructions, it is many times slower than float32.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    precision, memory = "bfloat16" if native else "float32", psutil.virtual_memory().total
    return Machine(device.type, precision, usable_cores(), processes=processes, memory=memory)


def usable_cores() -> int:
    """A container sees all of its host's cores, but may use only its quota."""
    limits = [float(_TORCH_THREADS), len(own_cores())]
    with suppress(KeyError, ValueError):
        limits.append(float(os.environ["CPU_CORES"]))  # set on a Hugging Face Space
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups v2, v1
        with suppress(OSError, ValueError):  # absent, or the quota is "max"
            quota, period = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split()
            limits.append(int(quota) / int(period) if int(quota) > 0 else math.inf)
    return max(1, int(min(limits)))


@cache
def require_compiler(device: torch.device) -> None:
    """What torch.compile needs depends on the system and the device, so it is simply tried."""
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(1, device=device))
    except RuntimeError as error:
        raise UserError("cannot_compile", reason=str(error).strip().splitlines()[0][:200]) from error


def own_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
