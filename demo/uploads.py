"""A limit on uploads that Gradio is holding. It limits each file, but not how many there are."""

import asyncio
from pathlib import Path

from gradio.utils import get_upload_folder
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from demo.lab import megabytes
from nanogpt.messages import LANGUAGES, say


class UploadLimit:
    def __init__(self, app: ASGIApp, most_mb: float) -> None:
        self.app, self.most_mb = app, most_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].endswith("/upload"):
            incoming = int(dict(scope["headers"]).get(b"content-length", 0)) / 1e6
            if await asyncio.to_thread(megabytes, Path(get_upload_folder())) + incoming > self.most_mb:
                words = " ".join(
                    say("error.uploads_full", language, limit=self.most_mb) for language in LANGUAGES
                )
                return await PlainTextResponse(words, status_code=507)(scope, receive, send)
        await self.app(scope, receive, send)
