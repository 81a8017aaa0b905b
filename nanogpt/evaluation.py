"""The loss on a text: mean cross-entropy, in nats a token, over consecutive windows."""

import numpy as np
import torch

from nanogpt.model import GPT

FINAL_TOKENS = 200_000  # a run's final loss reads this much of the validation split at most


@torch.inference_mode()
def mean_loss(model: GPT, tokens: np.ndarray, limit: int | None = None) -> float:
    """With a limit, read only about that many tokens, from windows spread evenly over the text."""
    config, device = model.config, model.lm_head.weight.device
    size = min(config.block_size, len(tokens) - 1)
    starts = np.arange(0, len(tokens) - 1, size)
    if limit is not None and limit < len(tokens):
        count = max(1, limit // size)
        starts = starts[(2 * np.arange(count) + 1) * len(starts) // (2 * count)]
    # On a CPU, batches that fit in the processor's cache are the fastest.
    numbers = 2**19 if device.type == "cpu" else 2**26
    rows = max(1, numbers // (size * max(config.vocab_size // 4, config.mlp_ratio * config.n_embd)))
    total, counted = torch.zeros((), device=device), 0
    for first in range(0, len(starts), rows):
        places = starts[first : first + rows, None] + np.arange(size + 1)
        batch = torch.from_numpy(tokens.take(places, mode="clip").astype(np.int64)).to(device)
        beyond = torch.from_numpy(places[:, 1:] >= len(tokens))  # the last window is seldom full
        _, loss = model(batch[:, :-1], batch[:, 1:].masked_fill(beyond.to(device), -1))
        count = int((~beyond).sum())
        total, counted = total + loss * count, counted + count
    return total.item() / counted
