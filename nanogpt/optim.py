"""How gradients become updates: the optimisers, and the schedule of their learning rate."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from nanogpt.config import TrainConfig
from nanogpt.model import GPT

NEWTON_SCHULZ_STEPS = 3  # the usual five are more exact, but here gain less than they cost
LINEAR_DECAY_SHARE = 0.6

# Beside Muon, the rates of the other weights, as multiples of its own.
EMBEDDING_RATE, HEAD_RATE, TIED_RATE, VECTOR_RATE = 2.0, 0.8, 0.1, 1.0
TABLE_DECAY = 1.0


def rate_factor(config: TrainConfig, step: int, time_spent: float) -> float:
    """The share of the full learning rate to use. `time_spent` is a share of the budget."""
    warmup = min(1.0, (step + 1) / (config.warmup_steps + 1))  # so that step 0 learns too
    by_steps = (
        (step - config.warmup_steps) / max(1, config.steps - config.warmup_steps) if config.steps else 0
    )
    progress = min(1.0, max(0.0, by_steps, time_spent))
    if config.schedule == "cosine":  # down to a tenth
        return warmup * (0.55 + 0.45 * math.cos(math.pi * progress))
    if config.schedule == "linear":  # level at first, then down to nothing
        return warmup * min(1.0, (1 - progress) / LINEAR_DECAY_SHARE)
    return warmup


def orthogonalize(matrices: Tensor) -> Tensor:
    """Keep each matrix's directions, and bring their strengths (singular values) all near 1.

    A gradient is mostly a few loud directions. This lets the quiet ones be learned as fast.
    """
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if tall else matrices
    for step in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        if step == 0:  # the iteration needs strengths of at most 1
            size = gram.norm(dim=(1, 2), keepdim=True) + 1e-30
            x, gram = x * size.rsqrt(), gram / size
        # Each strength s becomes 3.4445 s - 4.775 s^3 + 2.0315 s^5: Keller Jordan's polynomial.
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalized. Unlike torch's Muon, it does all matrices of one shape in one call,
    and in the run's own precision: both matter on a CPU."""

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float, decay: float, dtype: torch.dtype) -> None:
        by_shape: dict[torch.Size, list[nn.Parameter]] = {}
        for matrix in matrices:
            by_shape.setdefault(matrix.shape, []).append(matrix)
        groups = [{"params": same_shape} for same_shape in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": decay, "momentum": 0.9})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            matrices, rate, beta = group["params"], group["lr"], group["momentum"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            state = self.state[matrices[0]]  # one stacked momentum for the group
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            state["momentum"].lerp_(gradients, 1 - beta)
            ahead = gradients.lerp_(state["momentum"], beta)  # Nesterov's look ahead
            updates = orthogonalize(ahead.to(self.dtype)).float().contiguous()
            _, rows, columns = updates.shape
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
            torch._foreach_add_(matrices, updates.unbind(), alpha=-rate * math.sqrt(max(1, rows / columns)))


def build_optimizers(model: GPT, config: TrainConfig) -> list[torch.optim.Optimizer]:
    rate, decay = config.learning_rate, config.weight_decay
    vectors = [weight for weight in model.parameters() if weight.dim() == 1]
    matrices = [weight for weight in model.parameters() if weight.dim() == 2]

    def adamw(groups: list[dict[str, Any]], beta1: float = 0.9) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, rate, (beta1, config.beta2), weight_decay=decay, fused=True)

    if config.optimizer == "plain":
        return [adamw([{"params": matrices + vectors}])]
    if config.optimizer == "adamw":  # shrinking a bias or a norm's gain would regularise nothing
        return [adamw([{"params": matrices}, {"params": vectors, "weight_decay": 0.0}])]

    def tables(weights: list[Any], share: float) -> dict[str, Any]:
        # AdamW multiplies decay by the rate, so dividing by the share makes all shrink alike.
        return {"params": weights, "lr": rate * share, "weight_decay": decay * TABLE_DECAY / share}

    # Muon suits the matrices inside the blocks. Tables with a row for each token stay with AdamW.
    inner = [weight for weight in model.transformer.h.parameters() if weight.dim() == 2]
    embeddings = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    groups = [{"params": vectors, "lr": rate * VECTOR_RATE, "weight_decay": 0.0}]
    if model.config.modern:
        head_rate = HEAD_RATE * 64 / model.config.n_embd
        groups += [tables(embeddings, EMBEDDING_RATE), tables([model.lm_head.weight], head_rate)]
    else:
        groups += [tables(embeddings, TIED_RATE)]
    dtype = torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    return [Muon(inner, rate, decay, dtype), adamw(groups, beta1=0.6)]
