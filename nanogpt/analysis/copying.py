"""What did a model copy? Finding the stretches of its writing that stand in its training text."""

import numpy as np


def copied_length(vocab_size: int) -> int:
    """How many tokens in a row are too many for chance: a line of a poem, or about four words."""
    return 8 if vocab_size > 256 else 20


def copied(tokens: list[int], training_tokens: np.ndarray, length: int) -> np.ndarray:
    """For each token, whether it lies in a stretch of `length` that occurs in the training text."""
    marks = np.zeros(len(tokens), dtype=bool)
    if len(tokens) < length:
        return marks
    wanted = _stretch_hashes(np.array(tokens), length)
    # A small table of the hashes' top bits rules out nearly all of the text at one look each.
    table, shift = np.zeros(1 << 20, dtype=bool), np.uint64(44)
    table[wanted >> shift] = True
    near, chunk = [np.empty(0, dtype=np.uint64)], 1 << 16
    for start in range(0, len(training_tokens) - length + 1, chunk):
        hashes = _stretch_hashes(training_tokens[start : start + chunk + length - 1], length)
        near.append(np.unique(hashes[table[(hashes >> shift).view(np.int64)]]))
    for found in np.flatnonzero(np.isin(wanted, np.concatenate(near))):
        marks[found : found + length] = True
    return marks


def _stretch_hashes(tokens: np.ndarray, length: int) -> np.ndarray:
    """A 64-bit number for every stretch, made by joining stretches of 1, 2, 4... tokens in pairs."""
    multipliers = iter(np.random.default_rng(0).integers(2**63, size=64, dtype=np.uint64) | np.uint64(1))
    hashes, covered = tokens.astype(np.uint64) * next(multipliers), 1
    while covered < length:
        gap = min(covered, length - covered)
        hashes = hashes[:-gap] * next(multipliers) + hashes[gap:]
        covered += gap
    return hashes


def listed(lines: list[str], text: str) -> list[bool]:
    """For each line, whether it is a whole line of the text. A name is too short to count as a stretch."""
    text = f"\n{text}\n"
    return [f"\n{line}\n" in text for line in lines]


def whole_lines(writing: str) -> list[str]:
    """Those that are finished and not blank."""
    return [line.strip() for line in writing.split("\n")[:-1] if line.strip()]
