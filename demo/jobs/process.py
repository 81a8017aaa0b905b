"""The process that trains. It reads one order a line, and answers each when the run has ended.

It stays alive between runs because importing torch takes longer than a short run does.
"""

import importlib
import json
import queue
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import nanogpt
from nanogpt.runs.folder import Run
from nanogpt.support.clock import Clock
from nanogpt.support.errors import UserError

app_is_gone = threading.Event()


def work(folder: str, time_limit: float, device: str) -> dict[str, Any] | None:
    """Train a run until it ends, or is paused at the time limit. Returns its error, if any."""
    if Run(folder).stop_file.exists():  # while this process was warming up
        return None

    def should_stop() -> bool:
        return app_is_gone.is_set() or clock.now() > time_limit

    try:
        with Clock() as clock:
            for _ in nanogpt.train(out=folder, resume=True, device=device, should_stop=should_stop):
                pass  # the events are in the run's log, where the page reads them
    except UserError as error:
        return {"key": error.key, "values": error.values}
    except Exception as error:
        traceback.print_exc()
        return {"key": "unexpected", "values": {"kind": type(error).__name__}}
    return None


def warm_up(device: str) -> None:
    """Load every library that a run needs. Whatever goes wrong here is reported by the first real run."""
    with suppress(ImportError):
        importlib.import_module("tokenizers")
    with suppress(UserError), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        list(nanogpt.train("names", Path(folder, "run"), device=device, steps=2, threads=1))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the app, and that ends this tidily
    device = sys.argv[1]
    if "--polite" in sys.argv:  # answering visitors comes before training
        with suppress(psutil.AccessDenied):  # the priority is lower still
            psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    answers, sys.stdout = sys.stdout, sys.stderr
    warm_up(device)  # before the listener starts: on Windows, a thread reading stdin stalls loading a library
    orders: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line)
        app_is_gone.set()  # the pipe closes however the app dies, so no worker is left behind
        orders.put("")

    threading.Thread(target=listen, daemon=True).start()
    while order := orders.get():
        answer = work(**json.loads(order), device=device)
        if not app_is_gone.is_set():
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
