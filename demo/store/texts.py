"""A visitor's texts: the built-in ones, and those that they uploaded or pasted.

An upload keeps its files, so that it can be read in another way, or wait for the answer to a question.
"""

import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import nanogpt
from demo.server.visitors import Visitor
from nanogpt.support import builtin
from nanogpt.support.errors import Option, Unclear, UserError
from nanogpt.support.files import (
    FORMAT_VERSION,
    link_or_copy,
    new_folder,
    remove_folder,
    validated,
    write_record,
)
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.reading import as_pairs, joined, read_file
from nanogpt.texts.tasks import task
from nanogpt.texts.text import Text, typed

DEFAULT = "builtin/shakespeare"
BUILT_IN = builtin.TEXTS + builtin.TASKS
READING_RECORD = "reading.json"
_preparing = threading.Lock()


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


def titles(visitor: Visitor) -> dict[str, str]:
    """By id: their own, newest first, and then the built-in ones."""
    found = {}
    for folder in sorted(visitor.folder.glob(".texts/[!.]*/"), key=lambda path: -path.stat().st_mtime):
        try:
            if question := _reading_in(folder).question:
                others = len(list(folder.glob("files/*"))) - 1
                title = visitor.say(
                    "text.waiting", name=question.values["name"] + (f" +{others}" if others else "")
                )
            else:
                info = Dataset(folder / "data").info
                pairs = info.pairs and visitor.say("pairs.count", count=info.pairs.train + info.pairs.val)
                title = f"{info.name} · {pairs or format(info.characters, ',')}"
        except UserError:  # still listed, so that it can be removed
            title = visitor.say("model.damaged", name=next(folder.glob("files/*/*"), folder).name)
        found[f"own/{folder.name}"] = title
    return found | {f"builtin/{name}": shown_name(visitor, name) for name in BUILT_IN}


def shown_name(visitor: Visitor, name: str) -> str:
    return visitor.say(f"builtin.{name}") if name in BUILT_IN else name


def last_chosen(visitor: Visitor) -> str:
    chosen = visitor.recall("text")
    return chosen if chosen and chosen in titles(visitor) else DEFAULT


def open_dataset(visitor: Visitor, text_id: str, split: str = "spread") -> Dataset:
    """`split` is for a built-in text. A visitor's own has been split already."""
    kind, _, name = str(text_id).partition("/")
    if kind != "builtin" or name not in BUILT_IN:
        if question := reading_of(visitor, text_id).question:
            raise UserError("unanswered", name=question.values["name"])
        return Dataset(_folder(visitor, text_id) / "data")
    source = task(name) if name in builtin.TASKS else builtin.asset("texts", f"{name}.txt")
    size = len(source.content) if isinstance(source, Text) else source.stat().st_size
    # With its size and the format in the name, a text that changes in an update is prepared again.
    folder = visitor.lab.folder / ".builtin" / f"{name}-{size}-{split}-{FORMAT_VERSION}"
    with _preparing:
        if folder.is_dir():
            with suppress(UserError):
                return Dataset(folder).checked()
            remove_folder(folder)  # only a copy, so damage to it need trouble nobody
        return nanogpt.prepare(source, folder, split=split)


def reading_of(visitor: Visitor, text_id: str) -> Reading:
    return Reading() if str(text_id).startswith("builtin/") else _reading_in(_folder(visitor, text_id))


def add_files(visitor: Visitor, paths: Sequence[Path], reading: Reading | None = None) -> str:
    size_mb = sum(path.stat().st_size for path in paths) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(3 * size_mb)
    reading, parts = replace(reading or Reading(), question=None), []
    for place, path in enumerate(paths):
        try:
            parts.append(read_file(path, **reading.answers.get(str(place), {})))
        except Unclear as unclear:
            question = Question(str(place), unclear.setting, unclear.key, unclear.values, unclear.options)
            return _store(visitor, None, paths, replace(reading, question=question))
    return _store(visitor, joined(parts), paths, reading)


