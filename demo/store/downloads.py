"""Handing a file to the browser."""

import re
import secrets
import shutil
import time
from pathlib import Path
from urllib.parse import quote

from gradio.utils import get_upload_folder

from demo.server.visitors import Visitor

KEPT_SECONDS = 600  # uploads and downloads are only passing through Gradio's cache

_offers: dict[Path, tuple[Path, float]] = {}  # by visitor: the folder, and when it was made


def offer(visitor: Visitor, name: str, suffix: str, content: bytes) -> dict[str, str]:
    """An address that nobody can guess, and a name that every system can save."""
    # One at a time for each visitor, so that no number of clicks can fill the disk.
    for owner, (earlier, made) in list(_offers.items()):
        if owner == visitor.folder or made < time.time() - KEPT_SECONDS:
            shutil.rmtree(earlier, ignore_errors=True)
            _offers.pop(owner, None)
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    _offers[visitor.folder] = folder, time.time()
    folder.mkdir(parents=True)
    safe_name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "-", name).strip("-. ") or "model"
    path = folder / (safe_name.encode()[:200].decode(errors="ignore") + suffix)
    path.write_bytes(content)
    return {"url": f"gradio_api/file={quote(path.as_posix())}", "name": path.name}
