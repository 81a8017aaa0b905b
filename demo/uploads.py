"""Checks on what visitors send, which have to come before Gradio takes it in."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path

from gradio.utils import get_upload_folder
from gradio_client.utils import is_file_obj_with_meta, is_http_url_like, traverse
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from demo.lab import megabytes
from demo.limits import Limits
from nanogpt.support.errors import UserError
from nanogpt.support.messages import LANGUAGES

JSON_GROWTH = 6  # a byte of text takes up to this many in JSON


class UploadGuard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self.app, self.limits = app, limits
        self.guarded = BaseHTTPMiddleware(app, self._guard)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.guarded if scope.get("method") == "POST" else self.app)(scope, receive, send)

    async def _guard(self, request: Request, go_on: RequestResponseEndpoint) -> Response:
        try:
            await self._check(request)
        except UserError as error:
            return PlainTextResponse(" ".join(map(error.message, LANGUAGES)), status_code=400)
        return await go_on(request)

    async def _check(self, request: Request) -> None:
        size_mb = int(request.headers.get("content-length", 0)) / 1e6
        if request.url.path.endswith("/upload"):  # Gradio limits each file, but not how many there are
            held_mb = await asyncio.to_thread(megabytes, Path(get_upload_folder()))
            if held_mb + size_mb > self.limits.uploads_mb:
                raise UserError("uploads_full", limit=self.limits.uploads_mb)
            return
        self.limits.check("text_mb", size_mb / JSON_GROWTH)
        with suppress(json.JSONDecodeError, UnicodeDecodeError):  # not JSON, which Gradio refuses itself
            traverse(json.loads(await request.body()), _refuse_link, is_file_obj_with_meta)


def _refuse_link(file: dict[str, str]) -> None:
    """Gradio would download a file that is given as a link, however large it is."""
    if is_http_url_like(file["path"]):
        raise UserError("no_links")
