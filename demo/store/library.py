"""The models that a visitor may use. The page knows them by id."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from demo.server.classroom import Student
from demo.server.loaded import Loaded
from demo.server.names import told_apart, unused
from demo.server.visitors import Visitor, child_of
from demo.store import texts
from demo.store.entries import UPLOAD_RECORD, Entry, entries_in, entry_in, public_entry
from nanogpt.runs.folder import Run
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.files import remove_folder, write_record
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.text import typed

LONGEST_NAME = 80


def entries(visitor: Visitor) -> list[Entry]:
    """Their own, newest first, then everyone's, and for the teacher, the students'."""
    listed = entries_in(visitor.folder) + list(_public_entries(visitor))
    for student in visitor.students() if visitor.is_teacher else []:
        listed += entries_of(student)
    return listed


def entries_of(student: Student) -> list[Entry]:
    return [_as_students(entry, student) for entry in entries_in(student.folder)]


def handed_out(visitor: Visitor) -> list[Entry]:
    found = entries_in(visitor.lab.classroom.models_folder) if visitor.lab.classroom else []
    return [replace(entry, id=entry.id.replace("own/", "class/", 1)) for entry in found]


def find(visitor: Visitor, model_id: str | None) -> Entry:
    kind, _, name = (model_id or "").partition("/")
    if kind == "own":
        return entry_in(child_of(visitor.folder, name))
    if kind == "student" and visitor.is_teacher:
        whose, _, name = name.partition("/")
        student = visitor.student(whose)
        return _as_students(entry_in(child_of(student.folder, name)), student)
    for entry in _public_entries(visitor):
        if entry.id == model_id:
            return entry
    raise UserError("not_yours")


def id_of(run: Run) -> str:
    return f"own/{run.folder.name}"


def last_chosen(visitor: Visitor) -> str | None:
    with suppress(UserError):
        return find(visitor, visitor.recall("model")).id
    return None


def titles(visitor: Visitor, listed: list[Entry]) -> dict[str, str]:
    """By id, and no two alike: runs from the command line may share a name."""
    return told_apart({entry.id: title(visitor, entry) for entry in listed})


def title(visitor: Visitor, entry: Entry) -> str:
    if entry.damage:
        return visitor.say("model.damaged", name=entry.name)
    return entry.name if entry.causal_mask else visitor.say("model.unmasked", name=entry.name)


def open_model(visitor: Visitor, entry: Entry) -> Loaded:
    if entry.damage:
        raise entry.damage
    if entry.needs_download:
        raise UserError("not_downloaded", name=entry.name)
    if not entry.ready:
        raise UserError("no_model_yet", name=entry.name)
    return visitor.lab.models.open(entry.source)


def training_text(visitor: Visitor, entry: Entry) -> Dataset | None:
    if entry.id.startswith("builtin/") and entry.run:
        return texts.open_dataset(
            visitor, f"builtin/{builtin.MODELS[entry.run.folder.name]}", entry.run.record.text.split
        )
    # Publishing a model does not publish the text that it was trained on.
    may_read = entry.own or entry.student
    return entry.run.dataset() if may_read and entry.run and entry.run.data_folder.is_dir() else None


def unused_name(visitor: Visitor, stem: str, numbered: bool) -> str:
    taken = {entry.name for entry in (*entries_in(visitor.folder), *_public_entries(visitor))}
    if not numbered:
        return unused(stem, taken)
    names = (f"{stem} {number}" for number in count(1))
    return next(name for name in names if name not in taken)


def rename(visitor: Visitor, entry: Entry, name: str) -> None:
    folder, name = _changeable(entry), " ".join(typed(name).split())
    if entry.damage:
        raise entry.damage
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError("bad_name", longest=LONGEST_NAME)
    if any(other.name == name and other.id != entry.id for other in entries(visitor)):
        raise UserError("name_taken", name=name)
    if entry.run:
        entry.run.rename(name)
    else:
        write_record(folder / UPLOAD_RECORD, {"name": name, "causal_mask": entry.causal_mask})


def delete(visitor: Visitor, entry: Entry) -> None:
    folder = _changeable(entry)
    require_at_rest(visitor, entry)
    remove_folder(folder)


def require_at_rest(visitor: Visitor, entry: Entry) -> None:
    job = visitor.lab.jobs.job_of(visitor.folder)
    if entry.run and ((job and job.has(entry.run)) or entry.run.is_training()):
        raise UserError("still_training", name=entry.name)


def _as_students(entry: Entry, student: Student) -> Entry:
    entry_id = entry.id.replace("own/", f"student/{student.folder.name}/", 1)
    return replace(entry, id=entry_id, name=f"{student.name}: {entry.name}", student=student)


def _public_entries(visitor: Visitor) -> Iterator[Entry]:
    lab = visitor.lab
    for entry in handed_out(visitor):
        yield replace(entry, name=visitor.say("class.handed", name=entry.name))
    for name in builtin.MODELS:
        run = Run(builtin.asset("models", name))
        yield Entry(f"builtin/{name}", visitor.say(f"builtin.{name}"), run.model_file, run)
    for source in dict.fromkeys([*lab.published, *([] if lab.shared else builtin.GPT2_MODELS)]):
        with suppress(UserError):  # its owner has deleted it since
            yield public_entry(source)


def _changeable(entry: Entry) -> Path:
    if not entry.own:
        raise UserError("read_only", name=entry.name)
    return Path(entry.source).parent
