"""Starting the app on loopback, and visiting it with plain requests."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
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
def running_app(runs: Path, *flags: object, **variables: str) -> Iterator[tuple[str, psutil.Process]]:
    """`python app.py` on loopback. Yields its address and its process."""
    port = free_port()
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
    """A visitor without a browser. It sends the page's own requests, and keeps the page's values.

    `values` is keyed by elem_id, so `client.call("generate", generate_text="Hi")` sets #generate-text.
    """

    def __init__(self, address: str, identity: str | None = None) -> None:
        self.http = httpx.Client(base_url=f"{address}/gradio_api", timeout=300, trust_env=False)
        self.session, config = secrets.token_hex(6), self.http.get(f"{address}/config").json()
        self.endpoints = {endpoint["api_name"]: endpoint for endpoint in config["dependencies"]}
        self.names = {part["id"]: part["props"].get("elem_id") or part["id"] for part in config["components"]}
        self.values = {self.names[part["id"]]: part["props"].get("value") for part in config["components"]}
        self.values["identity"] = secrets.token_hex(16) if identity is None else identity
        self.choices: dict[str, list[list[str]]] = {}

    def upload(self, name: str, content: bytes) -> dict[str, Any]:
        response = self.http.post("/upload", files={"files": (name, content)})
        if response.is_error:
            raise Refused(response.text)
        return {"path": response.json()[0], "orig_name": name, "meta": {"_type": "gradio.FileData"}}

    def call(self, endpoint: str, picked: object = None, **values: Any) -> None:
        for _ in self.stream(endpoint, picked, **values):
            pass

    def stream(self, endpoint: str, picked: object = None, **values: Any) -> Iterator[None]:
        """Yields after each update that the server sends."""
        self.values |= {name.replace("_", "-", 1): value for name, value in values.items()}
        event = self.endpoints[endpoint]
        body = {
            "data": [self.values[self.names[part]] for part in event["inputs"]],
            "fn_index": event["id"],
            "session_hash": self.session,
            "event_data": {"value": picked},
        }
        for outputs in self._queued(body) if event["queue"] else [self._direct(body)]:
            for part, output in zip(event["outputs"], outputs, strict=False):
                name = self.names[part]
                update = output if isinstance(output, dict) and "__type__" in output else {"value": output}
                self.values[name] = update.get("value", self.values[name])
                self.choices[name] = update.get("choices", self.choices.get(name, []))
            yield

    def text(self, name: str) -> str:
        """A panel's words, without its tags."""
        return re.sub(r"<[^>]*>", "", self.values[name] or "")

    def _direct(self, body: dict[str, Any]) -> list[Any]:
        response = self.http.post("/run/predict", json=body)
        if response.is_error:
            raise Refused(response.json().get("error") or response.text)
        return response.json()["data"]

    def _queued(self, body: dict[str, Any]) -> Iterator[list[Any]]:
        # Gradio has one stream a session, so a Client makes one queued call at a time.
        joined = self.http.post("/queue/join", json=body)
        if joined.is_error:
            raise Refused(joined.text)
        event_id, so_far = joined.json()["event_id"], None
        with self.http.stream("GET", "/queue/data", params={"session_hash": self.session}) as response:
            for line in response.iter_lines():
                message = json.loads(line.removeprefix("data:") or "{}")
                if message.get("event_id") != event_id or "output" not in message:
                    continue
                if not message["success"]:
                    raise Refused(message["output"].get("error"))
                outputs = message["output"]["data"]
                if message["msg"] == "process_completed":
                    yield outputs
                    return
                so_far = outputs if so_far is None else list(map(apply_diff, so_far, outputs))
                yield so_far
        raise Refused("the stream ended early")
