"""The run folder: the one source of truth that the page, the command line and notebooks all read."""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nanogpt.config import GPTConfig, TrainConfig
from nanogpt.runs.events import Event, Failed, History, parse_event
from nanogpt.storage.model_file import MODEL_FILE
from nanogpt.support.errors import UserError
from nanogpt.support.files import FORMAT_VERSION, remove_abandoned, validated, write_record
from nanogpt.texts.dataset import Dataset, TextInfo

DEFAULT_RUNS = Path("runs")


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json."""

    name: str
    created: float
    preset: str
    init_from: str | None
    text: TextInfo
    model: GPTConfig
    training: TrainConfig
    version: int = FORMAT_VERSION
    model_class: str = ""  # the user's own, without which the model cannot be built
    base_id: str = ""  # on the page, which model `init_from` names
    chosen: dict[str, Any] | None = None  # the settings that were given, as against the preset's

    @property
    def title(self) -> str:
        return f"{self.name} ({self.model_class})" if self.model_class else self.name

    @property
    def recites(self) -> bool:
        """On a tiny text, the best validation loss comes at once, from a model that writes punctuation.

        So such a run keeps its last model, which at least knows the text.
        """
        return self.text.tiny and self.init_from is None


class Run:
    """The files of one run. Making this object touches none of them."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.record_file = self.folder / "run.json"
        self.log_file = self.folder / "events.jsonl"
        self.model_file = self.folder / MODEL_FILE  # the best model so far
        self.state_file = self.folder / "state.safetensors"  # the latest, with the optimiser's state
        self.stop_file = self.folder / "stop"  # asks whichever process is training to stop
        self.data_folder = self.folder / "data"

    def __fspath__(self) -> str:
        return str(self.folder)

    def exists(self) -> bool:
        return self.record_file.is_file()

    @cached_property
    def record(self) -> RunRecord:
        if not self.exists():
            raise UserError("no_such_run", path=str(self.folder))
        record = validated(RunRecord, self.record_file)
        if record.version == 1:  # in which the head start came with Muon
            training = replace(record.training, head_start=record.training.optimizer == "muon")
            record = replace(record, training=training, version=FORMAT_VERSION)
        return record

    def write_record(self, record: RunRecord) -> None:
        write_record(self.record_file, asdict(record))
        self.record = record

    def rename(self, name: str) -> None:
        """Changes the name that is shown. The folder keeps its own, so paths to it stay good."""
        self.write_record(replace(self.record, name=name))

    def dataset(self) -> Dataset:
        return Dataset(self.data_folder)

    def snapshot_file(self, step: int) -> Path:
        return self.folder / "snapshots" / f"{step}.safetensors"

    def snapshot_steps(self) -> list[int]:
        names = (file.stem for file in self.folder.glob("snapshots/*.safetensors"))
        return sorted(int(name) for name in names if re.fullmatch(r"0|[1-9][0-9]*", name))

    def tidy(self) -> None:
        """Remove what a killed trainer left half written."""
        remove_abandoned(self.folder)
        remove_abandoned(self.folder / "snapshots")

    def log[AnyEvent: Event](self, event: AnyEvent) -> AnyEvent:
        with self.log_file.open("a+b") as file:
            # If a crash cut the last line short, this one must not become part of it.
            file.seek(max(0, file.tell() - 1))
            separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(separator + event.to_json().encode() + b"\n")
        return event

    def log_failure(self, error: UserError) -> None:
        with suppress(OSError):  # the failure may be a full disk
            self.log(Failed(0, 0, error.key, error.values))

    def history(self) -> History:
        history = History()
        with suppress(FileNotFoundError), self.log_file.open("rb") as file:
            for line in file:
                history.add(parse_event(line))
        return history

    @contextmanager
    def locked(self, patience: float = 1.0) -> Iterator[None]:
        """One process trains a run at a time. The system frees the lock if that process dies."""
        lock = FileLock(self.folder / "lock", thread_local=False)
        try:
            lock.acquire(timeout=patience)
        except Timeout as error:
            raise UserError("run_busy", name=self.record.name) from error
        try:
            yield
        finally:
            lock.release()

    def is_training(self) -> bool:
        if not (self.folder / "lock").exists():
            return False
        try:
            with self.locked(patience=0.06):  # long enough for another look like this one to end
                return False
        except UserError:
            return True


def unused_folder(parent: Path, name: str) -> Path:
    """A folder name that is safe on every system, whatever the text was called."""
    stem = re.sub(r"\W+", "-", Path(name).stem).strip("-")[:30] or "text"
    return parent / f"{stem}-{time.strftime('%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def differing_settings(records: list[RunRecord]) -> dict[str, list[object]]:
    """For each setting on which the runs disagree, every run's value."""
    rows = [
        {
            "class": each.model_class or "GPT",
            "split": each.text.split,
            **asdict(each.model),
            **asdict(each.training),
        }
        for each in records
    ]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {name: values for name, values in columns.items() if len(set(values)) > 1}
