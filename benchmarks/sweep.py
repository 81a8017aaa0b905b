"""Every feature timed through the API, the command line and the page: `python -m benchmarks.sweep TEXT`."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

import nanogpt
from benchmarks.browser import chromium, open_page, open_tab
from benchmarks.harness import running_app
from benchmarks.measure import command, print_machine, row, seconds_of, text_of_size
from nanogpt.attention import label_heads

SIZES = (0.005, 1, 100)  # MB
RUNS = 500


def report(name: str, *seconds: float) -> None:
    row(name, " / ".join(f"{value:.2f}" if value >= 0.1 else f"{value:.3f}" for value in seconds))


def timed(name: str, work: Callable[[Any], object], inputs: Sequence[Any]) -> None:
    report(name, *(seconds_of(partial(work, each)) for each in inputs))


def api(texts: list[Path], folder: Path) -> None:
    def train(text: Path) -> None:
        list(nanogpt.train(text, folder / f"run-{text.stem}", seconds=2))

    list(nanogpt.train("names", folder / "warm", steps=2))
    timed("API: prepare", lambda text: nanogpt.prepare(text, folder / text.stem), texts)
    timed("API: a 2-second run, all told", train, texts)
    report("API: load", seconds_of(lambda: nanogpt.load("shakespeare")))
    lm = nanogpt.load("shakespeare")
    report("API: generate 300", seconds_of(lm.generate))
    report(
        "API: attention, 8 / 128 characters",
        *(seconds_of(partial(lm.attention, "a" * n), 3) for n in (8, 128)),
    )
    report("API: label the heads", seconds_of(lambda: label_heads(lm)))


def command_line(texts: list[Path], folder: Path) -> None:
    model = folder / f"run-{texts[1].stem}"
    report("Command line: --help", command("--help")[0])
    report(
        "Command line: prepare", *(command("prepare", t, "--out", folder / f"cli-{t.stem}")[0] for t in texts)
    )
    report(
        "Command line: a 2-second run", command("train", texts[1], "--seconds", 2, "--out", folder / "cli")[0]
    )
    report("Command line: generate 300", command("generate", model)[0])
    report(
        "Command line: evaluate, the two smaller",
        *(command("evaluate", model, text)[0] for text in texts[:2]),
    )


def opening(page: Page, tab: str, selector: str) -> float:
    start = time.perf_counter()
    open_tab(page, tab)
    page.wait_for_selector(selector)
    return time.perf_counter() - start


def the_page(texts: list[Path], folder: Path) -> None:
    def upload(text: Path) -> None:
        page.locator("#text-upload input[type=file]").set_input_files(text)
        page.wait_for_selector(f"#text-summary :text('{len(text.read_text('utf-8')):,}')", timeout=120_000)

    with chromium() as browser:
        start = time.perf_counter()
        with running_app(folder / "runs") as (address, _):
            serving = time.perf_counter() - start
            page = open_page(browser, address)
            page.wait_for_selector("#text-ids .ids")
            report("Page: from `python app.py` to serving / to usable", serving, time.perf_counter() - start)
            page.wait_for_timeout(3000)
            timed("Page: upload", upload, texts)
            tabs = {
                "train": "#train-chart .main-svg",
                "generate": "#generate-bars .main-svg",
                "attention": ".heads img",
                "models": "#models-table tr",
            }
            report(
                "Page: open Train / Generate / Attention / Models",
                *(opening(page, *tab) for tab in tabs.items()),
            )
            for number in range(RUNS):
                shutil.copytree(folder / f"run-{texts[0].stem}", folder / "runs" / f"copy-{number}")
            page = open_page(browser, address)
            report(f"Page: the same with {RUNS} runs", *(opening(page, *tab) for tab in tabs.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a text, which is cut or repeated to each size")
    source = parser.parse_args().text
    print_machine()
    row("Seconds; three figures are for 5 KB / 1 MB / 100 MB", "")
    with tempfile.TemporaryDirectory() as name:
        texts = [text_of_size(source, size * 0.999, Path(name)) for size in SIZES]
        for interface in (api, command_line, the_page):
            interface(texts, Path(name))


if __name__ == "__main__":
    main()
