"""What makes a shared app a class: the teacher's key, who is on the board, and where hand-outs lie."""

import os
import secrets
import threading
import time
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from demo.server.names import unused
from nanogpt.support.errors import UserError
from nanogpt.support.files import validated, write_record
from nanogpt.texts.text import typed

KEY_VARIABLE = "NANOGPT_TEACHER_KEY"
SHORTEST_KEY = 16
LONGEST_NAME = 40
STUDENT_RECORD = ".student.json"
_joining = threading.Lock()


@dataclass(frozen=True)
class Classroom:
    """Whoever has the key is the teacher. Where a request comes from proves nothing."""

    folder: Path
    key: str

    @property
    def texts_folder(self) -> Path:
        return self.folder / "texts"

    @property
    def models_folder(self) -> Path:
        return self.folder / "models"

    def accepts(self, key: str) -> bool:
        return secrets.compare_digest(typed(key).encode(), self.key.encode())


def open_classroom(runs: Path) -> Classroom | None:
    """With the same key at every start. A Space has no terminal to print one in, so it must be given one."""
    folder, given = runs / ".class", typed(os.environ.get(KEY_VARIABLE, "")).strip()
    if given and len(given) < SHORTEST_KEY:
        raise UserError("short_key", variable=KEY_VARIABLE, needed=SHORTEST_KEY)
    if given or "SPACE_ID" in os.environ:
        return Classroom(folder, given) if given else None
    folder.mkdir(exist_ok=True)
    key_file = folder / "key"
    key_file.touch(mode=0o600)
    if key_file.stat().st_size < SHORTEST_KEY:
        key_file.write_text(secrets.token_urlsafe(24))
    return Classroom(folder, key_file.read_text().strip())


@dataclass(frozen=True)
class Student:
    """A visitor who has given a name, and so lets the teacher see their runs."""

    folder: Path
    name: str
    joined: float


@dataclass(frozen=True)
class _Record:
    """The content of .student.json."""

    name: str
    joined: float


def student_in(folder: Path) -> Student | None:
    with suppress(UserError):  # they have not joined
        record = validated(_Record, folder / STUDENT_RECORD)
        return Student(folder, record.name, record.joined)
    return None


def students_in(visitors_folder: Path) -> list[Student]:
    return list(filter(None, map(student_in, visitors_folder.glob("*"))))


def join(folder: Path, name: str) -> None:
    """Or change one's name. One that another student has gets a number."""
    # Without what cannot be seen, such as a code that turns the rest of the line around.
    seen = (c for c in typed(name) if c.isspace() or c in "\u200c\u200d" or unicodedata.category(c)[0] != "C")
    name, before = " ".join("".join(seen).split()), student_in(folder)
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError("bad_name", longest=LONGEST_NAME)
    folder.mkdir(parents=True, exist_ok=True)
    joined = before.joined if before else time.time()
    with _joining:
        taken = {student.name for student in students_in(folder.parent) if student.folder != folder}
        write_record(folder / STUDENT_RECORD, {"name": unused(name, taken), "joined": joined})


def leave(folder: Path) -> None:
    (folder / STUDENT_RECORD).unlink(missing_ok=True)
