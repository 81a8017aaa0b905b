"""Who is asking, and which folder is theirs."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from demo.server.classroom import Classroom, Student, students_in
from demo.server.lab import Lab
from demo.server.upkeep import megabytes, note_visit
from nanogpt.support.errors import UserError
from nanogpt.support.files import read_record, write_record
from nanogpt.support.messages import LANGUAGES, catalogue, say


class Visitor:
    """On a private machine everyone is the owner. In shared mode, each secret id has its own folder."""

    def __init__(self, lab: Lab, identity: str | None, language: str | None, key: str = "") -> None:
        self.lab = lab
        self.claims_to_teach = bool(key)
        self.is_teacher = lab.classroom is not None and lab.classroom.accepts(key)
        self.language = language if language in LANGUAGES else "en"
        self.folder = lab.folder
        if lab.shared:
            if not re.fullmatch(r"[0-9a-f]{32}", identity or ""):
                raise UserError("no_identity")
            # Hashed, so that a folder's name does not give away the key to it.
            self.folder = lab.visitors_folder / hashlib.sha256(str(identity).encode()).hexdigest()[:32]
            note_visit(lab, self.folder)

    def say(self, key: str, /, **values: object) -> str:
        return say(key, self.language, **values)

    def explain(self, error: UserError) -> str:
        """An error in the page's own words: a setting by its label, and no mention of flags."""
        values, known = dict(error.values), catalogue(self.language)
        if "setting" in values:
            values["setting"] = known.get(f"setting.{values['setting']}", values["setting"])
        key = f"error.{error.key}"
        return self.say(f"{key}.page" if f"{key}.page" in known else key, **values)

    def teaching(self) -> Classroom:
        """The one check on the teacher, which all that only they may see or do has to pass."""
        if not (self.is_teacher and self.lab.classroom):
            raise UserError("not_teacher")
        return self.lab.classroom

    def students(self) -> list[Student]:
        """In the order in which they joined."""
        self.teaching()
        return sorted(students_in(self.lab.visitors_folder), key=lambda student: student.joined)

    def student(self, folder_name: str) -> Student:
        for student in self.students():
            if student.folder.name == folder_name:
                return student
        raise UserError("not_yours")

    def chore[Result](self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
        """Do heavy work. In shared mode, that is in another process, which has to import the function."""
        call = partial(function, *arguments, **options)
        return self.lab.chores.do(self.folder, call) if self.lab.chores else call()

    def reserve(self, more_mb: float) -> None:
        if self.lab.shared:
            self.lab.limits.check("visitor_mb", megabytes(self.folder) + more_mb)
            self.lab.limits.check("total_mb", self.lab.used_mb + more_mb)
            self.lab.used_mb += more_mb

    def recall(self, what: str) -> str | None:
        """The text, run or model last chosen, so that a new browser tab opens on it."""
        chosen = self._choices().get(what)
        return chosen if isinstance(chosen, str) else None

    def remember(self, **chosen: str) -> None:
        with suppress(OSError):  # a convenience, which a full disk must not turn into an error
            self.folder.mkdir(parents=True, exist_ok=True)
            write_record(self.folder / ".choices.json", self._choices() | chosen)

    def _choices(self) -> dict[str, str]:
        try:
            return read_record(self.folder / ".choices.json")
        except (OSError, UserError):
            return {}


def child_of(parent: Path, name: str) -> Path:
    """A name from the page is matched against those that exist, and never used as a path."""
    with suppress(FileNotFoundError):
        for path in parent.iterdir():
            if path.name == name and not name.startswith("."):
                return path
    raise UserError("not_yours")
