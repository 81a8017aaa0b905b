"""What the teacher gives to the class. Each is a copy, which stays until the teacher takes it back."""

import shutil
from pathlib import Path

from demo.server.visitors import Visitor, child_of
from demo.store import library, texts
from nanogpt.support.errors import UserError
from nanogpt.support.files import link_or_copy, new_folder, remove_folder

# Handing out a model does not hand out the text that it was trained on.
NOT_WITH_A_MODEL = shutil.ignore_patterns("data", "state.safetensors", "lock", "stop", ".*")


def hand_out_text(teacher: Visitor, text_id: str) -> None:
    home, dataset = teacher.teaching().texts_folder, texts.open_dataset(teacher, text_id)
    target = home / dataset.info.fingerprint[:16]
    if target.exists():
        return
    with new_folder(target) as folder:
        shutil.copytree(dataset.folder, folder / "data", copy_function=link_or_copy)


def hand_out_model(teacher: Visitor, model_id: str) -> None:
    """Only one of the teacher's own: students never see each other's work."""
    home, entry = teacher.teaching().models_folder, library.find(teacher, model_id)
    if not entry.own:
        raise UserError("read_only", name=entry.name)
    library.require_at_rest(teacher, entry)
    library.open_model(teacher, entry)  # which says why, if there is no model
    source = Path(entry.source).parent
    if (home / source.name).exists():
        remove_folder(home / source.name)
    with new_folder(home / source.name) as folder:
        shutil.copytree(source, folder, ignore=NOT_WITH_A_MODEL, dirs_exist_ok=True)


def take_back(teacher: Visitor, kind: str, handed_id: str) -> None:
    """`kind` is text or model. Runs that were made from it stay whole."""
    classroom = teacher.teaching()
    home = classroom.texts_folder if kind == "text" else classroom.models_folder
    remove_folder(child_of(home, handed_id.removeprefix("class/")))
