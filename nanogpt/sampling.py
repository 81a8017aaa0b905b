"""Writing with a model: turn its scores into probabilities, draw a token, and feed it back."""

import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from nanogpt.config import SamplingConfig
from nanogpt.model import GPT
from nanogpt.speed.direct import direct
from nanogpt.speed.kv_cache import KVCache


@dataclass(frozen=True)
class Choice:
    """A token that was written."""

    token: int
    probability: float  # before temperature, top-k and top-p


def sample(context: "Context", settings: SamplingConfig) -> Iterator[Choice]:
    """Write token after token. Each becomes part of the text from which the next is predicted."""
    rng = torch.Generator()
    seed = secrets.randbits(63) if settings.seed is None else settings.seed
    for _ in range(settings.max_new_tokens):
        if context.ended:
            return
        logits = context.next_logits()  # a score for each token of the vocabulary
        ids, probs = candidates(logits, settings)
        # Each place in the text has a seed of its own, so writing in several goes gives the same text.
        rng.manual_seed(hash((seed, context.written)))
        token = int(ids[torch.multinomial(probs, num_samples=1, generator=rng)])
        context.append(token)
        yield Choice(token, float(F.softmax(logits, dim=-1)[token]))


def candidates(logits: Tensor, settings: SamplingConfig) -> tuple[Tensor, Tensor]:
    """The tokens that may be drawn, best first, and the probability of each."""
    # Top-k keeps the k highest scores.
    k = min(settings.top_k or len(logits), len(logits))
    logits, ids = torch.topk(logits, k)

    # A low temperature sharpens the differences. At 0, the best token takes all.
    if settings.temperature < 1e-6:
        return ids[:1], torch.ones(1)
    probs = F.softmax(logits / settings.temperature, dim=-1)

    # Top-p keeps the fewest tokens whose probabilities add up to p.
    if settings.top_p < 1:
        kept = int((probs.cumsum(dim=0) < settings.top_p).sum()) + 1
        ids = ids[:kept]
        probs = probs[:kept] / probs[:kept].sum()
    return ids, probs


class Context:
    """The tokens that the model can see, part-way through one text. Any number can share a model.

    Its cache keeps what was worked out for those tokens, so that only the newest has to be read.
    """

    def __init__(
        self, model: GPT, prompt: Sequence[int], allowed_first: Tensor | None = None, end: int | None = None
    ) -> None:
        self.model = model
        self.forward = direct(model) if model.has_cache else model  # the same result, but sooner
        self.tokens = list(prompt[-model.config.block_size :])
        self.written = 0  # tokens after the prompt
        self.allowed_first = allowed_first  # for each token, whether it may follow the prompt
        self.end = end  # the token with which a model of pairs ends its answer
        # Without the mask, a new token changes all the earlier ones, so nothing can be kept.
        self.cache = (
            KVCache(model.config.block_size) if model.config.causal_mask and model.has_cache else None
        )

    @property
    def ended(self) -> bool:
        return self.tokens[-1] == self.end

    @torch.inference_mode()
    def next_logits(self) -> Tensor:
        """Read the tokens that are new since the last call, and score what may follow."""
        unread = self.tokens[self.cache.length :] if self.cache else self.tokens
        idx = torch.tensor([unread], device=self.model.device)
        logits, _ = self.forward(idx, cache=self.cache, last_only=True)
        logits = logits.flatten().cpu()
        if self.written == 0 and self.allowed_first is not None:
            logits = logits.masked_fill(~self.allowed_first, -math.inf)
        return logits

    def append(self, token: int) -> None:
        self.tokens.append(token)
        self.written += 1
        block_size = self.model.config.block_size
        if len(self.tokens) <= block_size:
            return
        if self.cache:
            # Keep the newest half. Dropping only the oldest token, as the tutorials do, would move every
            # position, and so spoil the cache for each new token.
            self.tokens = self.tokens[-(block_size // 2 + 1) :]
            self.cache.length = 0
        else:
            self.tokens = self.tokens[-block_size:]


def until(stop: str, pieces: Iterable[str]) -> Iterator[str]:
    """The text before the first `stop`. What might be the start of one is held back until that is known."""
    held = ""
    for piece in pieces:
        held, found, _ = (held + piece).partition(stop)
        if found:
            break
        sure = max(0, len(held) - len(stop) + 1)
        yield held[:sure]
        held = held[sure:]
    yield held
