"""Handing in: a model file that also carries its name, and its run's settings and curves."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from nanogpt.runs.events import Evaluated, Finished, Progress, Sampled
from nanogpt.runs.folder import Run, RunRecord
from nanogpt.storage.model_file import as_bytes, read_description, read_header, read_tensors
from nanogpt.support.errors import UserError
from nanogpt.support.files import FORMAT_VERSION, MALFORMED, adapter, write_atomically
from nanogpt.texts.text import typed


@dataclass(frozen=True)
class PackedRun:
    """A run without its text, and without the events that name a folder of the machine it ran on."""

    record: RunRecord
    progress: list[Progress]
    evaluations: list[Evaluated]
    samples: list[Sampled]
    ending: Finished | None

    def unpack_into(self, run: Run, name: str) -> None:
        """Beside the model file, which has the last word on what the model is."""
        config, _ = read_description(run.model_file)
        run.write_record(
            replace(self.record, name=name, model=config, model_class="", version=FORMAT_VERSION)
        )
        events = [*self.progress, *self.evaluations, *self.samples, *filter(None, [self.ending])]
        write_atomically(run.log_file, "".join(event.to_json() + "\n" for event in events).encode())


def packed(model_file: Path, name: str, run: Run | None) -> bytes:
    weights, header = read_tensors(model_file)
    header |= {"name": name, "run": None}
    if run:
        history = run.history()
        ending = history.ending if isinstance(history.ending, Finished) else None
        header["run"] = asdict(
            PackedRun(run.record, history.progress, history.evaluations, history.samples, ending)
        )
    return as_bytes(weights, header)


def carried_by(model_file: Path) -> tuple[str, PackedRun | None]:
    """Its name and its run. A file that carries neither is called as it is on the disk."""
    header = read_header(model_file)
    try:
        run = adapter(PackedRun).validate_python(header["run"]) if header.get("run") else None
        return typed(header.get("name") or model_file.stem), run
    except MALFORMED as error:
        raise UserError("damaged_model", name=model_file.name) from error
