"""Requests that a program can check, with answers taken from the built-in texts: from GPT to chat."""

import random
import re
from collections.abc import Iterator

from nanogpt.pairs import Pair
from nanogpt.support import builtin

BASES = {"name-requests": "shakespeare", "couplet-requests": "tang"}  # the built-in model to tune on each
LENGTHS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")
METRES = {5: "五", 7: "七"}


def for_names(rng: random.Random) -> Iterator[Pair]:
    for name in _lines("names"):
        yield f"A name of {LENGTHS[len(name)]} letters, initial {name[0].upper()}", name.capitalize()


def for_couplets(rng: random.Random) -> Iterator[Pair]:
    for couplet in _lines("tang"):
        yield f"写{METRES[len(couplet) // 2 - 1]}言，开头{couplet[:2]}", couplet


def obeys(request: str, answer: str) -> bool | None:
    """None for a request that is of neither kind."""
    if asked := re.fullmatch(rf"A name of ({'|'.join(LENGTHS)}) letters, initial ([A-Z])", request):
        return answer.isalpha() and (len(answer), answer[0]) == (LENGTHS.index(asked[1]), asked[2])
    if asked := re.fullmatch(r"写([五七])言，开头(\w\w)", request):
        line = r"\w{5}" if asked[1] == METRES[5] else r"\w{7}"
        return answer.startswith(asked[2]) and re.fullmatch(f"{line}，{line}。", answer) is not None
    return None


def _lines(text: str) -> list[str]:
    return builtin.asset("texts", f"{text}.txt").read_text("utf-8").split()
