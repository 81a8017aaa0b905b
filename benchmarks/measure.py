"""The clocks and the table that the benchmarks share."""

import json
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil
import torch

import nanogpt
from nanogpt.runs.events import Evaluated, Finished
from nanogpt.support.device import describe, pick_device
from nanogpt.texts.reading import open_text

A100_LOSS = 1.4697  # nanoGPT's README, for a 10.7M model on tinyshakespeare


@dataclass(frozen=True)
class Result:
    seconds: float
    loss: float
    steps: float
    curve: list[Evaluated]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_machine(device: str = "cpu") -> None:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if "model name" in line), platform.processor())
    machine = describe(pick_device(device))
    name = torch.cuda.get_device_name() if machine.device == "cuda" else f"{name}, {machine.threads} cores"
    print(f"{name}, {machine.precision}, torch {torch.__version__}\n", flush=True)


def train_once(text: Path | str, device: str = "cpu", **options: Any) -> Result:
    """The clock is the run's own, plus reading the text and building the model. The split is nanoGPT's."""
    with tempfile.TemporaryDirectory() as folder:
        called = time.perf_counter()
        events = nanogpt.train(text, Path(folder, "run"), device=device, split="last", **options)
        next(events)
        setup = time.perf_counter() - called
        *rest, ending = events
    assert isinstance(ending, Finished)
    curve = [event for event in rest if isinstance(event, Evaluated)]
    return Result(setup + ending.seconds, ending.val_loss, ending.steps, curve)


def middle(results: list[Result]) -> Result:
    seconds, loss, steps = (
        median(getattr(result, name) for result in results) for name in ("seconds", "loss", "steps")
    )
    return Result(seconds, loss, steps, results[0].curve)


def trained(text: Path | str, seeds: int = 1, **options: Any) -> Result:
    return middle([train_once(text, seed=seed, **options) for seed in range(seeds)])


def time_to(loss: float, text: Path, budget: float, seeds: int, tries: int = 5, **options: Any) -> Result:
    """The shortest budget that reaches the loss, searched from `budget` in steps of a sixth.

    Each budget is a whole run, since the learning rate depends on it. If none does, the last one tried.
    """
    best, last = None, None
    for _ in range(tries):
        result = trained(text, seeds, seconds=budget, **options)
        print(
            f"    {result.seconds:.1f} s, {result.steps:.0f} steps: {result.loss:.4f}",
            file=sys.stderr,
            flush=True,
        )
        if result.loss <= loss:
            best, budget = result, budget / 1.17
        else:
            last, budget = result, budget * 1.17
        if best and last:
            break
    found = best or last
    assert found
    return found


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def command(*arguments: object) -> tuple[float, list[float], str]:
    """Run the command line. Returns its seconds, its memory in MB as it went, and its output."""
    start, memory = time.perf_counter(), []
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen([sys.executable, "-m", "nanogpt", *map(str, arguments)], stdout=output)
        while process.poll() is None:
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, str(arguments))
        output.seek(0)
        return time.perf_counter() - start, memory, output.read().decode()


def last_json(output: str) -> dict[str, Any]:
    return json.loads(output.splitlines()[-1])


def text_of_size(source: Path, megabytes: float, folder: Path) -> Path:
    content, path = open_text(source).content, folder / f"{source.stem}-{megabytes}.txt"
    characters = int(megabytes * 1e6 * len(content) / len(content.encode()))
    path.write_bytes((content * (characters // len(content) + 1))[:characters].encode())
    return path
