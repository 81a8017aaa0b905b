"""Batches: windows of the text as inputs, and the same windows one token later as targets."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def get_batch(
    data: np.ndarray, block_size: int, batch_size: int, step: int, seed: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """x and y, each (batch_size, block_size). y[b, t] is the token that follows x[b, t]."""
    starts = window_starts(len(data), block_size, batch_size, step, seed)
    places = starts[:, None] + np.arange(block_size + 1)
    windows = torch.from_numpy(data[places].astype(np.int64))
    if device.type == "cuda":
        windows = windows.pin_memory()  # only pinned memory is safe to copy from without waiting
    windows = windows.to(device, non_blocking=device.type == "cuda")
    x = windows[:, :-1]
    y = windows[:, 1:]
    return x, y


def window_starts(length: int, block_size: int, batch_size: int, step: int, seed: int) -> np.ndarray:
    """Each epoch cuts the text at a new offset, and visits every window once, in a new order.

    The tutorials draw each start with `randint`, which reads some of the text twice before the rest once.
    A batch depends on the seed and the step alone, so a resumed run sees what an unbroken one would.
    """
    slack = min(block_size, length - block_size)  # how far the offset can go
    n_windows = (length - slack) // block_size  # in an epoch
    # With 100 windows an epoch, the run's window 250 is at place 50 of epoch 2.
    epochs, places = np.divmod(step * batch_size + np.arange(batch_size), n_windows)
    starts = np.empty(batch_size, dtype=np.int64)
    for epoch in range(epochs[0], epochs[-1] + 1):
        order, offset = _shuffle(n_windows, slack, seed, epoch)
        rows = epochs == epoch
        starts[rows] = order[places[rows]] * block_size + offset
    return starts


@lru_cache(maxsize=1)
def _shuffle(n_windows: int, slack: int, seed: int, epoch: int) -> tuple[np.ndarray, int]:
    rng = np.random.default_rng([seed, epoch])
    return rng.permutation(n_windows), int(rng.integers(slack))
