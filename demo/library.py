"""The models that a visitor may use. The page knows them by id, and only this file turns ids into paths."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from demo import texts
from demo.loaded import Loaded
from demo.visitors import Visitor
from nanogpt.runs.folder import Run, unused_folder
from nanogpt.storage import hub
from nanogpt.storage.model_file import read_checkpoint, read_description
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.files import new_folder, read_record, remove_folder, write_record
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.text import typed

DEFAULT = "builtin/shakespeare"
LONGEST_NAME = 80
UPLOAD_RECORD = "upload.json"


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    source: Path | str  # a model file, a GPT-2's folder, or a name on the Hub
    run: Run | None = None
    causal_mask: bool = True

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
        return isinstance(self.source, str) or self.source.exists()


def entries(visitor: Visitor) -> list[Entry]:
    """Their own, newest first, and then everyone's."""
    own = []
    for folder in visitor.folder.glob("[!.]*/"):
        with suppress(UserError, OSError):  # not a run, or a damaged one
            entry = _own_entry(folder)
            own.append((entry.run.record.created if entry.run else folder.stat().st_mtime, entry))
    return [entry for _, entry in sorted(own, key=lambda pair: -pair[0])] + _public_entries(visitor)


def find(visitor: Visitor, model_id: str | None) -> Entry:
    if isinstance(model_id, str) and model_id.startswith("own/"):
        return _own_entry(visitor.own(model_id.removeprefix("own/")))
    for entry in _public_entries(visitor):
        if entry.id == model_id:
            return entry
    raise UserError("not_yours")


def current(visitor: Visitor) -> str:
    with suppress(UserError):
        entry = find(visitor, visitor.recall("model"))
        if entry.ready:
            return entry.id
    return DEFAULT


def choices(visitor: Visitor) -> list[tuple[str, str]]:
    return [(title(visitor, entry), entry.id) for entry in entries(visitor) if entry.ready]


def title(visitor: Visitor, entry: Entry) -> str:
    return entry.name if entry.causal_mask else visitor.say("model.unmasked", name=entry.name)


def open_model(visitor: Visitor, entry: Entry) -> Loaded:
    if entry.needs_download:
        raise UserError("not_downloaded", name=entry.name)
    if not entry.ready:
        raise UserError("no_model_yet", name=entry.name)
    return visitor.lab.models.open(entry.source)


def training_text(visitor: Visitor, entry: Entry) -> Dataset | None:
    if entry.id.startswith("builtin/") and entry.run:
        return texts.open_dataset(visitor, entry.id, entry.run.record.text.split)
    # Publishing a model does not publish the text that it was trained on.
    return entry.run.dataset() if entry.own and entry.run and entry.run.data_folder.is_dir() else None


def add_upload(visitor: Visitor, path: Path) -> Entry:
    size_mb = path.stat().st_size / 1e6
    visitor.lab.limits.check("model_mb", size_mb)
    visitor.reserve(size_mb)
    config = read_checkpoint(path).model.config
    visitor.lab.limits.check_model(config)
    target = unused_folder(visitor.folder, path.name)
    with new_folder(target) as folder:
        shutil.copyfile(path, Run(folder).model_file)
        name = typed(path.stem)[:LONGEST_NAME]
        write_record(folder / UPLOAD_RECORD, {"name": name, "causal_mask": config.causal_mask})
    return _own_entry(target)


def rename(entry: Entry, name: str) -> None:
    folder, name = _changeable(entry), " ".join(typed(name).split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError("bad_name", longest=LONGEST_NAME)
    if entry.run:
        entry.run.rename(name)
    else:
        write_record(folder / UPLOAD_RECORD, read_record(folder / UPLOAD_RECORD) | {"name": name})


def delete(visitor: Visitor, entry: Entry) -> None:
    folder, job = _changeable(entry), visitor.lab.jobs.job_of(visitor.folder)
    if (job and folder in [run.folder for run in job.runs]) or Run(folder).is_training():
        raise UserError("still_training", name=entry.name)
    remove_folder(folder)


def public_entry(entry_id: str, source: str) -> Entry:
    """A model that the owner named when starting the app."""
    path = Path(source).resolve()
    if Run(path).exists():
        return _run_entry(entry_id, Run(path))
    if path.is_file():
        return Entry(entry_id, path.stem, path, causal_mask=read_description(path)[0].causal_mask)
    if path.exists():
        return Entry(entry_id, path.stem, path)
    if hub.looks_like_name(source):
        return Entry(entry_id, source.rpartition("/")[2], source)
    raise UserError("no_such_model", name=source, builtin=", ".join(builtin.GPT2_MODELS))


def _public_entries(visitor: Visitor) -> list[Entry]:
    lab, found = visitor.lab, []
    for name in builtin.MODELS:
        run = Run(builtin.asset("models", name))
        found.append(Entry(f"builtin/{name}", visitor.say(f"builtin.{name}"), run.model_file, run))
    sources = dict.fromkeys([*lab.published, *([] if lab.shared else builtin.GPT2_MODELS)])
    for index, source in enumerate(sources):
        with suppress(UserError):  # its owner has deleted it since
            found.append(public_entry(f"public/{index}", source))
    return found


def _own_entry(folder: Path) -> Entry:
    run = Run(folder)
    if run.exists():
        return _run_entry(f"own/{folder.name}", run)
    if not (folder / UPLOAD_RECORD).is_file():
        raise UserError("not_yours")
    record = read_record(folder / UPLOAD_RECORD)
    return Entry(f"own/{folder.name}", record["name"], run.model_file, causal_mask=record["causal_mask"])


def _run_entry(entry_id: str, run: Run) -> Entry:
    return Entry(entry_id, run.record.name, run.model_file, run, run.record.model.causal_mask)


def _changeable(entry: Entry) -> Path:
    if not entry.own:
        raise UserError("read_only", name=entry.name)
    return Path(entry.source).parent
