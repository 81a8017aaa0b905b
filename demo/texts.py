"""A visitor's texts: the built-in ones, and those that they uploaded or pasted."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import nanogpt
from demo.visitors import Visitor
from nanogpt import builtin
from nanogpt.data import Dataset
from nanogpt.errors import UserError
from nanogpt.files import link_or_copy, new_folder, remove_folder
from nanogpt.text import Text, read_text, typed

DEFAULT = "builtin/shakespeare"
_preparing = threading.Lock()


def choices(visitor: Visitor) -> list[tuple[str, str]]:
    own = []
    for folder in sorted(visitor.folder.glob(".texts/[!.]*"), key=lambda path: -path.stat().st_mtime):
        with suppress(UserError):
            info = Dataset(folder / "data").info
            own.append((f"{info.name} · {info.characters:,}", f"own/{folder.name}"))
    return own + [(visitor.say(f"builtin.{name}"), f"builtin/{name}") for name in builtin.TEXTS]


def current(visitor: Visitor) -> str:
    chosen = visitor.recall("text")
    return chosen if chosen and chosen in [text_id for _, text_id in choices(visitor)] else DEFAULT


def open_dataset(visitor: Visitor, text_id: str) -> Dataset:
    kind, _, name = str(text_id).partition("/")
    if kind != "builtin" or name not in builtin.TEXTS:
        return Dataset(_folder(visitor, text_id) / "data")
    source = builtin.asset("texts", f"{name}.txt")
    # With its size in the name, a text that changes in an update is prepared again.
    folder = visitor.lab.folder / ".builtin" / f"{name}-{source.stat().st_size}"
    with _preparing:
        return Dataset(folder) if folder.is_dir() else nanogpt.prepare(source, folder)


def add_files(visitor: Visitor, paths: Sequence[Path], encoding: str | None = None) -> str:
    size_mb = sum(path.stat().st_size for path in paths) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(3 * size_mb)
    return _store(visitor, read_text(paths, encoding), paths)


def add_pasted(visitor: Visitor, content: str) -> str:
    text = Text(visitor.say("text.pasted"), typed(content))
    size_mb = len(text.content.encode()) / 1e6
    visitor.lab.limits.check("text_mb", size_mb)
    visitor.reserve(2 * size_mb)
    return _store(visitor, text, [])


def originals(visitor: Visitor, text_id: str) -> list[Path]:
    """The files as they were uploaded, kept so that another encoding can be tried."""
    return sorted(_folder(visitor, text_id).glob("files/*/*")) if text_id.startswith("own/") else []


def remove(visitor: Visitor, text_id: str) -> None:
    remove_folder(_folder(visitor, text_id))  # runs have their own links to the token files


def _folder(visitor: Visitor, text_id: str) -> Path:
    return visitor.own(str(text_id).removeprefix("own/"), inside=".texts")


def _store(visitor: Visitor, text: Text, paths: Sequence[Path]) -> str:
    name = secrets.token_hex(8)
    with new_folder(visitor.folder / ".texts" / name) as folder:
        nanogpt.prepare(text, folder / "data")
        for index, path in enumerate(paths):
            kept = folder / "files" / f"{index:05}" / path.name
            kept.parent.mkdir(parents=True)
            link_or_copy(str(path), str(kept))
    return f"own/{name}"
