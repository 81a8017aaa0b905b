"""A visitor's texts: the built-in ones, and those that they uploaded or pasted.

An upload keeps its files, so that it can be read in another way, or wait for the answer to a question.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import nanogpt
from demo.server.names import told_apart
from demo.server.visitors import Visitor, child_of
from demo.store import intake
from demo.store.intake import READING_RECORD, Reading
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.files import (
    FORMAT_VERSION,
    remove_folder,
    validated,
)
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.tasks import task
from nanogpt.texts.text import Text, typed

DEFAULT = "builtin/shakespeare"
BUILT_IN = builtin.TEXTS + builtin.TASKS
_preparing = threading.Lock()


def titles(visitor: Visitor) -> dict[str, str]:
    """By id: their own, those handed out, and then the built-in ones."""
    own = {f"own/{name}": title for name, title in _titles_in(visitor, _home(visitor)).items()}
    handed = {key: visitor.say("class.handed", name=title) for key, title in handed_out(visitor).items()}
    return own | handed | {f"builtin/{name}": shown_name(visitor, name) for name in BUILT_IN}


def handed_out(visitor: Visitor) -> dict[str, str]:
    classroom = visitor.lab.classroom
    found = _titles_in(visitor, classroom.texts_folder) if classroom else {}
    return {f"class/{name}": title for name, title in found.items()}


def shown_name(visitor: Visitor, name: str) -> str:
    return visitor.say(f"builtin.{name}") if name in BUILT_IN else name


def last_chosen(visitor: Visitor) -> str:
    chosen = visitor.recall("text")
    return chosen if chosen and chosen in titles(visitor) else next(iter(handed_out(visitor)), DEFAULT)


def open_dataset(visitor: Visitor, text_id: str, split: str = "spread") -> Dataset:
    """`split` is for a built-in text. A visitor's own has been split already."""
    kind, _, name = str(text_id).partition("/")
    if kind == "class" and visitor.lab.classroom:
        return Dataset(child_of(visitor.lab.classroom.texts_folder, name) / "data")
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
    return Reading() if text_id.startswith(("builtin/", "class/")) else _reading_in(_folder(visitor, text_id))


def add_files(visitor: Visitor, paths: Sequence[Path], reading: Reading | None = None) -> str:
    size_mb = sum(path.stat().st_size for path in paths) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(3 * size_mb)
    return visitor.chore(intake.store_files, _home(visitor), paths, reading or Reading())


def add_pasted(visitor: Visitor, content: str) -> str:
    text = Text(visitor.say("text.pasted"), typed(content))
    size_mb = len(text.content.encode()) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(2 * size_mb)
    return visitor.chore(intake.store, _home(visitor), text, [], Reading())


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
    reading = replace(_reading_in(_folder(visitor, text_id)), shuffle=shuffle)
    text = visitor.chore(open_dataset(visitor, text_id).text)
    new_id = visitor.chore(intake.store, _home(visitor), text, originals(visitor, text_id), reading)
    remove(visitor, text_id)
    return new_id


def read_as_pairs(visitor: Visitor, text_id: str) -> str:
    """Cut at the separator that every line has. The text stays as it is, beside the new one."""
    dataset = open_dataset(visitor, text_id)
    if not dataset.info.likely_separator:
        raise UserError("stale")
    visitor.reserve(2 * dataset.info.characters / 1e6)
    return visitor.chore(intake.store_pairs, _home(visitor), dataset, dataset.info.likely_separator)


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


def _titles_in(visitor: Visitor, home: Path) -> dict[str, str]:
    """By the name of its folder, newest first."""
    found = {}
    for folder in sorted(home.glob("[!.]*/"), key=lambda path: -path.stat().st_mtime):
        try:
            if question := _reading_in(folder).question:
                others = len(list(folder.glob("files/*"))) - 1
                title = visitor.say(
                    "text.waiting", name=question.values["name"] + (f" +{others}" if others else "")
                )
            else:
                info = Dataset(folder / "data").info
                pairs = info.pairs and visitor.say("pairs.count", count=info.pairs.train + info.pairs.val)
                title = f"{shown_name(visitor, info.name)} · {pairs or format(info.characters, ',')}"
        except UserError:  # still listed, so that it can be removed
            title = visitor.say("model.damaged", name=next(folder.glob("files/*/*"), folder).name)
        found[folder.name] = title
    return told_apart(found)


def _home(visitor: Visitor) -> Path:
    return visitor.folder / ".texts"


def _folder(visitor: Visitor, text_id: str) -> Path:
    return child_of(_home(visitor), str(text_id).removeprefix("own/"))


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
