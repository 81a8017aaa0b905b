"""The Inside and Experiments tabs: how soon Inside answers, and whether each lesson holds on five seeds."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.browser import chromium, open_page
from benchmarks.harness import Client, running_app
from benchmarks.measure import print_machine, row
from benchmarks.page import milliseconds
from nanogpt import load
from nanogpt.runs.experiments import EXPERIMENTS, results_in
from nanogpt.runs.measures import Results
from nanogpt.support import builtin

TOKENS = 32


def inside(address: str, model: str, text: str) -> None:
    tokenizer = load(model).tokenizer
    tokens = tokenizer.encode(
        builtin.asset("texts", f"{text}.txt").read_text("utf-8")[:2000].replace("\n", "")
    )
    texts = [tokenizer.decode(tokens[start : start + TOKENS]) for start in range(7)]
    with chromium() as browser:
        page = open_page(browser, f"{address}/?tab=inside&model={model}")
        page.locator('[data-pick="stage:weights"]').click()  # which draws every token
        typing = [f"set('#inside-text textarea', {each!r})" for each in texts]
        new_text = milliseconds(page, "inside-chart", typing)
        picks = [
            f"document.querySelector('[data-pick=\"token:{place}\"]').click()" for place in range(20, 27)
        ]
        token = milliseconds(page, "inside-chart", picks)
        page.locator('[data-pick="stage:embedding"]').click()
        stages = []
        while page.locator("#inside-forward").is_enabled():
            stages.append(
                milliseconds(page, "inside-chart", ["document.querySelector('#inside-forward').click()"])
            )
            page.wait_for_timeout(100)
    row(model, f"{new_text:.0f} ms", f"{token:.0f} ms", f"{median(stages):.0f} ms", f"{max(stages):.0f} ms")


def experiment(address: str, runs: Path, name: str, text: str, seeds: int) -> None:
    """Through the page's own requests. Each press takes the next seed."""
    client, results, seconds = Client(address), [], []
    for _ in range(seeds):
        start = time.perf_counter()
        client.finish("experiments", "start", experiment=name, corpus=f"builtin/{text}")
        seconds.append(time.perf_counter() - start)
        (folder,) = runs.glob(f".experiments/{name}/[0-9]*")
        results.append(results_in(name, folder))
    ranges = [
        f"{twin} {min(each[twin] for each in results):.2f} to {max(each[twin] for each in results):.2f}"
        for twin in (_of_pairs(results[0]) if EXPERIMENTS[name].on_pairs else EXPERIMENTS[name].twins)
    ]
    held = sum(map(EXPERIMENTS[name].holds, results))
    row(name, text, f"{held} of {seeds}", "; ".join(ranges), f"{median(seconds):.0f} s")


def _of_pairs(results: Results) -> list[str]:
    return [name for name in results if "right" in name or "obeys" in name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("inside", "experiments"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--gpt2", help="a GPT-2 that has been downloaded, such as openai-community/gpt2")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder, running_app(Path(folder, "runs")) as (address, _):
        time.sleep(5)  # the worker is warming up
        if options.part == "inside":
            row("Model", "New text", "Another token", "Another stage", "The slowest stage")
            for model, text in (
                builtin.MODELS | ({options.gpt2: "shakespeare"} if options.gpt2 else {})
            ).items():
                inside(address, model, text)
            return
        for name in options.only:
            for text in EXPERIMENTS[name].texts or ["shakespeare", "tang"]:
                experiment(address, Path(folder, "runs"), name, text, options.seeds)


if __name__ == "__main__":
    main()
