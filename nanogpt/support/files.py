"""Writing so that a crash or a full disk never leaves half a file under a real name."""

import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from pydantic import TypeAdapter

from nanogpt.support.errors import UserError

FORMAT_VERSION = 2  # of model files, run folders and prepared texts; see docs/formats.md
PARTIAL = ".*.partial"  # the names of what is still being written
REMOVED = ".*.removed"  # and of what is being deleted
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError)  # what a damaged file raises

_adapters: dict[type, TypeAdapter[Any]] = {}


def check_version(version: int, name: str) -> None:
    if version > FORMAT_VERSION:
        raise UserError("newer_format", name=name, version=version, known=FORMAT_VERSION)


def write_atomically(path: Path, content: bytes) -> None:
    partial = _partial_name(path.parent)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        for _ in range(20):  # Windows refuses for as long as another process is reading the old file
            with suppress(PermissionError):
                partial.replace(path)
                return
            time.sleep(0.05)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": FORMAT_VERSION, **record}, indent=1).encode())


def read_record(path: Path) -> dict[str, Any]:
    with blamed_on(path):
        record = json.loads(path.read_bytes())
        version = int(record["version"])
    check_version(version, path.parent.name)
    return record


def validated[T](kind: type[T], path: Path) -> T:
    """A record as a dataclass, with each value of the type that it should have."""
    record = read_record(path)
    with blamed_on(path):
        return adapter(kind).validate_python(record)


def adapter[T](kind: type[T]) -> TypeAdapter[T]:
    if kind not in _adapters:  # making one takes milliseconds
        _adapters[kind] = TypeAdapter(kind)
    return _adapters[kind]


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, *MALFORMED) as error:
        if isinstance(error, UserError) and error.key in ("newer_format", "other_code"):
            raise
        raise UserError("damaged", name=f"{path.parent.name}/{path.name}") from error


def require_unused(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and all(p.match(PARTIAL) for p in folder.iterdir())):
        raise UserError("folder_in_use", path=str(folder))


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Fill a hidden folder, which takes its real name only once it is complete."""
    require_unused(folder)
    # An empty folder that is already there must stay: it may be the working folder, or a mounted disk.
    in_place = folder.exists()
    partial = _partial_name(folder if in_place else folder.parent)
    remove_abandoned(partial.parent)
    partial.mkdir(parents=True)
    try:
        yield partial
        require_unused(folder)  # another process may have taken the name meanwhile
        if in_place:
            for path in sorted(partial.iterdir(), key=lambda path: path.suffix == ".json"):  # records last
                path.rename(folder / path.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove_folder(folder: Path) -> None:
    """All or nothing: it loses its name first. Windows keeps a file that is open under another link."""
    if folder.is_symlink():
        folder.unlink()
        return
    folder.rename(folder.parent / REMOVED.replace("*", secrets.token_hex(4)))
    for removed in folder.parent.glob(REMOVED):  # with what was still open last time
        shutil.rmtree(removed, ignore_errors=True)


def link_or_copy(source: str, target: str) -> None:
    """Share a file that never changes, where the file system can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def remove_abandoned(parent: Path) -> None:
    """Remove what a process was writing here when it was killed."""
    for partial in parent.glob(PARTIAL):
        ours = re.fullmatch(r"\.(?:(\d+)-)?[0-9a-f]{8}\.partial", partial.name)
        if not ours or (ours[1] and psutil.pid_exists(int(ours[1]))):
            continue
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


def _partial_name(parent: Path) -> Path:
    return parent / PARTIAL.replace("*", f"{os.getpid()}-{secrets.token_hex(4)}")
