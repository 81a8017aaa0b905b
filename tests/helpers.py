import csv
import io
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch

import nanogpt
from nanogpt.storage.model_file import read_tensors

ROOT = Path(__file__).resolve().parent.parent
SMALL = {"n_layer": 2, "n_head": 2, "n_embd": 32, "block_size": 32, "batch_size": 8, "device": "cpu"}
SMALL_FLAGS = [part for name, value in SMALL.items() for part in ("--" + name.replace("_", "-"), str(value))]

_rng = random.Random(0)
WORDS = ["the", "cat", "dog", "sat", "on", "a", "mat", "hello", "runs", "home", "with", "bird"]
PROSE = "".join(" ".join(_rng.choices(WORDS, k=6)) + ".\n" for _ in range(800))
CHINESE = (
    "从前有一座山，山里有一座庙，庙里有一个老和尚在给小和尚讲故事。他说，学习要循序渐进，不能着急。\n" * 40
)


@contextmanager
def refused(key):
    """Expect a UserError with this key, which can be said in both languages."""
    with pytest.raises(nanogpt.UserError) as caught:
        yield caught
    assert caught.value.key == key
    assert caught.value.message("en") != caught.value.message("zh")


def finish(*arguments, **options):
    return list(nanogpt.train(*arguments, **options))[-1]


def loud_model(seed=0, **settings):
    """Large random weights, so that any leak between positions shows."""
    torch.manual_seed(seed)
    shape = {"vocab_size": 11, "n_layer": 2, "n_head": 2, "n_embd": 16, "block_size": 12}
    model = nanogpt.GPT(nanogpt.GPTConfig(**shape | settings))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return model.eval()


def assert_same_weights(first, second, tolerance=0.0):
    one, other = (read_tensors(Path(folder, "model.safetensors"))[0] for folder in (first, second))
    torch.testing.assert_close(one, other, rtol=0, atol=tolerance)


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT)} | more


def start(*arguments, **options):
    options = {"env": environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, *map(str, arguments)], encoding="utf-8", **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def table(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
