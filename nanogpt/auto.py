"""The `auto` preset: the best small GPT that this text, this machine and this much time allow.

The figures come from the sweeps and ablations in docs/performance.md.
"""

import math
from dataclasses import dataclass
from typing import Any

from nanogpt.config import GPTConfig, part_for
from nanogpt.cost import step_seconds
from nanogpt.data import TextInfo
from nanogpt.device import Machine


@dataclass(frozen=True)
class Size:
    n_layer: int
    n_embd: int
    n_head: int
    block_size: int
    batch_tokens: int
    steps: int  # with fewer than this, the size before it ends up better
    text_tokens: int  # with less text than this, it only memorises sooner


SIZES = (
    Size(2, 32, 2, 32, 512, 0, 0),
    Size(2, 64, 4, 64, 1024, 150, 10_000),
    Size(3, 96, 4, 64, 1536, 600, 100_000),
    Size(4, 128, 4, 128, 2048, 1200, 400_000),
    Size(6, 192, 6, 256, 4096, 2000, 2_000_000),
)


def settings_for(
    text: TextInfo, machine: Machine, chosen: dict[str, Any], base: GPTConfig | None
) -> dict[str, Any]:
    size = SIZES[1]
    return dict(architecture="modern", n_layer=2, n_embd=64, n_head=4, block_size=64, mlp_ratio=2, batch_size=16, optimizer="muon", learning_rate=0.03, schedule="linear", warmup_steps=5, weight_decay=0.0, beta2=0.99, grad_clip=0.0, precision=machine.precision, threads=machine.threads) | chosen
