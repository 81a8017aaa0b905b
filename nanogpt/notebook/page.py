"""The page in a cell. It is a process of its own, which ends with the notebook or the next launch."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from nanogpt.notebook.display import ipython_display, language
from nanogpt.support.errors import UserError
from nanogpt.support.messages import say
from nanogpt.views.markup import tag

PATIENCE = 10  # seconds for a run to be saved


@dataclass(frozen=True, repr=False)
class App:
    """A running page."""

    url: str
    port: int
    process: "subprocess.Popen[str]"

    def __repr__(self) -> str:
        return say("launch.open", language(), address=self.url)

    def close(self) -> None:
        """Stop the page. A run that is going on is saved."""
        family = []
        with suppress(psutil.NoSuchProcess):
            family = (
                psutil.Process(self.process.pid).children(recursive=True)
                if self.process.poll() is None
                else []
            )
        self.process.kill()
        self.process.communicate()
        for worker in psutil.wait_procs(family, timeout=PATIENCE)[1]:  # they leave once the page has gone
            worker.kill()


_running: list[App] = []


def launch(runs: str | Path = "runs", device: str = "auto", height: int = 800) -> App:
    """Start the page for you alone, show it in the cell, and return. It has the runs that `fit` made."""
    # On the same port, where the browser has kept what was typed.
    port = _running[0].port if _running else _free_port()
    while _running:
        _running.pop().close()
    address = _colab_address(port)
    url = f"{address.rstrip('/')}/{secrets.token_urlsafe(16)}/" if address else f"http://127.0.0.1:{port}/"

    flags = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--runs",
        str(Path(runs).resolve()),
        "--device",
        device,
    ]
    # None of the variables by which Gradio would open it to others.
    variables = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GRADIO_SHARE", "GRADIO_ROOT_PATH", "SPACE_ID")
    }
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", "demo.launch", *flags],
            cwd=Path(__file__).resolve().parents[2],  # where no demo.py of the user's is found first
            env=variables | {"NANOGPT_NOTEBOOK_URL": url},
            stderr=errors,
            start_new_session=True,  # or interrupting any cell would end it
            **pipes,
        )
        app = App(url, port, process)
        _running.append(app)
        if not any(f":{port}" in line for line in process.stdout or ()):
            errors.seek(0)
            raise UserError("page_did_not_start", reason=errors.read().strip().rpartition("\n")[2])

    if display := ipython_display():
        frame = tag(
            "iframe", "", src=url, style=f"width:100%; height:{int(height)}px; border:0", title="nanoGPT Lab"
        )
        display.display({"text/html": str(frame)}, raw=True)
    return app


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _colab_address(port: int) -> str | None:
    """Where Colab's proxy serves a port of its machine to the notebook's owner."""
    colab = sys.modules.get("google.colab")
    return colab.output.eval_js(f"google.colab.kernel.proxyPort({port})") if colab else None
