"""Several texts from one model as one batch, which costs little more than one text does."""

import threading
from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor

from nanogpt.config import SamplingConfig
from nanogpt.sampling import Choice, Context, sample
from nanogpt.speed.kv_cache import KVCache


class Row(Context):
    """A text that is being written. The sampler is the usual one, but the logits come from the batch."""

    def __init__(self, so_far: Context, settings: SamplingConfig) -> None:
        super().__init__(so_far.model, so_far.tokens, end=so_far.end)
        self.written = so_far.written
        self.choices: deque[Choice] = deque()  # for another thread to take
        self.done = threading.Event()  # anyone may set it, to stop the writing
        self.error: Exception | None = None
        self._last = self.written + settings.max_new_tokens
        self._sampler = sample(self, settings)
        if self.ended:
            self.done.set()

    def next_logits(self) -> Tensor:
        return self._logits

    def draw(self, logits: Tensor) -> None:
        self._logits = logits
        self.choices.append(next(self._sampler))
        if self.ended or self.written == self._last:
            self.done.set()


def write_together(rows: list[Row]) -> Iterator[None]:
    """Yields after each position, until the context is full or the shortest texts are done.

    All rows start at the length of the shortest. A longer one is fed its own tokens until the batch has
    caught up with it, so that every row is at the same position, and the model needs no padding.
    """
    model, length = rows[0].model, min(len(row.tokens) for row in rows)
    cache = KVCache(model.config.block_size) if rows[0].cache else None
    unread = [row.tokens[:length] for row in rows]

    def is_due(row: Row) -> bool:
        return len(row.tokens) == length and not row.done.is_set()

    while any(map(is_due, rows)):
        with torch.inference_mode():
            logits, _ = rows[0].forward(torch.tensor(unread), cache=cache, last_only=True)
            for row, own_logits in zip(rows, logits[:, 0], strict=True):
                if is_due(row):
                    row.draw(own_logits)
        yield
        if cache is None or length == model.config.block_size:
            return
        unread = [row.tokens[length : length + 1] or [0] for row in rows]  # one that is done has none
        length += 1
