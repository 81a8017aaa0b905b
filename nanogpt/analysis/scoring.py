"""How well a model does on a whole file: its loss on a text, or its accuracy on pairs."""

from dataclasses import dataclass

import numpy as np

from nanogpt.analysis.accuracy import OnProgress, mark
from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.checkpoint import Checkpoint
from nanogpt.config import SplitConfig
from nanogpt.pairs import ASK, END, Examples, Pair, pairs_in, written
from nanogpt.support.errors import UserError
from nanogpt.texts.pairing import is_free_text, likely_separator
from nanogpt.texts.reading import as_pairs
from nanogpt.texts.splits import split_text
from nanogpt.texts.text import Text
from nanogpt.tokenizer import encode_known


@dataclass(frozen=True)
class Score:
    """How well a model predicts a text. On pairs, only the answers count."""

    loss: float  # cross-entropy a token, over the whole text
    loss_per_character: float
    val_loss: float | None  # over the tenth that the model's own split would validate on
    tokens: int
    unknown: str
    damaged: int  # characters of the text that could not be decoded
    pairs: int | None = None
    accuracy: float | None = None  # over all of the pairs, unless their answers are free text


def score(source: Checkpoint, text: Text, progress: OnProgress) -> Score:
    if source.info.separator and not text.pairs:  # a model of pairs can only be asked questions
        own = source.info.separator
        separator = own if own in text.content else likely_separator(text.content)
        if not separator:
            raise UserError("not_pairs", name=text.name)
        text = as_pairs(text, separator)
    return (_on_pairs if text.pairs else _on_text)(source, text, progress)


def _on_text(source: Checkpoint, text: Text, progress: OnProgress) -> Score:
    content = text.content
    tokens, unknown = encode_known(source.tokenizer, content)
    if len(tokens) < 2:
        raise UserError("too_little_known")
    characters = len(content) - sum(map(content.count, unknown))
    split = split_text(content, SplitConfig(source.info.split, source.info.shuffled))
    val, _ = encode_known(source.tokenizer, split.val)
    first_part = len(tokens) / (len(tokens) + len(val))
    loss = estimate_loss(source.model, tokens, progress=lambda share: progress(share * first_part))
    val_loss = estimate_loss(source.model, val) if len(val) > 1 else None
    return Score(loss, loss * len(tokens) / characters, val_loss, len(tokens), unknown, text.damaged)


def _on_pairs(source: Checkpoint, text: Text, progress: OnProgress) -> Score:
    pairs = pairs_in(text.content)
    unknown = source.tokenizer.unknown("".join(set(text.content) - {ASK, END}))
    # An answer with a character that the model lacks is wrong, whatever it writes.
    possible = [pair for pair in pairs if not any(character in pair[1] for character in unknown)]
    if not possible:
        raise UserError("no_answer_known", characters=unknown)
    examples = (
        _examples(source, possible) if source.info.separator else _as_lines(source, possible, text.separator)
    )
    marks = mark(source.model, examples, progress=progress)
    tokens, characters = int((examples.stops - examples.answers).sum()), sum(len(a) + 1 for _, a in possible)
    judged = source.info.accuracy is not None or not is_free_text(pairs)
    accuracy = int(marks.right.sum()) / len(pairs) if judged else None
    per_character = marks.loss * tokens / characters
    return Score(
        marks.loss, per_character, None, tokens, "".join(sorted(unknown)), text.damaged, len(pairs), accuracy
    )


def _examples(source: Checkpoint, pairs: list[Pair]) -> Examples:
    tokens, _ = encode_known(source.tokenizer, written(pairs))
    return Examples.marked(tokens, *source.tokenizer.encode(ASK + END))


def _as_lines(source: Checkpoint, pairs: list[Pair], separator: str) -> Examples:
    """For a model of plain text, which knows no marks: a pair is a line, and ends with it."""
    if source.tokenizer.unknown("\n"):
        raise UserError("no_answer_known", characters="\n")
    parts = []
    for question, answer in pairs:
        asked, answered = (
            (f"\n{question}{separator}", f"{answer}\n") if separator else (f"\n{question}", f" {answer}\n")
        )
        parts += [encode_known(source.tokenizer, part)[0] for part in (asked, answered)]
    edges = np.cumsum([0, *map(len, parts)])
    return Examples(np.concatenate(parts), edges[:-1:2], edges[1::2], edges[2::2])
