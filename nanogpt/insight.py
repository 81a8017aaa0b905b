"""Reading a run and its writing: is it still learning, and what did it copy?"""

from dataclasses import asdict
from statistics import fmean

import numpy as np

from nanogpt.events import Finished, History
from nanogpt.runs import RunRecord

LITTLE_TEXT = 30_000  # tokens


def verdict(record: RunRecord, history: History) -> str | None:
    """diverged, cheating, too_little_text, exhausted, memorising, improving or levelled; None if early."""
    reason = history.ending.reason if isinstance(history.ending, Finished) else None
    if reason == "diverged":
        return "diverged"
    if not record.model.causal_mask:
        return "cheating"
    losses = [evaluation.val_loss for evaluation in history.evaluations]
    if len(losses) < 3 or not history.progress:
        return None
    train_loss = fmean(progress.train_loss for progress in history.progress[-3:])
    gain = min(losses[: max(1, len(losses) * 2 // 3)]) - losses[-1]  # over the last third
    improving = gain > 0.005 * losses[-1]
    if reason == "memorising" or (not improving and train_loss < 0.9 * losses[-1]):
        if record.text.train_tokens < LITTLE_TEXT:
            return "too_little_text"
        return "exhausted" if improving else "memorising"  # a run may end before its loss turns up
    return "improving" if improving else "levelled"


def differing_settings(records: list[RunRecord]) -> dict[str, list[object]]:
    """For each setting on which the runs disagree, every run's value."""
    rows = [{"text": r.text.name, **asdict(r.model), **asdict(r.training)} for r in records]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {name: values for name, values in columns.items() if len(set(values)) > 1}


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
