"""The process that trains. It reads one order a line, and answers each when the run has ended.

It stays alive between runs because importing torch takes longer than a short run does.
"""

import json
import os
import queue
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import Any

import nanogpt
from nanogpt.errors import UserError

app_is_gone = threading.Event()


def work(folder: str, time_limit: float) -> dict[str, Any] | None:
    """Train a run until it ends, or is paused at the time limit. Returns its error, if any."""
    deadline = time.monotonic() + time_limit
    try:
        for _ in nanogpt.train(
            out=folder, resume=True, should_stop=lambda: app_is_gone.is_set() or time.monotonic() > deadline
        ):
            pass  # the events are in the run's log, where the page reads them
    except UserError as error:
        return {"key": error.key, "values": error.values}
    except Exception as error:
        traceback.print_exc()
        return {"key": "unexpected", "values": {"kind": type(error).__name__}}
    return None


def warm_up() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        list(nanogpt.train("names", Path(folder, "run"), steps=2, threads=1))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the app, and that ends this tidily
    if "--polite" in sys.argv and hasattr(os, "nice"):
        os.nice(10)  # answering visitors comes before training
    answers, sys.stdout = sys.stdout, sys.stderr
    warm_up()  # before the listener starts: on Windows, a thread reading stdin stalls loading a library
    orders: queue.Queue[str] = queue.Queue()

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line)
        app_is_gone.set()  # the pipe closes however the app dies, so no worker is left behind
        orders.put("")

    threading.Thread(target=listen, daemon=True).start()
    while order := orders.get():
        answer = work(**json.loads(order))
        if not app_is_gone.is_set():
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
