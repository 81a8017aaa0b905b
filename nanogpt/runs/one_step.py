"""One turn of the real training loop on a copy of a model, with all that is worth seeing of it kept."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nanogpt.config import TrainConfig
from nanogpt.data import Data, get_batch
from nanogpt.model import GPT
from nanogpt.optim import configure_optimizer
from nanogpt.pairs import IGNORED, Examples
from nanogpt.storage.model_file import model_from, weights_of
from nanogpt.training import Pace, train_loop

WINDOWS, WINDOW_TOKENS = 4, 8  # a batch small enough to read
WATCHED = 48  # weights of each parameter


@dataclass(frozen=True)
class Update:
    """What the step did to one parameter. The arrays hold a few of its weights, evenly spread."""

    gradient_norm: float
    decays: bool
    before: np.ndarray
    gradient: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class OneStep:
    """The batch and its losses are [window, position]."""

    x: np.ndarray
    y: np.ndarray
    losses_before: np.ndarray  # -ln p of each target, and NaN where there is none
    losses_after: np.ndarray
    updates: dict[str, Update]  # by the parameter's name, without "transformer."


def one_step(original: GPT, data: Data, lr: float, seed: int) -> OneStep:
    """With a new AdamW, since a model file holds no optimiser. `seed` picks the batch."""
    model = model_from(replace(original.config, dropout=0), weights_of(original))
    size = 2 * WINDOW_TOKENS if isinstance(data, Examples) else min(WINDOW_TOKENS, len(data) - 1)
    size = min(size, model.config.block_size)
    model.config = replace(model.config, block_size=size)  # the loop cuts its windows by this
    config = TrainConfig(steps=1, batch_size=WINDOWS, learning_rate=lr, schedule="constant", seed=seed)
    config = replace(config, grad_clip=0)  # so that the gradients are left as they came
    x, y = get_batch(data, size, WINDOWS, 0, seed, model.device)  # as the loop is about to

    losses_before = _losses(model, x, y)
    before = {name: _watched(weight) for name, weight in model.named_parameters()}
    optimizer = configure_optimizer(model, config)
    next(train_loop(model, optimizer, data, data, config, Pace()))

    decaying = {
        weight for group in optimizer.param_groups if group["weight_decay"] for weight in group["params"]
    }
    updates = {}
    for name, weight in model.named_parameters():
        assert weight.grad is not None
        updates[name.removeprefix("transformer.")] = Update(
            float(weight.grad.norm()),
            weight in decaying,
            before[name],
            _watched(weight.grad),
            _watched(weight),
        )
    return OneStep(x.numpy(), y.numpy(), losses_before, _losses(model, x, y), updates)


@torch.no_grad()
def _losses(model: GPT, x: Tensor, y: Tensor) -> np.ndarray:
    logits, _ = model(x)
    losses = F.cross_entropy(logits.mT, y, ignore_index=IGNORED, reduction="none")
    return losses.masked_fill(y == IGNORED, torch.nan).numpy()


def _watched(weights: Tensor) -> np.ndarray:
    places = np.linspace(0, weights.numel() - 1, min(WATCHED, weights.numel())).astype(int)
    return weights.detach().flatten().numpy()[places]
