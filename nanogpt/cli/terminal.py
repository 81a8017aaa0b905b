"""Talking to a terminal, for this command line and for the app's."""

import atexit
import gc
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import typer

from nanogpt.support.errors import UserError, explained
from nanogpt.support.proxies import adopt_proxies


def printable(line: str) -> str:
    """A file's name may hold escape codes, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], line)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextmanager
def waiting(words: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """On a terminal, a bar that pulses until it is told what share of the work is done."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn(words),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=None)
    with bar if shown and bar.console.is_terminal else nullcontext():
        yield lambda share: bar.update(task, total=1, completed=share)


def quoted(path: str) -> str:
    """As it has to be typed, so that the shell expands nothing in it."""
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(path)


class Interrupts:
    """Once `catch` is called, Ctrl-C only asks a run to stop and save. A second one does not wait."""

    def __init__(self, *more: signal.Signals) -> None:
        self._signals, self._before, self._asked = (signal.SIGINT, *more), dict[int, Any](), threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def catch(self) -> None:
        if threading.current_thread() is threading.main_thread():  # the only one that signals reach
            self._before = {number: signal.signal(number, self._ask) for number in self._signals}

    def came(self) -> bool:
        return self._asked.is_set()

    def _ask(self, *_: object) -> None:
        self._asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)


def run_app(commands: typer.Typer, name: str) -> None:
    """Run a command line on which a user's mistake is one line on standard error, and status 2."""
    # Looking for garbage among torch's objects, while importing them and at exit, takes half a second.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    adopt_proxies()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Chinese must print under any locale
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        with explained():
            status = commands(prog_name=name, standalone_mode=False)
    except UserError as error:
        warn(f"error: {error}")
        status = 2
    except typer.TyperException as error:
        if sys.argv[1:]:
            warn(f"error: {error.format_message()}")
        else:  # with no arguments, the message is the help
            print(error.format_message(), file=sys.stderr)
        status = 2
    sys.exit(status)


def _skip_last_collection() -> None:
    """Unless training has loaded Triton, which then fills the terminal with a report of leaks."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()
