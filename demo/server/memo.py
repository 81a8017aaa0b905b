"""Answers worth keeping. Unlike with `lru_cache`, a class that asks at once causes one computation."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

NOT_YET = object()


@dataclass
class _Slot:
    """One question's answer. Whoever holds the lock is working it out."""

    answer: Any = NOT_YET
    lock: threading.Lock = field(default_factory=threading.Lock)


class Memo:
    """The answers to the latest questions. Nobody waits for another question than their own."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def __call__[Answer](self, question: Hashable, work: Callable[..., Answer], *arguments: Any) -> Answer:
        with self._lock:
            slot = self._slots.setdefault(question, _Slot())
            self._slots.move_to_end(question)
            if len(self._slots) > self.size:
                self._slots.popitem(last=False)
        with slot.lock:
            if slot.answer is NOT_YET:
                slot.answer = work(*arguments)
            return slot.answer
