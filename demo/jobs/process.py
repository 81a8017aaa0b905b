"""A process that works beside the server. It reads one pickled call at a time, and answers each.

It stays alive between calls because importing torch takes longer than a short run does.
"""

import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import nanogpt
from nanogpt.support.clock import Clock
from nanogpt.support.errors import UserError, explained

Failure = dict[str, Any]  # the key and the values of a UserError

app_is_gone = threading.Event()


def attempt(call: Callable[[], Any]) -> tuple[Any, Failure | None]:
    """Its result, or why there is none, in a form that can go to another process."""
    try:
        with explained():
            return call(), None
    except UserError as error:
        return None, {"key": error.key, "values": error.values}
    except Exception as error:
        traceback.print_exc()
        return None, {"key": "unexpected", "values": {"kind": type(error).__name__}}


def work(folder: str, time_limit: float, device: str) -> Failure | None:
    """Train a run until it ends, or is paused at the time limit. The page reads the events in its log."""
    from nanogpt.runs.folder import Run  # only now, so that the server can start this before it has torch

    if Run(folder).stop_file.exists():  # while this process was warming up
        return None

    def should_stop() -> bool:
        return app_is_gone.is_set() or clock.now() > time_limit

    with Clock() as clock:
        events = nanogpt.train(out=folder, resume=True, device=device, should_stop=should_stop)
        return attempt(lambda: list(events))[1]


def warm_up(device: str) -> None:
    """Load every library that a call needs. Whatever goes wrong here is reported by the first real run."""
    with suppress(ImportError):
        importlib.import_module("tokenizers")
    with suppress(UserError), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        list(nanogpt.train("names", Path(folder, "run"), device=device, steps=2, threads=1))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the app, and that ends this tidily
    if "--polite" in sys.argv:  # answering visitors comes first
        with suppress(psutil.AccessDenied):  # the priority is lower still
            psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that a library prints is taken for an answer
    gc.disable()  # while the libraries load
    warm_up(sys.argv[1])  # before the listener: on Windows, a thread reading stdin stalls loading a library
    gc.freeze()
    gc.enable()
    calls: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        app_is_gone.set()  # the pipe closes however the app dies, so no process is left behind
        calls.put(b"")

    threading.Thread(target=listen, daemon=True).start()
    with suppress(OSError), answers:  # the app may go before it has its answer
        while call := calls.get():
            pickle.dump(attempt(lambda: pickle.loads(call)()), answers)
            answers.flush()
    gc.unfreeze()  # or Triton, which comes with torch on Linux, reports leaks at exit
