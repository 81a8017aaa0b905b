"""How soon `auto` learns questions with right answers, and to obey requests, in float32."""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import nanogpt
from benchmarks.measure import print_machine, row
from nanogpt.pairs import Pair, pairs_in, written
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import obedience
from nanogpt.texts import tasks
from nanogpt.texts.requests import BASES
from nanogpt.texts.text import Text

# For each built-in task: the seconds, and the accuracy to reach in them.
TARGETS = {
    "addition-reversed": (5, 0.99),
    "addition": (30, 0.95),
    "sorting": (5, 0.99),
    "clock": (10, 0.95),
    "name-requests": (30, 0.9),
    "couplet-requests": (30, 0.9),
}
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def date(rng: random.Random) -> Pair:
    year, month, day = rng.randint(1900, 2099), rng.randint(1, 12), rng.randint(1, 28)
    return f"{day} {MONTHS[month - 1]} {year}", f"{year}-{month:02}-{day:02}"


def numeral(rng: random.Random) -> Pair:
    digits = str(rng.randrange(10**6))
    return digits, "".join("零一二三四五六七八九"[int(digit)] for digit in digits)


def product(rng: random.Random) -> Pair:
    a, b = rng.randrange(1000), rng.randrange(10)
    return f"{a}*{b}", str(a * b)


def largest(rng: random.Random) -> Pair:
    numbers = rng.sample(range(100), rng.randint(3, 6))
    return " ".join(map(str, numbers)), str(max(numbers))


# Tasks on which `auto` was not tuned, of 5,000 pairs each.
OTHERS: tuple[Callable[[random.Random], Pair], ...] = (date, numeral, product, largest)


def accuracy(text: str | Text, seconds: float, seed: int) -> float:
    base = BASES.get(text) if isinstance(text, str) else None
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder, "run"))
        settings: dict[str, Any] = {"seconds": seconds, "seed": seed, "precision": "float32"}
        list(nanogpt.train(text, run.folder, device="cpu", init_from=base, **settings))
        if base:
            return obedience(run, count=300)["tuned_obeys"]
        lm = nanogpt.load(run.folder)
        if text != "clock":
            return lm.info.accuracy or 0
        rest = set(tasks.clock_table(random.Random())) - set(pairs_in(tasks.task("clock").content))
        return lm.evaluate(Text("the other half", written(rest), pairs=True)).accuracy or 0


def report(name: str, text: str | Text, seconds: float, target: float | None, seeds: int) -> None:
    found = [accuracy(text, seconds, seed) for seed in range(seeds)]
    wanted = "" if target is None else f"{target:.0%}" + ("" if median(found) >= target else ", missed")
    row(name, f"{seconds} s", wanted, f"{median(found):.1%}", f"{min(found):.1%} to {max(found):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*TARGETS, "others"], default=[*TARGETS, "others"])
    options = parser.parse_args()
    print_machine()
    accuracy("clock", 0.1, 0)  # torch finishes importing itself during the first run
    row("Task", "Time", "Target", "Median", "Range")
    for name in filter(TARGETS.__contains__, options.only):
        report(name, name, *TARGETS[name], options.seeds)
    for make in OTHERS if "others" in options.only else ():
        rng = random.Random(0)
        text = Text(make.__name__, written(make(rng) for _ in range(5000)), pairs=True)
        report(text.name, text, 10, None, options.seeds)


if __name__ == "__main__":
    main()
