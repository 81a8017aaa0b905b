"""The loss on a text: mean cross-entropy, in nats a token, over consecutive windows."""

import numpy as np
import torch

from nanogpt.analysis.accuracy import OnProgress, examples_within, mark, unwatched
from nanogpt.config import FINAL_TOKENS
from nanogpt.data import Data
from nanogpt.model import GPT
from nanogpt.pairs import Examples


@torch.inference_mode()
def estimate_loss(
    model: GPT, tokens: Data, limit: int | None = None, progress: OnProgress = unwatched
) -> float:
    """With a limit, read only about that many tokens, always from the same windows."""
    if isinstance(tokens, Examples):
        return mark(model, tokens, limit and examples_within(tokens, limit), progress).loss
    config, device = model.config, model.device
    size = min(config.block_size, len(tokens) - 1)
    starts = np.arange(0, len(tokens) - 1, size)
    if limit is not None and limit < len(tokens):
        starts = _typical(tokens, starts[:-1] if len(starts) > 1 else starts, size, max(1, limit // size))
    # On a CPU, batches that fit in the processor's cache are the fastest.
    numbers = 2**19 if device.type == "cpu" else 2**26
    rows = max(1, numbers // (size * max(config.vocab_size // 4, config.mlp_ratio * config.n_embd)))
    total, counted = torch.zeros((), device=device), 0
    for first in range(0, len(starts), rows):
        progress(first / len(starts))
        places = starts[first : first + rows, None] + np.arange(size + 1)
        batch = torch.from_numpy(tokens.take(places, mode="clip").astype(np.int64)).to(device)
        beyond = torch.from_numpy(places[:, 1:] >= len(tokens))  # the last window is seldom full
        _, loss = model(batch[:, :-1], batch[:, 1:].masked_fill(beyond.to(device), -1))
        count = int((~beyond).sum())
        total, counted = total + loss * count, counted + count
    return total.item() / counted


def _typical(tokens: np.ndarray, starts: np.ndarray, size: int, count: int) -> np.ndarray:
    """A fair sample of the windows: from all over the text, and from easy to hard.

    Windows full of rare tokens have a much higher loss, so a few picked blindly can be far off.
    """

    def spread(items: np.ndarray, wanted: int) -> np.ndarray:
        return items[(2 * np.arange(wanted) + 1) * len(items) // (2 * wanted)]

    starts = spread(starts, min(len(starts), max(count, FINAL_TOKENS // size)))
    windows = tokens[starts[:, None] + np.arange(1, size + 1)]
    commonness = np.log(np.bincount(windows.ravel()).clip(min=1))[windows].mean(axis=1)
    return spread(starts[commonness.argsort(kind="stable")], count)
