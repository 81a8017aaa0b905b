"""A private app takes whoever asks for its owner, so it must answer this machine alone."""

import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from demo.server.network import is_loopback
from nanogpt.support.messages import LANGUAGES, say

# What tunnels and reverse proxies add to a request.
FORWARDED = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "cf-connecting-ip"}


class OwnerOnly:
    """Refuses a request that came through a tunnel or a proxy, though it arrives on loopback."""

    def __init__(self, app: ASGIApp, secret: str = "") -> None:
        self.app = app
        self.secret = secret  # the start of a path that only a notebook's owner knows, to come by its proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, start = scope.get("path", ""), len(self.secret)
        if self.secret and secrets.compare_digest(path[:start].encode(), self.secret.encode()):
            await self.app(
                {**scope, "path": path[start:] or "/", "raw_path": scope["raw_path"][start:]}, receive, send
            )
            return
        if scope["type"] == "lifespan" or _is_direct(Headers(scope=scope)):
            await self.app(scope, receive, send)
            return
        words = "".join(f"<p lang={language}>{say('launch.private', language)}</p>" for language in LANGUAGES)
        page = (
            f'<!doctype html><meta name="viewport" content="width=device-width"><h1>nanoGPT Lab</h1>{words}'
        )
        await HTMLResponse(page, status_code=403)(scope, receive, send)


def _is_direct(headers: Headers) -> bool:
    host = re.sub(r":\d+$", "", headers.get("host", ""))
    return is_loopback(host.lower()) and FORWARDED.isdisjoint(headers.keys())
