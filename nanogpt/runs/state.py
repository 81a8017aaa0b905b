"""All that the next step depends on: the weights and the optimiser. Saving it is what lets a run resume."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from nanogpt.custom import ModelClass, build
from nanogpt.model import GPT
from nanogpt.optim import configure_optimizer
from nanogpt.recipe.head_start import give_head_start
from nanogpt.recipe.muon import muon_and_adamw
from nanogpt.recipe.presets import require_even_batch
from nanogpt.runs.folder import Run
from nanogpt.runs.ranks import Ranks
from nanogpt.runs.tricks import HurriedModel, HurriedOptimizer
from nanogpt.runs.wrappers import LossScaler, WrappedModel, WrappedOptimizer, seeded
from nanogpt.speed.cpu import keep_freed_memory, use_threads
from nanogpt.storage.model_file import model_from, read_tensors, weights_of, write_tensors
from nanogpt.support.device import describe
from nanogpt.support.files import blamed_on
from nanogpt.training import Pace, Step, train_loop


class TrainingState:
    """A run, taken up from its last save, or from step 0 if it has none."""

    def __init__(
        self, run: Run, device: torch.device, ranks: Ranks, model_class: ModelClass | None = None
    ) -> None:
        self.run, self.device = run, device
        self.model_class = model_class or (GPT if run.record.model_class else None)  # GPT with a patched part
        saved, notes = read_tensors(run.state_file) if run.state_file.exists() else ({}, {})
        if notes.get("device", device.type) != device.type:
            _suit_to(run, device)
        config = self.config = run.record.training
        require_even_batch(config, ranks.world_size)
        keep_freed_memory()
        self.seconds_before: float = notes.get("seconds", 0.0)
        step = notes.get("step", 0)

        weights = {name: weight for name, weight in saved.items() if not name.startswith("optimizer.")}
        with blamed_on(run.state_file):
            self.model = (
                model_from(run.record.model, weights, self.model_class) if weights else self._new_model()
            )
        self.model.to(device)
        if config.optimizer == "muon":
            optimizers = muon_and_adamw(self.model, config)
        else:
            optimizers = [configure_optimizer(self.model, config)]
        _restore(optimizers, saved)

        self.scaler = (
            LossScaler(self.model, notes.get("scaler", {})) if config.precision == "float16" else None
        )
        self.wrapped_model: WrappedModel
        self.optimizer: WrappedOptimizer
        is_plain = not (self.model_class or config.compile or self.scaler) and ranks.world_size == 1
        if config.speed_tricks and device.type == "cpu" and is_plain:
            self.wrapped_model = HurriedModel(self.model, run, step)
            self.optimizer = HurriedOptimizer(optimizers, step, None)
        else:
            self.wrapped_model = WrappedModel(self.model, config, ranks, step, self.scaler)
            self.optimizer = WrappedOptimizer(optimizers, step, self.scaler)

    @property
    def step(self) -> int:
        return self.optimizer.steps_taken

    def use_threads(self, count: int) -> None:
        model, optimizer, in_halves = self.wrapped_model, self.optimizer, False
        if isinstance(model, HurriedModel) and isinstance(optimizer, HurriedOptimizer):
            # Two threads would draw dropout's random numbers in no fixed order.
            in_halves = count % 2 == 0 and self.config.batch_size > 1 and not model.config.dropout
            model.in_halves = optimizer.in_halves = in_halves
        use_threads(count // 2 if in_halves else count)

    def loop(self, pace: Pace) -> Iterator[Step]:
        data, model = self.run.dataset(), cast(GPT, self.wrapped_model)
        train, val = data.for_training(data.train), data.for_training(data.val)
        return train_loop(model, self.optimizer, train, val, self.config, pace, self.step)

    def save(self, seconds: float) -> None:
        tensors = weights_of(self.model)
        for number, optimizer in enumerate(self.optimizer.parts):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{number}.{index}.{name}": value for name, value in state.items()}
        scaler = self.scaler.state_dict() if self.scaler else {}
        notes = {"step": self.step, "seconds": seconds, "device": self.device.type, "scaler": scaler}
        write_tensors(self.run.state_file, tensors, notes)

    def _new_model(self) -> GPT:
        with seeded(self.config.seed, moment=0, rank=0, device=torch.device("cpu")):
            model = build(self.run.record.model, self.model_class)
        if self.config.head_start:
            give_head_start(model)
        return model


def _restore(optimizers: list[torch.optim.Optimizer], saved: dict[str, Tensor]) -> None:
    for number, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, Any]] = {}
        for key, value in saved.items():
            if key.startswith(f"optimizer.{number}."):
                _, _, index, name = key.split(".")
                state.setdefault(int(index), {})[name] = value.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _suit_to(run: Run, device: torch.device) -> None:
    """On another kind of device, the old precision and thread count may be slow."""
    machine = describe(device)
    training = replace(run.record.training, precision=machine.precision, threads=machine.threads)
    run.write_record(replace(run.record, training=training))
