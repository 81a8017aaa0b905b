"""How many questions a model gets right, and its loss on their answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.model import GPT
from nanogpt.pairs import IGNORED, Examples

FINAL_EXAMPLES = 2000  # a run's final accuracy is on this many at most

OnProgress = Callable[[float], None]  # is told what share of the work is done


def unwatched(share: float) -> None:
    """For work whose progress nobody shows."""


@dataclass(frozen=True)
class Marks:
    """What a model scored on some examples."""

    rows: np.ndarray  # which examples those were
    right: np.ndarray  # for each of them
    loss: float  # a token of the answers

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())


@torch.inference_mode()
def mark(model: GPT, examples: Examples, limit: int | None = None, progress: OnProgress = unwatched) -> Marks:
    """With a limit, on that many examples, always the same.

    Greedy writing gives the right answer exactly when each of its tokens, the end mark too, is the model's
    first choice after the right ones. So one pass over a batch marks it, and nothing has to be written.
    """
    config, device = model.config, model.device
    count = min(len(examples), limit or len(examples))
    rows = np.arange(count) * len(examples) // count
    lengths = examples.stops[rows] - examples.starts[rows]
    rows = rows[lengths.argsort(kind="stable")]  # so that a batch needs little padding
    numbers = 2**20 if device.type == "cpu" else 2**26
    a_token = max(config.vocab_size // 4, config.mlp_ratio * config.n_embd)
    size = max(1, numbers // (min(int(lengths.max()), config.block_size) * a_token))

    right, total, counted = [], 0.0, 0
    for first in range(0, count, size):
        progress(first / count)
        windows = examples.windows(rows[first : first + size], config.block_size)
        x, y = (torch.from_numpy(part).to(device) for part in windows)
        logits, loss = model(x, y)
        in_answer = y != IGNORED
        right.append(((logits.argmax(dim=-1) == y) | ~in_answer).all(dim=1).cpu().numpy())
        total += loss.item() * int(in_answer.sum())
        counted += int(in_answer.sum())
    return Marks(rows, np.concatenate(right), total / counted)


def examples_within(examples: Examples, tokens: int) -> int:
    """How many examples hold about that many tokens."""
    return max(1, min(FINAL_EXAMPLES, tokens * len(examples) // len(examples.tokens)))
