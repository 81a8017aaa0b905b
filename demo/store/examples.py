"""Good texts to start from: written ones for the known models, and passages of its own text for any other."""

import json
from contextlib import suppress

import numpy as np

from demo.server.visitors import Visitor
from demo.store import library
from demo.store.library import Entry
from nanogpt.support import builtin
from nanogpt.support.errors import UserError

WRITTEN: dict[str, dict[str, list[str]]] = json.loads(builtin.asset("examples.json").read_bytes())


def examples_for(visitor: Visitor, entry: Entry, tab: str) -> list[str]:
    """`tab` is generate or attention."""
    if isinstance(entry.source, str) or entry.source.is_dir():
        return WRITTEN["gpt2"][tab]
    if entry.id.startswith("builtin/"):
        return WRITTEN[builtin.MODELS[entry.id.removeprefix("builtin/")]][tab]
    loaded = library.open_model(visitor, entry)
    if loaded.lm.info.separator:
        return _questions(visitor, entry, loaded.lm.info.separator if tab == "attention" else None)
    passage = ""
    with suppress(UserError):  # the model may be whole though its text is damaged
        if dataset := library.training_text(visitor, entry):
            passage = loaded.lm.tokenizer.decode(np.array(dataset.val[:3000])).replace("\ufffd", "")
    passage = passage or loaded.sample_text()
    length = 28 if tab == "attention" else 12 if passage.isascii() else 6
    thirds = [len(passage) * third // 3 for third in range(3)]
    line_starts = [passage.find("\n", place) + 1 or place for place in thirds]
    found = dict.fromkeys(passage[start:].lstrip()[:length] for start in line_starts)
    return [example for example in found if example] or [passage[:length]]


def _questions(visitor: Visitor, entry: Entry, separator: str | None) -> list[str]:
    """Some that the model never saw, if its text is here; with a separator, their answers too."""
    with suppress(UserError):
        if dataset := library.training_text(visitor, entry):
            pairs = sorted(dict(dataset.unseen_pairs).items(), key=lambda pair: max(60, len("".join(pair))))[
                :3
            ]
            return [f"{question}{separator}{answer}" if separator else question for question, answer in pairs]
    return [""]
