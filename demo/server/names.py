"""Telling apart things that people have given the same name."""

from collections.abc import Container
from itertools import chain, count


def unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} ({number})" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)


def told_apart(titles: dict[str, str]) -> dict[str, str]:
    """Titles by id, newest first. The oldest keeps its own."""
    ids: dict[str, str] = {}
    for key, title in reversed(titles.items()):
        ids[unused(title, ids)] = key
    return {key: title for title, key in reversed(ids.items())}