def add_pasted(visitor: Visitor, content: str) -> str:
    text = Text(visitor.say("text.pasted"), typed(content))
    size_mb = len(text.content.encode()) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(2 * size_mb)
    return _store(visitor, text, [], Reading())


def answer(visitor: Visitor, text_id: str, value: str) -> str:
    """Read a text with the answer to its question. Like all that follow, this gives it a new id."""
    reading = reading_of(visitor, text_id)
    if reading.question is None:
        raise UserError("stale")
    place, setting = reading.question.place, reading.question.setting
    answers = reading.answers | {place: reading.answers.get(place, {}) | {setting: value}}
    return _read_again(visitor, text_id, replace(reading, answers=answers))


def set_encoding(visitor: Visitor, text_id: str, encoding: str) -> str:
    """Of the file that is asked about, or else of them all."""
    reading, places = reading_of(visitor, text_id), map(str, range(len(originals(visitor, text_id))))
    if reading.question:
        return answer(visitor, text_id, encoding)
    answers = {place: reading.answers.get(place, {}) | {"encoding": encoding} for place in places}
    return _read_again(visitor, text_id, replace(reading, answers=answers))


def set_shuffle(visitor: Visitor, text_id: str, shuffle: bool) -> str:
    reading, text = reading_of(visitor, text_id), open_dataset(visitor, text_id).text()
    new_id = _store(visitor, text, originals(visitor, text_id), replace(reading, shuffle=shuffle))
    remove(visitor, text_id)
    return new_id


def read_as_pairs(visitor: Visitor, text_id: str) -> str:
    """Cut at the separator that every line has. The text stays as it is, beside the new one."""
    dataset = open_dataset(visitor, text_id)
    if not dataset.info.likely_separator:
        raise UserError("stale")
    visitor.reserve(2 * dataset.info.characters / 1e6)
    return _store(visitor, as_pairs(dataset.text(), dataset.info.likely_separator), [], Reading())


def read_column(visitor: Visitor, text_id: str, column: str) -> str:
    """The files read with another `column`, as a new text beside this one."""
    reading, files = reading_of(visitor, text_id), originals(visitor, text_id)
    places = map(str, range(len(files)))
    answers = {place: reading.answers.get(place, {}) | {"column": column} for place in places}
    return add_files(visitor, files, replace(reading, answers=answers))


def originals(visitor: Visitor, text_id: str) -> list[Path]:
    """The files as they were uploaded."""
    return sorted(_folder(visitor, text_id).glob("files/*/*")) if text_id.startswith("own/") else []


def remove(visitor: Visitor, text_id: str) -> None:
    remove_folder(_folder(visitor, text_id))  # runs have their own links to the token files


def _folder(visitor: Visitor, text_id: str) -> Path:
    return visitor.own(str(text_id).removeprefix("own/"), inside=".texts")


def _reading_in(folder: Path) -> Reading:
    if not (folder / READING_RECORD).exists():  # format version 1 had none
        return Reading()
    return validated(Reading, folder / READING_RECORD)


def _read_again(visitor: Visitor, text_id: str, reading: Reading) -> str:
    files = originals(visitor, text_id)
    if not files:
        raise UserError("stale")
    new_id = add_files(visitor, files, reading)
    remove(visitor, text_id)
    return new_id


def _store(visitor: Visitor, text: Text | None, paths: Sequence[Path], reading: Reading) -> str:
    name = secrets.token_hex(8)
    with new_folder(visitor.folder / ".texts" / name) as folder:
        if text:
            nanogpt.prepare(text, folder / "data", shuffle=reading.shuffle)
        write_record(folder / READING_RECORD, asdict(reading))
        for index, path in enumerate(paths):
            kept = folder / "files" / f"{index:05}" / path.name
            kept.parent.mkdir(parents=True)
            link_or_copy(str(path), str(kept))
    return f"own/{name}"
