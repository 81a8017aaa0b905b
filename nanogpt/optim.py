"""How gradients become updates: AdamW, and the schedule of its learning rate."""

import math
from typing import Any

import torch
from torch import nn

from nanogpt.config import TrainConfig

LINEAR_DECAY_SHARE = 0.6  # of the run


def configure_optimizer(model: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    """AdamW, with weight decay on matrices only: shrinking a bias or a norm's gain regularises nothing."""
    matrices = [weight for weight in model.parameters() if weight.dim() >= 2]
    vectors = [weight for weight in model.parameters() if weight.dim() < 2]
    groups: list[dict[str, Any]] = [
        {"params": matrices, "weight_decay": config.weight_decay},
        {"params": vectors, "weight_decay": 0.0},
    ]
    if config.optimizer == "plain":  # as in the tutorials' toy
        groups = [{"params": matrices + vectors, "weight_decay": config.weight_decay}]
    return torch.optim.AdamW(groups, lr=config.learning_rate, betas=(0.9, config.beta2), fused=True)


def get_lr(config: TrainConfig, step: int, time_spent: float = 0.0) -> float:
    """Linear warm-up, and then decay. `time_spent` is the share of its seconds that a run has used."""
    lr = config.learning_rate
    if step < config.warmup_steps:
        lr *= (step + 1) / (config.warmup_steps + 1)

    # How far along the run is, from 0 to 1: by its steps or by the clock, whichever ends it first.
    progress = time_spent
    if config.steps:
        progress = max(progress, (step - config.warmup_steps) / max(1, config.steps - config.warmup_steps))
    progress = min(progress, 1.0)

    if config.schedule == "cosine":  # half a cosine, down to a tenth
        min_lr = lr / 10
        return min_lr + (lr - min_lr) * 0.5 * (1 + math.cos(math.pi * progress))
    if config.schedule == "linear":  # level at first, then down to nothing
        return lr * min(1.0, (1 - progress) / LINEAR_DECAY_SHARE)
    return lr
