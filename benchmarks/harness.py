"""Starting the app on loopback, and visiting it with plain requests."""

import html
import json
import os
import re
import secrets
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil
from gradio_client.utils import apply_diff

ROOT = Path(__file__).resolve().parent.parent


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_app(
    runs: Path, *flags: object, port: int | None = None, **variables: Any
) -> Iterator[tuple[str, psutil.Process]]:
    """`python app.py` on loopback. Yields its address and its process."""
    port = port or free_port()
    command = [sys.executable, ROOT / "app.py", "--host", "127.0.0.1", "--port", port, "--runs", runs, *flags]
    environment = os.environ | {"GRADIO_TEMP_DIR": f"{runs}-cache"} | variables
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE) as app:
        try:
            if not any(b"is running" in line for line in app.stdout or ()):
                raise RuntimeError("the app did not start")
            yield f"http://127.0.0.1:{port}", psutil.Process(app.pid)
        finally:
            workers = psutil.Process(app.pid).children() if app.poll() is None else []
            app.kill()
            # Ours leave by themselves once the app has gone, but ZeroGPU's does not.
            for worker in psutil.wait_procs(workers, timeout=3)[1]:
                worker.kill()


class Refused(Exception):
    """The server's message, as the page would show it."""


class Client:
    """A visitor without a browser. It sends the page's own requests, and keeps the page's state."""

    def __init__(self, address: str, identity: str | None = None, key: str = "") -> None:
        # The server closes a connection after 5 idle seconds. A browser that loses that race asks again.
        limits = httpx.Limits(keepalive_expiry=2)
        self.http = httpx.Client(
            base_url=f"{address}/gradio_api", timeout=300, trust_env=False, limits=limits
        )
        self.key = key  # the teacher's
        self.identity = secrets.token_hex(16) if identity is None else identity
        self.page, self.count, self.language = secrets.token_hex(6), 0, "en"
        endpoints = self.http.get(f"{address}/config").json()["dependencies"]
        self.indices = {endpoint["api_name"]: endpoint["id"] for endpoint in endpoints}
        self.chosen: dict[str, Any] | None = None
        self.states: dict[str, dict[str, Any]] = defaultdict(dict)
        self.view: dict[str, Any] = {}  # by the ids of the page's elements
        self.reply: dict[str, Any] = {}

    def upload(self, name: str, content: bytes) -> dict[str, Any]:
        """The value for an upload action."""
        response = self.http.post("/upload", files={"files": (name, content)})
        if response.is_error:
            raise Refused(response.text)
        return {"size": len(content), "paths": response.json()}

    def act(self, tab: str, action: str | None = None, value: object = None, **fields: Any) -> None:
        """Set these fields of the tab's state, and call the action. Without one, only render."""
        self.states[tab] |= fields | {"refusal": {}}
        response = self.http.post("/run/predict", json=self._body("act", tab, action, value))
        if response.is_error:
            raise Refused(response.text)
        self._take(tab, response.json()["data"][0])
        if refusal := self.text(f"{tab}-refusal"):
            raise Refused(refusal)

    def follow(self, tab: str) -> Iterator[None]:
        """Yields after each update, for as long as the last reply's view goes on changing."""
        if self.reply["again_in"] is None:
            return
        event_id, so_far = self.join_stream(tab), None
        with self.http.stream("GET", "/queue/data", params={"session_hash": self.page}) as response:
            for line in response.iter_lines():
                message = json.loads(line.removeprefix("data:") or "{}")
                if message.get("event_id") != event_id or "output" not in message:
                    continue
                if message["msg"] == "process_completed":
                    return
                (update,) = message["output"]["data"]
                so_far = update if so_far is None else apply_diff(so_far, update)
                self._take(tab, so_far)
                yield
        raise Refused("the stream ended early")

    def join_stream(self, tab: str) -> str:
        joined = self.http.post("/queue/join", json=self._body("follow", tab, None, self.reply["again_in"]))
        if joined.is_error:
            raise Refused(joined.text)
        return joined.json()["event_id"]

    def finish(self, tab: str, action: str | None = None, **fields: Any) -> None:
        """Act, and follow to the end."""
        self.act(tab, action, **fields)
        for _ in self.follow(tab):
            pass

    def text(self, name: str) -> str:
        """A panel's words, without its tags."""
        return html.unescape(re.sub(r"<[^>]*>", "", self.view[name]))

    def _body(self, endpoint: str, tab: str, action: str | None, value: object) -> dict[str, Any]:
        self.count += 1
        who = {"page": self.page, "number": self.count, "identity": self.identity, "language": self.language}
        what = {
            "key": self.key,
            "tab": tab,
            "state": self.states[tab],
            "chosen": self.chosen,
            "action": action,
            "value": value,
        }
        event = {"request": who | what}
        return {
            "data": [],
            "fn_index": self.indices[endpoint],
            "session_hash": self.page,
            "event_data": event,
        }

    def _take(self, tab: str, text: str) -> None:
        self.reply = json.loads(text)
        self.states[tab], self.chosen = self.reply["state"], self.reply["chosen"]
        self.view |= self.reply["view"]
