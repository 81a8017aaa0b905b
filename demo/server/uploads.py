"""Files that visitors send: checks before Gradio takes them in, and finding them afterwards."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from gradio.utils import get_upload_folder
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from demo.server.limits import Limits
from demo.server.upkeep import megabytes
from nanogpt.support.errors import UserError
from nanogpt.support.messages import LANGUAGES

JSON_GROWTH = 6  # a byte of text takes up to this many in JSON


@dataclass(frozen=True)
class Upload:
    """What the browser says of the files that were dropped. It sends none that are over the limit."""

    size: int
    paths: list[str]
    largest: int = 0

    def files(self, limits: Limits, each: str, together: str) -> list[Path]:
        """Within the limits that have these names."""
        limits.check(each, self.largest / 1e6)
        limits.check(together, self.size / 1e6)
        files, cache = [Path(path).resolve() for path in self.paths], Path(get_upload_folder()).resolve()
        if not files or not all(file.is_relative_to(cache) and file.is_file() for file in files):
            raise UserError("upload_failed")
        return files


class UploadGuard:
    """Refuses a request that is too large, before its body is read."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self.app, self.limits = app, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope.get("method") == "POST":
                await self._check(scope["path"], int(Headers(scope=scope).get("content-length", 0)) / 1e6)
        except UserError as error:
            await PlainTextResponse(" ".join(map(error.message, LANGUAGES)), 400)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _check(self, path: str, size_mb: float) -> None:
        if not path.endswith("/upload"):
            self.limits.check("text_mb", size_mb / JSON_GROWTH)
            return
        # Gradio limits each file, but not how many there are.
        held_mb = await asyncio.to_thread(megabytes, Path(get_upload_folder()))
        if held_mb + size_mb > self.limits.uploads_mb:
            raise UserError("uploads_full", limit=self.limits.uploads_mb)
