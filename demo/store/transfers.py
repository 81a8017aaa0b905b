"""A model on its way out as a file, or on its way in."""

import shutil
from pathlib import Path

from demo.server.classroom import student_in
from demo.server.visitors import Visitor
from demo.store import downloads, library, texts
from demo.store.entries import UPLOAD_RECORD, Entry, entry_in
from nanogpt.checkpoint import Checkpoint
from nanogpt.runs.folder import Run, unused_folder
from nanogpt.runs.packing import carried_by, packed
from nanogpt.storage.model_file import is_pickle, read_checkpoint, write_checkpoint
from nanogpt.storage.pickles import read_pickle
from nanogpt.support.errors import UserError
from nanogpt.support.files import new_folder, write_record
from nanogpt.texts.text import typed


def download(visitor: Visitor, entry: Entry) -> dict[str, str]:
    """With the student's name before its own, so that a teacher can tell thirty of them apart."""
    if entry.file is None:
        raise UserError("no_model_yet", name=entry.name)
    student = student_in(visitor.folder) if entry.own and not entry.uploaded else None
    name = f"{student.name}: {entry.name}" if student else entry.name
    return downloads.offer(
        visitor, name.replace(": ", " "), ".safetensors", packed(entry.file, name, entry.run)
    )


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
    name, its_run = (typed(path.stem), None) if imported else carried_by(path)
    name = library.unused_name(visitor, name[: library.LONGEST_NAME], numbered=False)
    target = unused_folder(visitor.folder, path.name)
    with new_folder(target) as folder:
        if imported:
            write_checkpoint(Run(folder).model_file, imported)
        else:
            shutil.copyfile(path, Run(folder).model_file)
        if its_run:
            its_run.unpack_into(Run(folder), name)
        write_record(folder / UPLOAD_RECORD, {"name": name, "causal_mask": config.causal_mask})
    return entry_in(target)


def _imported(visitor: Visitor, path: Path, text_id: str, n_head: int | None) -> Checkpoint:
    dataset, files = texts.open_dataset(visitor, text_id), texts.originals(visitor, text_id)
    if len(files) == 1:  # as it was uploaded, which is how their own script read it
        return read_pickle(path, files, n_head, dataset.info.encoding)[0]
    return read_pickle(path, dataset.text(), n_head)[0]
