"""The losses that need no neural network. A GPT has learned something once it is below them."""

import math
from dataclasses import dataclass

import numpy as np

COUNTED_TOKENS = 1_000_000  # enough for steady counts, and quick for a text of any size


@dataclass(frozen=True)
class Baselines:
    """Validation losses, in nats a token."""

    guessing: float
    frequencies: float  # from how common each token is
    pairs: float  # from the previous token alone


def token_counts(tokens: np.ndarray, vocab_size: int) -> np.ndarray:
    """How often each token occurs in stretches from all over the text."""
    return np.bincount(_stretches(tokens).ravel(), minlength=vocab_size)


def baseline_losses(train: np.ndarray, val: np.ndarray, vocab_size: int) -> Baselines:
    counts = token_counts(train, vocab_size)
    frequency = (counts + 0.5) / (counts + 0.5).sum()

    seen, asked = _stretches(train), _stretches(val)
    pairs, pair_counts = np.unique(seen[:, :-1] * vocab_size + seen[:, 1:], return_counts=True)
    previous, following = asked[:, :-1].ravel(), asked[:, 1:].ravel()
    wanted = previous * vocab_size + following
    place = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    together = np.where(pairs[place] == wanted, pair_counts[place], 0)
    # Witten-Bell smoothing: the more different followers a token had, the likelier a new one is.
    variety = np.bincount(pairs // vocab_size, minlength=vocab_size)[previous].clip(min=1)
    after_previous = (together + variety * frequency[following]) / (counts[previous] + variety)

    return Baselines(
        guessing=math.log(vocab_size),
        frequencies=float(-np.log(frequency[following]).mean()),
        pairs=float(-np.log(after_previous).mean()),
    )


def _stretches(tokens: np.ndarray) -> np.ndarray:
    if len(tokens) <= COUNTED_TOKENS:
        return tokens[None].astype(np.int64)
    starts = np.linspace(0, len(tokens) - 1000, COUNTED_TOKENS // 1000).astype(np.int64)
    return tokens[starts[:, None] + np.arange(1000)].astype(np.int64)
