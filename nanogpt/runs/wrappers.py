"""What a real run puts around the model and the optimiser, so that the loop need not know of it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nanogpt.config import TrainConfig
from nanogpt.model import GPT
from nanogpt.runs.ranks import Ranks
from nanogpt.support.device import require_compiler


class WrappedModel(nn.Module):
    """Called as a GPT is. In training, it adds mixed precision, repeatable dropout and the other ranks."""

    def __init__(
        self, gpt: GPT, config: TrainConfig, ranks: Ranks, step: int, scaler: "LossScaler | None"
    ) -> None:
        super().__init__()
        self.gpt, self.config, self.device = gpt, gpt.config, gpt.device
        self.training_config, self.ranks, self.scaler = config, ranks, scaler
        self.calls = step * config.accumulation
        self.fraction = 0.0  # of the run that is done
        self.dtype = getattr(torch, config.precision)
        self.ddp = DistributedDataParallel(gpt, broadcast_buffers=False) if ranks.world_size > 1 else None
        self.run_forward: Any = self.ddp or gpt
        if config.compile:
            require_compiler(self.device)
            self.run_forward = torch.compile(self.run_forward)

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if not self.training:
            return self.gpt(x, y)
        self.calls += 1
        with ExitStack() as stack:
            stack.enter_context(self._repeatable_dropout())
            stack.enter_context(self._mixed_precision())
            if self.ddp and self.calls % self.training_config.accumulation:
                stack.enter_context(self.ddp.no_sync())  # ranks average their gradients with the last part
            logits, loss = self.run_forward(self.ranks.share_of(x), self.ranks.share_of(y))
        if self.scaler:
            self.scaler.scale_gradients_of(loss)
        return logits, loss

    def _repeatable_dropout(self) -> AbstractContextManager[Any]:
        moment = self.training_config.seed, self.calls, self.ranks.rank
        return seeded(*moment, self.device) if self.config.dropout else nullcontext()

    def _mixed_precision(self) -> AbstractContextManager[Any]:
        is_mixed = self.training and self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype) if is_mixed else nullcontext()


class WrappedOptimizer(torch.optim.Optimizer):
    """One optimiser or several, stepped as one. It knows whether the weights are fit to be saved."""

    def __init__(self, parts: list[torch.optim.Optimizer], step: int, scaler: "LossScaler | None") -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts, self.scaler = parts, scaler
        self.steps_taken = step
        self.half_updated = False

    def step(self, closure: Any = None) -> Any:
        self.half_updated = True
        if self.scaler is None or self.scaler.gradients_are_finite():
            self._update()
        self.steps_taken += 1
        self.half_updated = False

    def _update(self) -> None:
        for part in self.parts:
            part.step()


class LossScaler:
    """Small gradients vanish in float16, so they travel back scaled up, and are scaled down on arrival.

    torch's GradScaler does the same, but needs three calls of its own inside the loop.
    """

    GROWTH_STEPS = 2000

    def __init__(self, model: nn.Module, saved: dict[str, Any]) -> None:
        self.weights = list(model.parameters())
        self.scale: float = saved.get("scale", 2.0**16)
        self.good_steps: int = saved.get("_growth_tracker", 0)
        for weight in self.weights:
            weight.register_hook(lambda gradient: gradient / self.scale)

    def scale_gradients_of(self, loss: Tensor) -> None:
        loss.register_hook(lambda gradient: gradient * self.scale)

    def gradients_are_finite(self) -> bool:
        """An overflow halves the scale, and its step is skipped. Many good steps double it."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        finite = bool(torch.nn.utils.get_total_norm(gradients).isfinite())
        self.good_steps = self.good_steps + 1 if finite else 0
        if not finite:
            self.scale /= 2
        elif self.good_steps % self.GROWTH_STEPS == 0:
            self.scale *= 2
        return finite

    def state_dict(self) -> dict[str, Any]:
        return {"scale": self.scale, "_growth_tracker": self.good_steps}


@contextmanager
def seeded(seed: int, moment: int, rank: int, device: torch.device) -> Iterator[None]:
    """Torch's random numbers for one moment of a run, apart from anyone else's, and the same on resuming."""
    own_seed = int(np.random.SeedSequence([seed, moment, rank]).generate_state(1)[0])
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.default_generator.manual_seed(own_seed)
        if device.type != "cpu":
            getattr(torch, device.type).manual_seed(own_seed)
        yield
