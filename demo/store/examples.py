"""Good texts to start from: written ones for the known models, and passages of its own text for any other."""

import json
from contextlib import suppress

import numpy as np

from demo.server.visitors import Visitor
from demo.store import library
from demo.store.entries import Entry
from nanogpt.checkpoint import ModelInfo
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
        return _questions(visitor, entry, loaded.lm.info, tab)
    passage = ""
    with suppress(UserError):  # the model may be whole though its text is damaged
        if dataset := library.training_text(visitor, entry):
            passage = loaded.lm.tokenizer.decode(np.array(dataset.val[:3000])).replace("\ufffd", "")
    passage = passage or loaded.sample_text()
    length = (22 if tab == "attention" else 12) if passage.isascii() else (16 if tab == "attention" else 6)
    thirds = [len(passage) * third // 3 for third in range(3)]
    line_starts = [passage.find("\n", place) + 1 or place for place in thirds]
    found = dict.fromkeys(passage[start:].lstrip()[:length] for start in line_starts)
    return [example for example in found if example] or [passage[:length]]


def _questions(visitor: Visitor, entry: Entry, info: ModelInfo, tab: str) -> list[str]:
    """Some that the model never saw, or if it knows only facts, some that it did. They come from its text."""
    with suppress(UserError):
        if dataset := library.training_text(visitor, entry):
            only_facts = (info.train_accuracy or 0) > (info.accuracy or 0) + 0.5
            found = dataset.pairs_of(dataset.train if only_facts else dataset.val)
            pairs = sorted(dict(found).items(), key=lambda pair: max(60, len("".join(pair))))[
                :3
            ]  # short ones first
            return [info.separator.join(pair) if tab == "attention" else pair[0] for pair in pairs]
    return [""]
