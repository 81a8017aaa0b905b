"""Train the built-in models in assets/models from the built-in texts: `python -m scripts.make_models`."""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import nanogpt
from nanogpt.runs.events import Finished, Started, parse_event
from nanogpt.runs.folder import Run
from nanogpt.support import builtin

# By steps, so that they can be made again. Small, so that every head fits on the screen.
RECIPES: dict[str, dict[str, Any]] = {
    "shakespeare": {
        "steps": 3000,
        "n_layer": 4,
        "n_embd": 96,
        "mlp_ratio": 3,
        "block_size": 128,
        "batch_size": 16,
    },
    "tang": {"steps": 2000, "n_layer": 3, "n_embd": 64, "block_size": 64, "batch_size": 16},
    # The tutorials' own model and recipe, with their batch for a CPU and their steps for a GPU.
    "classic": {"preset": "tutorial", "steps": 5000},
    # Two heads a layer leave no spare: switch the induction head off, and copying fails.
    "copy": {"steps": 3000, "n_layer": 2, "n_head": 2, "n_embd": 64, "block_size": 64, "batch_size": 16},
}


def make(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(Path(scratch, name))
        usual: dict[str, Any] = {"device": "cpu", "precision": "float32", "threads": 1, "split": "last"}
        for event in nanogpt.train(builtin.MODELS[name], run.folder, **usual, **RECIPES[name]):
            if isinstance(event, Finished):
                print(name, event)
        events = filter(None, map(parse_event, run.log_file.read_bytes().splitlines()))
        run.log_file.unlink()
        for event in events:  # without the scratch folder's path
            run.log(replace(event, run=name) if isinstance(event, Started) else event)
        target = builtin.asset("models", name)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(run.folder, target, ignore=shutil.ignore_patterns("data", "lock"))


if __name__ == "__main__":
    for model in sys.argv[1:] or builtin.MODELS:
        make(model)
