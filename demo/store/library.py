"""The models that a visitor may use. The page knows them by id."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from demo.server.loaded import Loaded
from demo.server.visitors import Visitor
from demo.store import texts
from nanogpt.checkpoint import Checkpoint
from nanogpt.runs.folder import Run, unused_folder
from nanogpt.storage import hub
from nanogpt.storage.model_file import is_pickle, read_checkpoint, read_description, write_checkpoint
from nanogpt.storage.pickles import read_pickle
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.files import new_folder, remove_folder, validated, write_record
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.text import typed

LONGEST_NAME = 80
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


def entries(visitor: Visitor) -> list[Entry]:
    """Their own, newest first, and then everyone's."""
    own = []
    for folder in visitor.folder.glob("[!.]*/"):
        with suppress(UserError, OSError):  # not a run
            entry = _own_entry(folder)
            own.append((entry.run.record.created if entry.run else folder.stat().st_mtime, entry))
    own.sort(key=lambda pair: -pair[0])
    return [entry for _, entry in own] + list(_public_entries(visitor))


def find(visitor: Visitor, model_id: str | None) -> Entry:
    if model_id and model_id.startswith("own/"):
        return _own_entry(visitor.own(model_id.removeprefix("own/")))
    for entry in _public_entries(visitor):
        if entry.id == model_id:
            return entry
    raise UserError("not_yours")


def own_run(visitor: Visitor, model_id: str | None) -> Entry | None:
    with suppress(UserError):
        entry = find(visitor, model_id)
        return entry if entry.own and entry.run else None
    return None


def id_of(run: Run) -> str:
    return f"own/{run.folder.name}"


def last_chosen(visitor: Visitor) -> str | None:
    with suppress(UserError):
        return find(visitor, visitor.recall("model")).id
    return None


def titles(visitor: Visitor, listed: list[Entry]) -> dict[str, str]:
    """By id, and no two alike: runs from the command line may share a name."""
    found, uses = {}, Counter[str]()
    for entry in reversed(listed):  # the oldest keeps its name
        words = title(visitor, entry)
        uses[words] += 1
        found[entry.id] = words if uses[words] == 1 else f"{words} ({uses[words]})"
    return dict(reversed(found.items()))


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
    return entry.run.dataset() if entry.own and entry.run and entry.run.data_folder.is_dir() else None


def unused_name(visitor: Visitor, stem: str, numbered: bool) -> str:
    taken = {entry.name for entry in entries(visitor)}
    if not numbered and stem not in taken:
        return stem
    names = (f"{stem} {number}" for number in count(1 if numbered else 2))
    return next(name for name in names if name not in taken)


def add_upload(
    visitor: Visitor, path: Path, text_id: str = texts.DEFAULT, n_head: int | None = None
) -> Entry:
    """A checkpoint that `torch.save` wrote takes its vocabulary from the text."""
    size_mb = path.stat().st_size / 1e6
    visitor.lab.limits.check("model_mb", size_mb)
    visitor.reserve(size_mb)
    # On a shared page, read_checkpoint refuses such a file by its first bytes.
    imported = (
        _imported(visitor, path, text_id, n_head) if not visitor.lab.shared and is_pickle(path) else None
    )
    config = (imported or read_checkpoint(path)).model.config
    visitor.lab.limits.check_model(config)
    name = unused_name(visitor, typed(path.stem)[:LONGEST_NAME], numbered=False)
    target = unused_folder(visitor.folder, path.name)
    with new_folder(target) as folder:
        if imported:
            write_checkpoint(Run(folder).model_file, imported)
        else:
            shutil.copyfile(path, Run(folder).model_file)
        write_record(folder / UPLOAD_RECORD, {"name": name, "causal_mask": config.causal_mask})
    return _own_entry(target)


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
    folder, job = _changeable(entry), visitor.lab.jobs.job_of(visitor.folder)
    if (job and folder in [run.folder for run in job.runs]) or (entry.run and entry.run.is_training()):
        raise UserError("still_training", name=entry.name)
    remove_folder(folder)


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


def _imported(visitor: Visitor, path: Path, text_id: str, n_head: int | None) -> Checkpoint:
    dataset, files = texts.open_dataset(visitor, text_id), texts.originals(visitor, text_id)
    if len(files) == 1:  # as it was uploaded, which is how their own script read it
        return read_pickle(path, files, n_head, dataset.info.encoding)[0]
    return read_pickle(path, dataset.text(), n_head)[0]


def _public_entries(visitor: Visitor) -> Iterator[Entry]:
    lab = visitor.lab
    for name in builtin.MODELS:
        run = Run(builtin.asset("models", name))
        yield Entry(f"builtin/{name}", visitor.say(f"builtin.{name}"), run.model_file, run)
    for source in dict.fromkeys([*lab.published, *([] if lab.shared else builtin.GPT2_MODELS)]):
        with suppress(UserError):  # its owner has deleted it since
            yield public_entry(source)


def _own_entry(folder: Path) -> Entry:
    for name in ("run.json", UPLOAD_RECORD):
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (folder / name).stat()
            return _read_entry(folder, (status.st_mtime_ns, status.st_ino, status.st_size))
    raise UserError("not_yours")


@lru_cache(maxsize=2000)
def _read_entry(folder: Path, version: object) -> Entry:
    """Each render lists the models, so a record is read only once for each `version` of its file."""
    entry_id, run = f"own/{folder.name}", Run(folder)
    try:
        return _run_entry(entry_id, run) if run.exists() else _uploaded_entry(entry_id, folder)
    except UserError as error:
        return Entry(entry_id, folder.name, run.model_file, damage=error)


def _run_entry(entry_id: str, run: Run) -> Entry:
    return Entry(entry_id, run.record.name, run.model_file, run, run.record.model.causal_mask)


def _uploaded_entry(entry_id: str, folder: Path) -> Entry:
    upload = validated(_Upload, folder / UPLOAD_RECORD)
    return Entry(entry_id, upload.name, Run(folder).model_file, causal_mask=upload.causal_mask)


def _changeable(entry: Entry) -> Path:
    if not entry.own:
        raise UserError("read_only", name=entry.name)
    return Path(entry.source).parent
