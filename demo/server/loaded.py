"""Models in memory: shared by everyone who may use them, read-only, and bounded in number and size."""

import threading
import time
from collections import OrderedDict
from functools import cached_property, lru_cache, partial
from pathlib import Path

from torch import Tensor

import nanogpt
from demo.server.memo import Memo
from nanogpt.analysis.trace import record_trace
from nanogpt.attention import HeadLabel, label_heads, record_attention
from nanogpt.language_model import LanguageModel
from nanogpt.speed.cpu import use_threads
from nanogpt.support.device import usable_cores

MOST_MODELS = 48
MOST_PARAMETERS = 150_000_000
MOST_ANSWERS = 32


class Loaded:
    """A model, with the answers about it that are worth keeping."""

    def __init__(self, lm: LanguageModel) -> None:
        self.lm = lm
        self.config = lm.model.config
        self.used = time.monotonic()
        # Choosing another head of the same text should not cost GPT-2 another pass.
        self.attention = lru_cache(maxsize=3)(partial(record_attention, lm))
        self.trace = lru_cache(maxsize=1)(partial(record_trace, lm))
        self.sample_text = lru_cache(maxsize=3)(lm.sample_text)
        # Nor should moving a slider.
        self.next_logits = lru_cache(maxsize=3)(self._next_logits)
        self.once = Memo(MOST_ANSWERS)  # for slow work with a small answer

    def _next_logits(self, prompt: str, written: tuple[int, ...]) -> Tensor:
        return self.lm.context(self.lm.read(prompt), written).next_logits()

    @cached_property
    def head_labels(self) -> dict[tuple[int, int], HeadLabel]:
        return label_heads(self.lm)

    def take_cores(self) -> None:
        """Call on the thread that will compute. A small model gains nothing from a second core."""
        use_threads(usable_cores() if self.config.large else 1)


class ModelCache:
    """The models used last, each loaded again if its file has changed."""

    def __init__(self) -> None:
        self._models: OrderedDict[str | Path, tuple[object, Loaded]] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, source: str | Path) -> Loaded:
        status = source.stat() if isinstance(source, Path) else None
        version = status and (status.st_mtime_ns, status.st_ino)  # training replaces its best model
        with self._lock:
            held_version, loaded = self._models.get(source, (None, None))
        if loaded is None or held_version != version:
            use_threads(1)
            loaded = Loaded(nanogpt.load(source))
        with self._lock:
            self._models[source] = version, loaded
            self._models.move_to_end(source)
            while len(self._models) > 1 and self._too_many():
                self._models.popitem(last=False)
        loaded.used = time.monotonic()
        loaded.take_cores()
        return loaded

    def forget_idle(self, seconds: float) -> None:
        """A large model stays: it takes long to load, and there are few."""
        with self._lock:
            for source, (_, loaded) in list(self._models.items()):
                if loaded.used < time.monotonic() - seconds and not loaded.config.large:
                    del self._models[source]

    def _too_many(self) -> bool:
        parameters = sum(loaded.config.parameters for _, loaded in self._models.values())
        return len(self._models) > MOST_MODELS or parameters > MOST_PARAMETERS
