"""Handing a file to the browser."""

import re
import secrets
import shutil
from pathlib import Path

from gradio.utils import get_upload_folder

from demo.visitors import Visitor

_latest: dict[Path, Path] = {}  # by visitor


def offer(visitor: Visitor, name: str, suffix: str, content: bytes) -> str:
    """A path that nobody can guess, under a name that is safe to save."""
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    # One at a time for each visitor, so that no number of clicks can fill the disk.
    earlier, _latest[visitor.folder] = _latest.get(visitor.folder), folder
    if earlier:
        shutil.rmtree(earlier, ignore_errors=True)
    folder.mkdir(parents=True)
    path = folder / ((re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "model") + suffix)
    path.write_bytes(content)
    return str(path)
