"""One training step, and the state that the next one depends on."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from nanogpt.checkpoint import model_from, read_tensors, weights_of, write_tensors
from nanogpt.data import training_batch
from nanogpt.device import Machine, describe, keep_freed_memory, require_compiler
from nanogpt.distributed import Team
from nanogpt.errors import UserError
from nanogpt.head_start import give_head_start, wants_head_start
from nanogpt.model import GPT
from nanogpt.optim import build_optimizers
from nanogpt.runs import Run


class Trainer:
    """Takes a run up from its saved state, or from step 0 if it has none."""

    def __init__(self, run: Run, device: torch.device, team: Team) -> None:
        self.run, self.device, self.team = run, device, team
        saved, notes = read_tensors(run.state_file) if run.state_file.exists() else ({}, {})
        if notes.get("device", device.type) != device.type:
            _suit_to(run, describe(device))
        self.config = config = run.record.training
        if config.batch_size % (team.size * config.accumulation):
            raise UserError("uneven_batch", batch=config.batch_size, parts=team.size * config.accumulation)
        keep_freed_memory()
        self.tokens = run.dataset().train
        self.step: int = notes.get("step", 0)
        self.seconds_before: float = notes.get("seconds", 0.0)
        self.half_updated = False

        weights = {name: weight for name, weight in saved.items() if not name.startswith("optimizer.")}
        self.model = (model_from(run.record.model, weights) if weights else self._new_model()).to(device)
        self.optimizers = build_optimizers(self.model, config)
        self._restore_optimizers(saved)
        self.groups = [group for optimizer in self.optimizers for group in optimizer.param_groups]
        self.full_rates = [group["lr"] for group in self.groups]

        self.dtype = getattr(torch, config.precision)
        # Small gradients vanish in float16, so there the loss is scaled up for the backward pass.
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        if notes.get("scaler"):
            self.scaler.load_state_dict(notes["scaler"])

        self.shared = DistributedDataParallel(self.model, broadcast_buffers=False) if team.size > 1 else None
        forward = self.shared or self.model
        if config.compile:
            require_compiler(device)
        self.forward = torch.compile(forward) if config.compile else forward

    def train_step(self, rate_factor: float) -> Tensor:
        """Returns the batch's loss as a tensor: reading it as a number would wait for the GPU."""
        config = self.config
        if not self.model.training:
            self.model.train()
        rows = training_batch(
            self.tokens, self.model.config.block_size, config.batch_size, self.step, config.seed
        )
        batch = torch.from_numpy(rows).chunk(self.team.size)[self.team.rank]
        if self.device.type == "cuda":
            batch = batch.pin_memory()  # only pinned memory is safe to copy from without waiting
        parts = batch.to(self.device, non_blocking=self.device.type == "cuda").chunk(config.accumulation)

        total = torch.zeros((), device=self.device)
        with self._seeded(self.step + 1) if self.model.config.dropout else nullcontext():
            for part in parts:
                # Processes average their gradients once, with the last part.
                with self.shared.no_sync() if self.shared and part is not parts[-1] else nullcontext():
                    with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                        _, loss = self.forward(part[:, :-1], part[:, 1:])
                    self.scaler.scale(loss / len(parts)).backward()
                total += loss.detach() / len(parts)
        self._update(rate_factor)
        if self.shared:
            torch.distributed.all_reduce(total)
        return total / self.team.size

    def _update(self, rate_factor: float) -> None:
        for group, full_rate in zip(self.groups, self.full_rates, strict=True):
            group["lr"] = full_rate * rate_factor
        if self.config.grad_clip:
            for optimizer in self.optimizers:
                self.scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config.grad_clip)
        self.half_updated = True  # until the last line, the state is not fit to be saved
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.step += 1
        self.half_updated = False

    def save_state(self, seconds: float) -> None:
        tensors = weights_of(self.model)
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{number}.{index}.{name}": value for name, value in state.items()}
        notes = {"step": self.step, "seconds": seconds, "device": self.device.type}
        write_tensors(self.run.state_file, tensors, notes | {"scaler": self.scaler.state_dict()})

    def _restore_optimizers(self, saved: dict[str, Tensor]) -> None:
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict[str, Any]] = {}
            for key, value in saved.items():
                if key.startswith(f"optimizer.{number}."):
                    _, _, index, name = key.split(".")
                    state.setdefault(int(index), {})[name] = value.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    def _new_model(self) -> GPT:
        with self._seeded(0):
            model = GPT(self.run.record.model)
        if wants_head_start(self.config):
            give_head_start(model)
        return model

    @contextmanager
    def _seeded(self, moment: int) -> Iterator[None]:
        """Torch's random numbers for one step, apart from anyone else's, and the same on resuming."""
        seed = int(np.random.SeedSequence([self.config.seed, moment, self.team.rank]).generate_state(1)[0])
        kind = self.device.type
        with torch.random.fork_rng([] if kind == "cpu" else [self.device], device_type=kind):
            torch.default_generator.manual_seed(seed)
            if kind != "cpu":
                getattr(torch, kind).manual_seed(seed)
            yield


def _suit_to(run: Run, machine: Machine) -> None:
    """On another kind of device, the old precision and thread count may be slow."""
    training = replace(run.record.training, precision=machine.precision, threads=machine.threads)
    run.write_record(replace(run.record, training=training))
