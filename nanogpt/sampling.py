"""Writing with a model: turn its scores into probabilities, draw a token, and feed it back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.config import SamplingConfig
from nanogpt.model import GPT, KVCache


@dataclass(frozen=True)
class Choice:
    token: int
    probability: float  # the model's own, before temperature, top-k and top-p


def softmax(logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """A low temperature sharpens the differences. At 0, the best token takes all."""
    if temperature < 1e-6:
        return (np.arange(len(logits)) == logits.argmax()).astype(np.float64)
    odds = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    return odds / odds.sum()


def best_tokens(logits: np.ndarray, count: int) -> np.ndarray:
    """The ids of the highest scores, best first."""
    ids = np.argpartition(-logits, count)[:count] if count < len(logits) else np.arange(len(logits))
    return ids[np.lexsort((ids, -logits[ids]))]


def candidates(logits: np.ndarray, settings: SamplingConfig) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that may be drawn, best first, and the probability of each."""
    ids = best_tokens(logits, settings.top_k or len(logits))
    probabilities = softmax(logits[ids], settings.temperature)
    # Top-p keeps the fewest tokens whose probabilities add up to p.
    kept = np.searchsorted(probabilities.cumsum(), settings.top_p) + 1
    return ids[:kept], probabilities[:kept] / probabilities[:kept].sum()


def draw(logits: np.ndarray, settings: SamplingConfig, chance: np.random.Generator) -> Choice:
    ids, probabilities = candidates(logits, settings)
    totals = probabilities.cumsum()
    token = int(ids[np.searchsorted(totals, chance.random() * totals[-1])])
    return Choice(token, float(softmax(logits)[token]))


class Reader:
    """A model part-way through one text. It owns its cache, so any number can share the model."""

    def __init__(self, model: GPT, tokens: Sequence[int]) -> None:
        self.model = model
        self.device = model.lm_head.weight.device
        self.window = list(tokens[-model.config.block_size :])  # what the model can see
        # Without the mask, a new token changes all the earlier ones, so nothing can be kept.
        self.cache = KVCache(model.config, device=self.device) if model.config.causal_mask else None

    def append(self, token: int) -> None:
        self.window.append(token)
        size = self.model.config.block_size
        if len(self.window) > size and self.cache:
            # Sliding by one would move every position, and cost a whole pass for each token.
            self.window, self.cache.length = self.window[-(size // 2 + 1) :], 0
        elif len(self.window) > size:
            del self.window[0]

    @torch.inference_mode()
    def next_logits(self) -> np.ndarray:
        """Read the tokens that are new since the last call, and score what may follow."""
        unread = torch.tensor([self.window[self.cache.length if self.cache else 0 :]], device=self.device)
        logits, _ = self.model(unread, cache=self.cache, last_only=True)
        return logits.cpu().numpy()[0, 0]


def only(allowed: np.ndarray | None, logits: np.ndarray) -> np.ndarray:
    return logits if allowed is None else np.where(allowed, logits, -np.inf)


def sample(
    model: GPT, tokens: Sequence[int], settings: SamplingConfig, allowed: np.ndarray | None = None
) -> Iterator[Choice]:
    """`allowed` marks the tokens that may come first."""
    reader, chance = Reader(model, tokens), np.random.default_rng(settings.seed)
    for _ in range(settings.max_new_tokens):
        choice = draw(only(allowed, reader.next_logits()), settings, chance)
        yield choice
        reader.append(choice.token)
        allowed = None
