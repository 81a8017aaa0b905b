"""A class of 30 on one machine: `python benchmarks/classroom.py`. Exits 0 only if every check holds."""

import argparse
import random
import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import bursts
from benchmarks.browser import chromium, open_page
from benchmarks.bursts import Checks
from benchmarks.harness import Client, Refused, running_app
from nanogpt.support.builtin import asset

FIRST_SIGNATURE = 0x4E00  # each student's text has one character that nobody else's has
GIVE_UP_SECONDS = 400
IN_BROWSERS = 2  # of the students, in the bursts


@dataclass
class Round:
    students: int
    started: float = field(default_factory=time.monotonic)
    failures: list[str] = field(default_factory=list)
    leaks: int = 0
    finished: list[float] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    first_characters: list[float] = field(default_factory=list)
    attention_views: list[float] = field(default_factory=list)
    board_views: list[float] = field(default_factory=list)
    peak_gb: float = 0.0

    def over(self) -> bool:
        everyone = len(self.finished) + len(self.failures) >= self.students
        return everyone or time.monotonic() > self.started + GIVE_UP_SECONDS

    def inspect(self, number: int, client: Client) -> None:
        others = {chr(FIRST_SIGNATURE + other) for other in range(self.students) if other != number}
        self.leaks += bool(others & set(f"{client.view}"))


def train(number: int, client: Client, results: Round) -> None:
    signature, plays = chr(FIRST_SIGNATURE + number), asset("texts", "shakespeare.txt").read_text()
    text = plays[number * 20_000 :][:300_000].replace("\n\n", f"\n{signature}\n")
    client.act("class", "join", student=f"Student {signature}")
    client.act("text", "upload", client.upload(f"{signature}.txt", text.encode()))
    client.act("train", "start", length="10")
    for _ in client.follow("train"):
        results.inspect(number, client)
    status = client.text("train-status")
    if "Finished" not in status or signature not in status:
        raise RuntimeError(status)
    results.finished.append(time.monotonic() - results.started)
    results.steps.append(int(status.split(" steps")[0].split()[-1].replace(",", "")))


def explore(number: int, client: Client, results: Round) -> None:
    """On the built-in model at first, and on the student's own as soon as there is one."""
    rng = random.Random(number)
    time.sleep(rng.uniform(0, 10))
    while not results.over():
        turn = time.monotonic()
        client.chosen = None  # as a new browser tab, which opens on the student's latest model
        try:
            client.act("generate")
        except Refused:  # that run still waits in the queue
            client.chosen = {"text": "builtin/shakespeare", "model": "builtin/shakespeare", "run": None}
        asked = time.monotonic()
        client.act("generate", "generate", text="To ", max_new_tokens=200)
        results.first_characters.append(time.monotonic() - asked)
        for _ in client.follow("generate"):
            pass
        if len(client.states["generate"]["draft"]["text"]) != 203:
            raise RuntimeError("the output is not 200 characters")
        asked = time.monotonic()
        client.act("attention", text="".join(rng.choices("the quick brown fox", k=48)))
        results.attention_views.append(time.monotonic() - asked)
        if not client.view["attention-chart"]:
            raise RuntimeError(client.text("attention-caption"))
        results.inspect(number, client)
        time.sleep(max(0, turn + rng.uniform(8, 12) - time.monotonic()))


def gigabytes(app: psutil.Process) -> float:
    total = 0
    for process in [app, *app.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e9


def hold_class(address: str, app: psutil.Process, students: int, teacher: Client) -> Round:
    trainers = [Client(address) for _ in range(students)]
    explorers = [Client(address, trainer.identity) for trainer in trainers]
    results, lock = Round(students), threading.Lock()

    def note_failure(error: BaseException | None) -> None:
        with lock:
            results.failures += [repr(error)] if error else []

    with ThreadPoolExecutor(2 * students) as pool:
        for work, clients in ((train, trainers), (explore, explorers)):
            for number, client in enumerate(clients):
                pool.submit(work, number, client, results).add_done_callback(
                    lambda done: note_failure(done.exception())
                )
        while not results.over():
            results.peak_gb = max(results.peak_gb, gigabytes(app))
            asked = time.monotonic()
            teacher.act("class")
            results.board_views.append(time.monotonic() - asked)
            time.sleep(2)
    return results


def checks_on(results: Round, board: Page, rows: int) -> Checks:
    last = max(results.finished, default=np.inf)
    timings = results.first_characters, results.attention_views, results.board_views
    characters, views, boards = (float(np.percentile(each or [np.inf], 95)) for each in timings)
    board.wait_for_timeout(3000)
    done = board.get_by_role("cell", name="Done", exact=True).count()
    return {
        f"failed requests: {len(results.failures)} {results.failures[:3] or ''}": not results.failures,
        f"answers with another's data: {results.leaks}": not results.leaks,
        f"runs finished: {len(results.finished)}": len(results.finished) == results.students,
        f"the last at {last:.0f} s, with a median of {np.median(results.steps or [0]):.0f} steps": last
        <= 240,
        f"95% of {len(results.first_characters)} first characters within {characters:.2f} s": characters <= 1,
        f"95% of {len(results.attention_views)} attention views within {views:.2f} s": views <= 1,
        f"95% of {len(results.board_views)} views of the board within {boards:.2f} s": boards <= 1,
        f"the board in the teacher's browser shows {done} as done": done == rows,
        f"peak memory {results.peak_gb:.2f} GB": results.peak_gb < 3,
    }


def hold_bursts(address: str, browser: Browser, students: int) -> Iterator[Checks]:
    clients = [Client(address) for _ in range(students - IN_BROWSERS)]
    pages = [open_page(browser, address) for _ in range(IN_BROWSERS + 1)]
    yield bursts.generating(clients, pages, "shakespeare", presses=1)
    yield bursts.generating(clients, pages, "tang", presses=1)
    yield bursts.generating(clients, pages, "shakespeare", presses=11)
    yield bursts.experimenting(clients, pages[:IN_BROWSERS])
    for page in pages:
        page.context.close()
    yield bursts.saving_explorers([Client(address) for _ in range(2 * students)], Client(address))


def measure(address: str, app: psutil.Process, key: str, options: argparse.Namespace) -> Iterator[Checks]:
    first = Client(address)
    first.finish("train", "start", length="steps", steps="1")  # by when the workers have warmed up
    start, all_at_start = app.memory_info().rss / 1e9, gigabytes(app)
    with chromium() as browser:
        yield from hold_bursts(address, browser, options.students)
        board = open_page(browser, f"{address}/#teacher={key}")
        for number in range(1, options.rounds + 1):
            results = hold_class(address, app, options.students, Client(address, key=key))
            yield checks_on(results, board, rows=number * options.students)
    time.sleep(60 * options.rest)
    for name, before, after in (
        ("the server's", start, app.memory_info().rss / 1e9),
        ("all processes'", all_at_start, gigabytes(app)),
    ):
        words = f"{name} memory {options.rest:g} minutes later: {after:.2f} GB, from {before:.2f}"
        yield {words: after <= 1.3 * before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=1, help="in which every student trains a model")
    parser.add_argument("--rest", type=float, default=5, help="minutes before memory is measured")
    options, key, held = parser.parse_args(), secrets.token_hex(16), []
    flags = "--classroom", "--precision", "float32"
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(Path(folder, "runs"), *flags, NANOGPT_TEACHER_KEY=key) as (address, app),
    ):
        for checks in measure(address, app, key, options):
            for words, holds in checks.items():
                print("ok  " if holds else "FAIL", words, flush=True)
                held.append(holds)
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
