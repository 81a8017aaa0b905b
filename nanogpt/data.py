"""Batches: windows of the text as inputs, and the same windows one token later as targets."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from nanogpt.pairs import Examples

Data = np.ndarray | Examples  # the tokens of a text, or questions with their answers


def get_batch(
    data: Data, block_size: int, batch_size: int, step: int, seed: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """x and y, each (batch_size, block_size). y[b, t] is the token that follows x[b, t]."""
    if isinstance(data, Examples):
        rows = window_starts(len(data) + 1, 1, batch_size, step, seed)  # each example once an epoch
        x, y = data.windows(rows, block_size)
    else:
        starts = window_starts(len(data), block_size, batch_size, step, seed)
        windows = data[starts[:, None] + np.arange(block_size + 1)].astype(np.int64)
        x = windows[:, :-1]
        y = windows[:, 1:]
    return to_device(x, device), to_device(y, device)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    if device.type == "cuda":  # only pinned memory is safe to copy from without waiting
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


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
