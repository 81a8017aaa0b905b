"""Which tenth of a text validates. The same text is always split in the same way."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from nanogpt.config import SplitConfig
from nanogpt.pairs import Pair, written

VALIDATION_SHARE = 0.1
MOST_BLOCKS = 100
SHORTEST_BLOCK = 100  # characters, on average
LIST_LINE = 40  # characters, on average; longer lines are prose, whose order means something
GOLDEN_RATIO = 0.6180339887  # its multiples scatter evenly, and keep time with no text's chapters
PROBES, PROBE_LENGTH = 40, 50  # so many characters in a row do not recur by chance
SEARCHED = 3_000_000  # characters, so that a huge text takes no longer

Block = tuple[int, int]  # from one character up to another


@dataclass(frozen=True)
class Split:
    """A text in two parts, with what it takes to put it together again."""

    train: str
    val: str
    blocks: list[Block]  # where the validation part stood
    shuffled: bool  # whether the lines were shuffled before that

    def parts(self) -> Iterator[str]:
        """In the text's own order: training, validation, training and so on."""
        trained = validated = 0
        for start, stop in self.blocks:
            yield self.train[trained : start - validated]
            yield self.val[validated : validated + stop - start]
            trained, validated = start - validated, validated + stop - start
        yield self.train[trained:]

    def content(self) -> str:
        content = "".join(self.parts())
        return _shuffle_lines(content, back=True) if self.shuffled else content


def split_text(content: str, config: SplitConfig) -> Split:
    shuffled = config.shuffle and is_sorted_list(content)
    if shuffled:
        content = _shuffle_lines(content)
    last_tenth = (int(len(content) * (1 - VALIDATION_SHARE)), len(content))
    blocks = [last_tenth] if config.split == "last" else _spread_blocks(content)
    edges = [0, *(edge for block in blocks for edge in block), len(content)]
    parts = [content[start:stop] for start, stop in pairwise(edges)]
    return Split("".join(parts[::2]), "".join(parts[1::2]), blocks, shuffled)


def split_pairs(pairs: list[Pair]) -> Split:
    """A tenth of the questions validate, with all of their answers. The pairs' own order plays no part."""
    answers = defaultdict(list)
    for question, answer in pairs:
        answers[question].append(answer)
    questions = sorted(answers, key=lambda each: hashlib.md5(each.encode(), usedforsecurity=False).digest())
    seen = len(questions) - max(1, round(len(questions) * VALIDATION_SHARE))
    train, val = (
        written((question, answer) for question in part for answer in sorted(answers[question]))
        for part in (questions[:seen], questions[seen:])
    )
    return Split(train, val, [(len(train), len(train) + len(val))], shuffled=False)


def _spread_blocks(content: str) -> list[Block]:
    """A tenth of each of many stretches, so that a preface or a licence counts only for its share."""
    wanted = len(content) * VALIDATION_SHARE
    count = int(min(MOST_BLOCKS, max(1, wanted / SHORTEST_BLOCK)))
    stretch, reach = len(content) / count, int(wanted / 4)
    if count == 1:  # a text this short will be recited, and is better cut short than cut open
        return [(_nearest_line_start(content, int(len(content) - wanted), reach), len(content))]
    blocks: list[Block] = []
    taken = stop = 0
    for number in range(count):
        place = number + (0.5 + number * GOLDEN_RATIO) % 1 * (1 - VALIDATION_SHARE)
        start = max(stop, _nearest_line_start(content, int(place * stretch), reach))
        owed = round(wanted * (number + 1) / count) - taken  # what long lines gave too much is made up for
        end = _nearest_line_start(content, min(len(content), start + max(0, owed)), reach)
        if end > start and owed > 0:
            blocks.append((start, end))
            taken, stop = taken + end - start, end
    return blocks


def _nearest_line_start(content: str, place: int, reach: int) -> int:
    """Or the place itself, in a line too long to be kept whole."""
    line_ends = content.rfind("\n", max(0, place - reach), place), content.find("\n", place, place + reach)
    return min(
        (end + 1 for end in line_ends if end >= 0), key=lambda start: abs(start - place), default=place
    )


def is_sorted_list(content: str) -> bool:
    """Trained in order, a model would learn to begin each line as the one before it began."""
    if len(content) > LIST_LINE * content.count("\n"):
        return False
    sample = "".join(content[at : at + 2000] for at in range(0, len(content), max(2000, len(content) // 50)))
    lines = [line.strip().casefold() for line in sample.split("\n") if line.strip()]
    pairs = [(line, following) for line, following in pairwise(lines) if line != following]
    if len(pairs) < 20:
        return False
    rising = sum(line < following for line, following in pairs) / len(pairs)
    # Sorted by pinyin or by another alphabet, neighbours still begin alike far more often than by chance.
    alike = sum(line[0] == following[0] for line, following in pairs) / len(pairs)
    by_chance = sum((count / len(lines)) ** 2 for count in Counter(line[0] for line in lines).values())
    return max(rising, 1 - rising) > 0.85 or alike > by_chance + 0.5


def _shuffle_lines(content: str, back: bool = False) -> str:
    *lines, unfinished = content.split("\n")
    order = np.random.RandomState(0).permutation(len(lines))  # NumPy promises never to change this generator
    return "\n".join([*(lines[place] for place in (order.argsort() if back else order).tolist()), unfinished])


def repeated_share(split: Split) -> float:
    """How much of the validation part stands word for word in the training part, judged by samples."""
    probes, offset, per_block = [], 0, math.ceil(PROBES / len(split.blocks))
    for start, stop in split.blocks:  # within a block, because two blocks never stood side by side
        length = min(PROBE_LENGTH, stop - start)
        places = offset + np.linspace(0, stop - start - length, per_block).astype(int)
        probes += [split.val[place : place + length] for place in places]
        offset += stop - start
    searched = split.train[:SEARCHED]
    return fmean(probe in searched for probe in probes)
