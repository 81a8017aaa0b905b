"""Good texts to start from: written ones for the known models, and passages of its own text for any other."""

import json

import numpy as np

from demo import library
from demo.library import Entry
from demo.visitors import Visitor
from nanogpt.support import builtin

WRITTEN: dict[str, dict[str, list[str]]] = json.loads(builtin.asset("examples.json").read_bytes())


def examples_for(visitor: Visitor, entry: Entry, tab: str) -> list[str]:
    """`tab` is generate or attention."""
    if entry.file is None:
        return WRITTEN["gpt2"][tab]
    if entry.id.startswith("builtin/"):
        return WRITTEN[entry.id.removeprefix("builtin/")][tab]
    if dataset := library.training_text(visitor, entry):
        passage = dataset.tokenizer.decode(np.array(dataset.val[:3000])).replace("\ufffd", "")
    else:
        passage = library.open_model(visitor, entry).lm.sample_text()
    length = 28 if tab == "attention" else 12 if passage.isascii() else 6
    thirds = [len(passage) * third // 3 for third in range(3)]
    line_starts = [passage.find("\n", place) + 1 or place for place in thirds]
    found = dict.fromkeys(passage[start:].lstrip()[:length] for start in line_starts)
    return [example for example in found if example] or [passage[:length]]
