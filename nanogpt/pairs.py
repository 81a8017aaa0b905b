"""Pairs of a question and an answer. The model, the loop and the sampler stay as they are.

An example is `question ASK answer END`. It starts its own window, and only its answer counts in the loss.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# Two control characters, which no text needs. They are shown as ⇒ and ∎.
ASK, END = "\x02", "\x03"
ARROW = "⇒"
IGNORED = -1  # as a target: the loss leaves this position out

Pair = tuple[str, str]


def written(pairs: Iterable[Pair]) -> str:
    return "".join(f"{question}{ASK}{answer}{END}" for question, answer in pairs)


def pairs_in(content: str) -> list[Pair]:
    return re.findall(f"([^{ASK}]*){ASK}([^{END}]*){END}", content)


@dataclass(frozen=True)
class Examples:
    """Pairs as tokens, one after another, with three places for each."""

    tokens: np.ndarray
    starts: np.ndarray
    answers: np.ndarray  # where the answer starts
    stops: np.ndarray  # one past its end mark

    @classmethod
    def marked(cls, tokens: np.ndarray, ask: int, end: int) -> Self:
        """Found by the ids of the two marks."""
        stops = np.flatnonzero(tokens == end) + 1
        return cls(tokens, np.concatenate([[0], stops[:-1]]), np.flatnonzero(tokens == ask) + 1, stops)

    def __len__(self) -> int:
        return len(self.starts)

    def windows(self, rows: np.ndarray, block_size: int) -> tuple[np.ndarray, np.ndarray]:
        """x and y for these examples, as long as the longest. One that does not fit loses its start."""
        stops = self.stops[rows, None]
        starts = np.maximum(self.starts[rows, None], stops - block_size - 1)
        places = starts + np.arange((stops - starts).max())
        tokens = self.tokens[np.minimum(places, stops - 1)].astype(np.int64)  # padded with end marks
        in_answer = (places >= self.answers[rows, None]) & (places < stops)
        targets = np.where(in_answer, tokens, IGNORED)
        return tokens[:, :-1], targets[:, 1:]

    def answer_tokens(self) -> np.ndarray:
        """All that counts in the loss, as one text."""
        edges = np.zeros(len(self.tokens) + 1, dtype=np.int8)
        edges[self.answers] += 1
        edges[self.stops] -= 1
        return self.tokens[edges[:-1].cumsum(dtype=np.int8) > 0]
