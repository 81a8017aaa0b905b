"""Muon, the fast recipe's optimiser: it needs about half of AdamW's steps."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from nanogpt.config import TrainConfig
from nanogpt.model import GPT

NEWTON_SCHULZ_STEPS = 3  # the usual five are more exact, but here gain less than they cost
# The learning rates of the tables, as multiples of Muon's.
EMBEDDING_SCALE, HEAD_SCALE, TIED_SCALE = 2.0, 0.8, 0.1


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

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            self.update(group)

    @torch.no_grad()
    def update(self, group: dict[str, Any]) -> None:
        matrices, lr, beta = group["params"], group["lr"], group["momentum"]
        # A student's own part may leave a matrix unused.
        gradients = torch.stack(
            [torch.zeros_like(each) if each.grad is None else each.grad for each in matrices]
        )
        state = self.state[matrices[0]]  # one stacked momentum for the group
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        state["momentum"].lerp_(gradients, 1 - beta)
        ahead = gradients.lerp_(state["momentum"], beta)  # Nesterov's look ahead
        updates = orthogonalize(ahead.to(self.dtype)).float().contiguous()
        _, rows, columns = updates.shape
        torch._foreach_mul_(matrices, 1 - lr * group["weight_decay"])
        torch._foreach_add_(matrices, updates.unbind(), alpha=-lr * math.sqrt(max(1, rows / columns)))


def muon_and_adamw(model: GPT, config: TrainConfig) -> list[torch.optim.Optimizer]:
    """Muon suits the matrices inside the blocks. Vectors, and tables with a row a token, stay with AdamW."""
    lr, decay = config.learning_rate, config.weight_decay

    def tables(weights: list[Any], scale: float) -> dict[str, Any]:
        # AdamW multiplies decay by the rate, so dividing by the scale makes all shrink alike.
        return {"params": weights, "lr_scale": scale, "weight_decay": decay / scale}

    matrices = [weight for weight in model.transformer.h.parameters() if weight.dim() == 2]
    vectors = [weight for weight in model.parameters() if weight.dim() != 2]
    embeddings = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    groups = [{"params": vectors, "weight_decay": 0.0}]
    if model.config.modern:
        groups.append(tables(embeddings, EMBEDDING_SCALE))
        groups.append(tables([model.lm_head.weight], HEAD_SCALE * 64 / model.config.n_embd))
    else:
        groups.append(tables(embeddings, TIED_SCALE))
    dtype = torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    return [Muon(matrices, lr, decay, dtype), torch.optim.AdamW(groups, lr, (0.6, config.beta2), fused=True)]
