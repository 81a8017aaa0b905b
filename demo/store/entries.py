"""A folder or a file as a model that can be listed. Who may use it is decided in library.py."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from demo.server.classroom import Student
from nanogpt.runs.folder import Run
from nanogpt.storage import hub
from nanogpt.storage.model_file import read_description
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.files import validated

UPLOAD_RECORD = "upload.json"


@dataclass(frozen=True)
class Entry:
    """A model, or a run that will have one."""

    id: str
    name: str
    source: Path | str  # a model file, a GPT-2's folder, or a name on the Hub
    run: Run | None = None
    causal_mask: bool = True
    damage: UserError | None = None  # with which it is still listed, so that it can be deleted
    uploaded: bool = False  # so its run, if it has one, was not trained here
    student: Student | None = None  # whose it is, when the teacher looks at it

    @property
    def own(self) -> bool:
        return self.id.startswith("own/")

    @property
    def needs_download(self) -> bool:
        return isinstance(self.source, str) and not hub.is_downloaded(self.source)

    @property
    def file(self) -> Path | None:
        return self.source if isinstance(self.source, Path) and self.source.is_file() else None

    @property
    def ready(self) -> bool:
        return not self.damage and (isinstance(self.source, str) or self.source.exists())


@dataclass(frozen=True)
class _Upload:
    """The content of upload.json."""

    name: str
    causal_mask: bool


def entries_in(home: Path) -> list[Entry]:
    """Newest first, with the ids that their owner knows them by."""
    found = []
    for folder in home.glob("[!.]*/"):
        with suppress(UserError, OSError):  # not a run
            entry = entry_in(folder)
            made = entry.run.record.created if entry.run and not entry.uploaded else folder.stat().st_mtime
            found.append((made, entry))
    return [entry for _, entry in sorted(found, key=lambda pair: -pair[0])]


def entry_in(folder: Path) -> Entry:
    for name in ("run.json", UPLOAD_RECORD):
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (folder / name).stat()
            return _read_entry(folder, (status.st_mtime_ns, status.st_ino, status.st_size))
    raise UserError("not_yours")


def source_named(name: str, runs: Path) -> str:
    """What `--publish` means by it: a path, or else the name that the owner's page shows."""
    named = [str(Path(entry.source).parent) for entry in entries_in(runs) if entry.name == name]
    return named[0] if named and not Path(name).exists() else name


def public_entry(source: str) -> Entry:
    """A model that the owner named when starting the app. Its id is the same at every start."""
    path = Path(source).resolve()
    entry_id = f"public/{hashlib.sha256(bytes(path)).hexdigest()[:10]}"
    if Run(path).exists():
        return _run_entry(entry_id, Run(path))
    if (path / UPLOAD_RECORD).is_file():
        return _uploaded_entry(entry_id, path)
    if path.is_file():
        return Entry(entry_id, path.stem, path, causal_mask=read_description(path)[0].causal_mask)
    if path.exists():
        return Entry(entry_id, path.stem, path)
    if hub.looks_like_name(source):
        return Entry(f"hub/{source}", source.rpartition("/")[2], source)
    raise UserError("no_such_model", name=source, builtin=", ".join(builtin.GPT2_MODELS))


@lru_cache(maxsize=2000)
def _read_entry(folder: Path, version: object) -> Entry:
    """Each render lists the models, so a record is read only once for each `version` of its file."""
    entry_id, run = f"own/{folder.name}", Run(folder)
    try:
        return _run_entry(entry_id, run) if run.exists() else _uploaded_entry(entry_id, folder)
    except UserError as error:
        return Entry(entry_id, folder.name, run.model_file, damage=error)


def _run_entry(entry_id: str, run: Run) -> Entry:
    record, uploaded = run.record, (run.folder / UPLOAD_RECORD).exists()
    return Entry(entry_id, record.name, run.model_file, run, record.model.causal_mask, uploaded=uploaded)


def _uploaded_entry(entry_id: str, folder: Path) -> Entry:
    upload = validated(_Upload, folder / UPLOAD_RECORD)
    return Entry(entry_id, upload.name, Run(folder).model_file, causal_mask=upload.causal_mask, uploaded=True)
