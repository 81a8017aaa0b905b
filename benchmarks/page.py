"""Timings taken in a real browser, from the user's action to the finished picture."""

import re
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import Page

from benchmarks.browser import chromium, open_page, open_tab
from benchmarks.harness import running_app
from benchmarks.measure import command, last_json, row

RUN_SECONDS = 20

# Runs `action`, and resolves with the milliseconds until the chart has been redrawn and satisfies `ready`.
UNTIL_DRAWN = """([chart, action, ready]) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`no redraw after ${action}`)), 10000);
  const node = document.querySelector(`#${chart} .chart`);
  const set = (selector, value) => {
    const input = document.querySelector(selector);
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const start = performance.now();
  const done = () => resolve(performance.now() - start);
  node.on("plotly_afterplot", () => eval(ready) && requestAnimationFrame(done));
  eval(action);
})"""


def milliseconds(page: Page, chart: str, actions: list[str], ready: str = "true") -> float:
    page.wait_for_selector(f"#{chart} .main-svg")
    times = []
    for action in actions:
        page.wait_for_timeout(700)
        times.append(page.evaluate(UNTIL_DRAWN, [chart, action, ready]))
    return median(times)


def responsiveness() -> None:
    sentence = "Now is the winter of our discontent made glorious summer by this sun of York"
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(Path(folder, "runs")) as (address, _),
        chromium() as browser,
    ):
        page = open_page(browser, address)
        page.wait_for_timeout(4000)  # the worker is warming up
        open_tab(page, "attention")
        typing = [f"set('#attention-text textarea', '{sentence[start : start + 64]}')" for start in range(7)]
        row(
            "New text to new heatmap, 64 characters",
            f"{milliseconds(page, 'attention-chart', typing):.0f} ms",
        )
        heads = [
            f"document.querySelector('.heads [data-pick=\"{n // 4}.{n % 4}\"]').click()" for n in range(8, 15)
        ]
        row("Another head, 64 characters", f"{milliseconds(page, 'attention-chart', heads):.0f} ms")
        open_tab(page, "generate")
        moves = [f"set('#generate-temperature input[type=range]', {1 + n / 10})" for n in range(7)]
        row("A sampling slider to new bars", f"{milliseconds(page, 'generate-bars', moves):.0f} ms")
        open_tab(page, "train")
        start = ["document.querySelector('#tab-train button.primary').click()"]
        first_point = milliseconds(page, "train-chart", start, "node.data[1].x.length")
        row("Start training to the first point", f"{first_point:.0f} ms")


def against_the_command_line(text: Path, repeats: int) -> None:
    shares = [_steps_watched(text) / _steps_alone(text) for _ in range(repeats)]
    row(
        "Through the page against the command line",
        f"{median(shares):.0%} of the steps",
        f"from {min(shares):.0%} to {max(shares):.0%}",
    )


def _steps_alone(text: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--seconds", RUN_SECONDS, "--precision", "float32", "--out", folder, "--json"]
        return last_json(command("train", text, *flags)[2])["steps"]


def _steps_watched(text: Path) -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(Path(folder, "runs"), "--precision", "float32") as (address, _),
        chromium() as browser,
    ):
        page = open_page(browser, address)
        page.locator("#text-upload input[type=file]").set_input_files(text)
        page.get_by_role("button", name="Remove this text").wait_for()
        open_tab(page, "train")
        page.get_by_label("Other time").check()
        page.locator("#train-seconds input").fill(str(RUN_SECONDS))
        page.wait_for_timeout(3000)
        page.get_by_role("button", name="Start training").click()
        page.wait_for_timeout(1000 * RUN_SECONDS)
        status = page.locator("#train-status", has_text="Finished").inner_text()
    return int(re.findall(r"([\d,]+) steps", status)[0].replace(",", ""))
