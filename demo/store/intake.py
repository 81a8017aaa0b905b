"""Reading a visitor's files into a new text among theirs. These are chores, so they know only paths."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import nanogpt
from nanogpt.support.errors import Option, Unclear
from nanogpt.support.files import link_or_copy, new_folder, write_record
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.reading import as_pairs, joined, read_file
from nanogpt.texts.text import Text

READING_RECORD = "reading.json"


@dataclass(frozen=True)
class Question:
    """An `Unclear` that waits for its answer."""

    place: str  # of the file, among those uploaded together
    setting: str
    key: str
    values: dict[str, Any]
    options: list[Option]


@dataclass(frozen=True)
class Reading:
    """What the visitor has said about their files, and what they have yet to say."""

    answers: dict[str, dict[str, str]] = field(default_factory=dict)  # by a file's place: encoding, column
    shuffle: bool = True
    question: Question | None = None


def store_files(home: Path, paths: Sequence[Path], reading: Reading) -> str:
    parts = []
    for place, path in enumerate(paths):
        try:
            parts.append(read_file(path, **reading.answers.get(str(place), {})))
        except Unclear as unclear:
            question = Question(str(place), unclear.setting, unclear.key, unclear.values, unclear.options)
            return store(home, None, paths, replace(reading, question=question))
    return store(home, joined(parts), paths, replace(reading, question=None))


def store_pairs(home: Path, dataset: Dataset, separator: str) -> str:
    return store(home, as_pairs(dataset.text(), separator), [], Reading())


def store(home: Path, text: Text | None, paths: Sequence[Path], reading: Reading) -> str:
    """Gives the new text's id."""
    name = secrets.token_hex(8)
    with new_folder(home / name) as folder:
        if text:
            nanogpt.prepare(text, folder / "data", shuffle=reading.shuffle)
        write_record(folder / READING_RECORD, asdict(reading))
        for index, path in enumerate(paths):
            kept = folder / "files" / f"{index:05}" / path.name
            kept.parent.mkdir(parents=True)
            link_or_copy(str(path), str(kept))
    return f"own/{name}"
