"""Training against a sample of the vocabulary (sampled softmax). Validation always scores all of it.

With thousands of characters, scoring every one at every position is most of a step.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nanogpt.model import GPT
from nanogpt.recorder import ignore, take_out
from nanogpt.speed.kernels import linear
from nanogpt.texts.dataset import TextInfo

FEWEST_TOKENS = 1500  # a smaller vocabulary is scored whole
DRAWS = 1000  # a token that is one in this many of the text is always on the list
RARE_DRAWS = 200  # and about this many are drawn among all the rare ones


def uses_shortlist(text: TextInfo, fine_tuning: bool) -> bool:
    """Not where rare tokens matter most: in answers, or for a model that knows more than its new text."""
    return text.vocab_size >= FEWEST_TOKENS and not text.pairs and not fine_tuning


def scored_tokens(vocab_size: int) -> int:
    """Roughly, in a step."""
    return vocab_size if vocab_size < FEWEST_TOKENS else DRAWS - RARE_DRAWS


class Shortlist:
    """The batch's own targets, and rivals drawn by how common they are."""

    def __init__(self, tokens: np.ndarray, vocab_size: int) -> None:
        sample = tokens[:: 1 + len(tokens) // 5_000_000]
        frequencies = np.bincount(sample, minlength=vocab_size) / len(sample)
        self.chances = np.clip(DRAWS * frequencies, RARE_DRAWS / vocab_size, 1).astype(np.float32)

    def loss(self, model: GPT, x: Tensor, y: Tensor, rng: np.random.Generator) -> Tensor:
        targets, chances = y.numpy().ravel(), self.chances.copy()
        chances[targets] = 1
        (listed,) = np.nonzero(rng.random(len(chances)) < chances)
        # A token that is drawn one time in ten stands for ten, which keeps softmax's sum right on average.
        bias, ids = torch.from_numpy(-np.log(chances[listed])), torch.from_numpy(listed)
        if model.lm_head.bias is not None:
            bias = bias + model.lm_head.bias.index_select(0, ids)
        vectors = model.transformer(x, None, take_out(model.config.without, ignore))
        logits = linear(vectors, model.lm_head.weight.index_select(0, ids), bias)
        return F.cross_entropy(logits.flatten(0, 1), torch.from_numpy(listed.searchsorted(targets)))
