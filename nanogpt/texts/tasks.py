"""The built-in questions with right answers. They are made from a seed, so they are the same everywhere."""

import random
import string
from collections.abc import Callable, Iterator
from functools import cache

from nanogpt.pairs import Pair, written
from nanogpt.texts import requests
from nanogpt.texts.text import Text

COUNT = 20_000
HOURS = 53  # on the clock


def plain_sum(a: int, b: int) -> Pair:
    return f"{a}+{b}", str(a + b)


def reversed_sum(a: int, b: int) -> Pair:
    """Padded, and answered from the units up: the order in which a person works a sum out."""
    return f"{a:03}+{b:03}", f"{a + b:04}"[::-1]


def worked_sum(a: int, b: int) -> Pair:
    """Each column's total with its carry, from the units up, and then the result."""
    columns, carry = [], 0
    for x, y in zip(f"{a:03}"[::-1], f"{b:03}"[::-1], strict=True):
        columns.append(int(x) + int(y) + carry)
        carry = columns[-1] // 10
    return f"{a:03}+{b:03}", ",".join(f"{total:02}" for total in columns) + f":{a + b}"


def sums(write: Callable[[int, int], Pair], rng: random.Random, below: int = 1000) -> Iterator[Pair]:
    return (write(*divmod(both, below)) for both in rng.sample(range(below**2), min(COUNT, below**2)))


def sorting(rng: random.Random) -> Iterator[Pair]:
    for _ in range(COUNT):
        digits = rng.choices(string.digits, k=8)
        yield "".join(digits), "".join(sorted(digits))


def reversal(rng: random.Random) -> Iterator[Pair]:
    for _ in range(COUNT):
        letters = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 8)))
        yield letters, letters[::-1]


def clock_table(rng: random.Random) -> list[Pair]:
    """Every sum on a clock, in a random order."""
    table = [(f"{a}+{b}", str((a + b) % HOURS)) for a in range(HOURS) for b in range(HOURS)]
    return rng.sample(table, len(table))


def clock(rng: random.Random) -> Iterator[Pair]:
    return iter(clock_table(rng)[: HOURS**2 // 2])


# The names are those of builtin.TASKS.
MAKERS: dict[str, Callable[[random.Random], Iterator[Pair]]] = {
    "addition": lambda rng: sums(plain_sum, rng),
    "addition-short": lambda rng: sums(plain_sum, rng, below=100),
    "addition-reversed": lambda rng: sums(reversed_sum, rng),
    "addition-worked": lambda rng: sums(worked_sum, rng),
    "sorting": sorting,
    "reversal": reversal,
    "clock": clock,
    "name-requests": requests.for_names,
    "couplet-requests": requests.for_couplets,
}


@cache
def task(name: str) -> Text:
    separator = "" if name.endswith("requests") else "="
    return Text(name, written(MAKERS[name](random.Random(0))), pairs=True, separator=separator)
