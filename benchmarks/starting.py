"""From `python app.py` to the first chart, against the least that a Gradio app can be."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil
from playwright.sync_api import Browser

from benchmarks.browser import chromium
from benchmarks.harness import ROOT, free_port
from benchmarks.measure import row

ONE_TEXTBOX = """
import gradio as gr
with gr.Blocks() as blocks:
    gr.Textbox()
blocks.launch()
"""


def seconds_to(browser: Browser, arguments: list[str], selector: str) -> float:
    """In a new folder, with a browser that has nothing cached and opens the page as soon as it is served."""
    page, port = browser.new_page(viewport={"width": 1366, "height": 768}), free_port()
    variables = os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_ANALYTICS_ENABLED": "False"}
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        app = psutil.Popen([sys.executable, *arguments], cwd=folder, env=variables, stdout=subprocess.DEVNULL)
        try:
            while not _is_listening(port):
                if app.poll() is not None:
                    raise RuntimeError("the app did not start")
                time.sleep(0.02)
            page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
            page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector, polling=20)
            return time.perf_counter() - started
        finally:
            page.close()
            family = [app, *app.children()]
            for process in family:
                process.kill()
            psutil.wait_procs(family, timeout=3)


def against_one_textbox(repeats: int) -> None:
    with chromium() as browser:
        pairs = [
            (
                seconds_to(browser, [str(ROOT / "app.py")], "#text-frequencies .point"),
                seconds_to(browser, ["-c", ONE_TEXTBOX], "textarea, input[type=text]"),
            )
            for _ in range(repeats)
        ]
    ours, least = map(median, zip(*pairs, strict=True))
    row(
        "`python app.py` to the first chart",
        f"{ours / least:.2f}x one textbox",
        f"{ours:.1f} s against {least:.1f} s",
    )


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
