"""A text prepared for training: token files on disk, with their description."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from nanogpt.pairs import ASK, END, Examples, Pair, pairs_in
from nanogpt.support.errors import UserError
from nanogpt.support.files import blamed_on, read_record, validated
from nanogpt.texts.baselines import Baselines
from nanogpt.texts.splits import Block, Split
from nanogpt.texts.text import Text
from nanogpt.texts.vocabulary import tokenizer_from_record
from nanogpt.tokenizer import CHUNK, Tokenizer


@dataclass(frozen=True)
class PairsInfo:
    """What is known of a text of questions and answers."""

    train: int
    val: int
    longest: int  # example, in tokens
    free_text: bool  # an answer cannot be marked right or wrong
    separator: str  # what a user may type between a question and its answer


@dataclass(frozen=True)
class TextInfo:
    """What is known of a prepared text. The defaults are what format version 1 meant."""

    name: str
    encoding: str
    fingerprint: str
    characters: int
    vocab_size: int
    train_tokens: int
    val_tokens: int
    tokens_per_character: float  # on the validation split; turns a loss per token into one per character
    start_token: int  # what an empty prompt follows
    short_lines: bool  # verse or a list, where it matters how far along its line a token is
    baselines: Baselines
    split: str = "last"
    shuffled: bool = False  # it was a sorted list
    damaged: int = 0  # characters that could not be decoded
    column: str = ""  # the field of its records that is the text
    repeated: float = 0.0  # the share of the validation split that also stands in the training split
    tiny: bool = False  # too little to generalise from
    pairs: PairsInfo | None = None
    likely_separator: str = ""  # it stands inside every line, so the text could be read as pairs

    @property
    def is_list(self) -> bool:
        return self.short_lines or self.shuffled

    @property
    def has_right_answers(self) -> bool:
        return self.pairs is not None and not self.pairs.free_text


@dataclass(frozen=True)
class _Meta:
    """The content of meta.json."""

    text: TextInfo
    settings: dict[str, Any] | None = None
    blocks: list[Block] | None = None
    first_pairs: list[Pair] | None = None  # as they stood in the file


class Dataset:
    """A folder with train.bin, val.bin, the vocabulary and a description."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "meta.json").is_file():
            raise UserError("not_prepared", path=str(folder))
        self._meta = validated(_Meta, folder / "meta.json")
        self.info = self._meta.text

    @cached_property
    def tokenizer(self) -> Tokenizer:
        with blamed_on(self.folder / "vocab.json"):
            tokenizer = tokenizer_from_record(read_record(self.folder / "vocab.json"))
            if tokenizer.vocab_size != self.info.vocab_size:
                raise ValueError("another text's vocabulary")
        return tokenizer

    @property
    def train(self) -> np.ndarray:
        return self._tokens("train.bin", self.info.train_tokens)

    @property
    def val(self) -> np.ndarray:
        return self._tokens("val.bin", self.info.val_tokens)

    def examples(self, tokens: np.ndarray) -> Examples:
        """Of `train` or `val`, in a text of pairs."""
        return Examples.marked(tokens, *self.tokenizer.encode(ASK + END))

    def for_training(self, tokens: np.ndarray) -> np.ndarray | Examples:
        """`train` or `val`, as the loop takes it."""
        return self.examples(tokens) if self.info.pairs else tokens

    def pairs_of(self, tokens: np.ndarray) -> list[Pair]:
        """The first few of `train` or `val`."""
        longest = self.info.pairs.longest if self.info.pairs else 0
        return pairs_in(self.tokenizer.decode(np.array(tokens[: 20 * longest])))

    @cached_property
    def unseen_pairs(self) -> list[Pair]:
        return self.pairs_of(self.val)

    @property
    def first_pairs(self) -> list[Pair]:
        return self._meta.first_pairs or []

    @property
    def settings(self) -> dict[str, Any]:
        """Those that it was prepared with."""
        if self._meta.settings:
            return self._meta.settings
        kind = self.tokenizer.to_record()["kind"]  # version 1 stored none
        size = {"bpe_size": max(257, self.info.vocab_size)} if kind == "bpe" else {}
        return {"split": "last", "shuffle": False, "tokenizer": kind, **size}

    def checked(self) -> Self:
        """With each of its files opened, so that any damage shows now."""
        _ = self.tokenizer, self.train, self.val
        return self

    def agrees_with(self, settings: dict[str, Any]) -> bool:
        return all(self.settings.get(name, value) == value for name, value in settings.items())

    def text(self) -> Text:
        """The text as it was before it was shuffled and split."""
        info, train, val = self.info, self._decode(self.train), self._decode(self.val)
        blocks = self._meta.blocks or [(len(train), info.characters)]
        content = Split(train, val, blocks, info.shuffled).content()
        separator = info.pairs.separator if info.pairs else ""
        return Text(info.name, content, info.encoding, info.damaged, info.column, bool(info.pairs), separator)

    def opening(self, length: int) -> list[str]:
        """The first characters of a text of characters, in parts that train and validate in turn."""
        train, val = (self.tokenizer.decode(tokens[:length]) for tokens in (self.train, self.val))
        blocks = self._meta.blocks or [(self.info.train_tokens, self.info.characters)]
        parts = []
        for part in Split(train, val, blocks, self.info.shuffled).parts():
            parts.append(part[:length])
            length -= len(parts[-1])
        return parts

    def _tokens(self, name: str, count: int) -> np.ndarray:
        with blamed_on(self.folder / name):
            tokens = read_tokens(self.folder / name, self.info.vocab_size)
            if len(tokens) != count:
                raise ValueError("cut off")
        return tokens

    def _decode(self, tokens: np.ndarray) -> str:
        # As bytes, since a subword may be part of a character.
        pieces = np.array(
            [self.tokenizer.piece(token) for token in range(self.info.vocab_size)], dtype=object
        )
        parts = (b"".join(pieces[tokens[at : at + CHUNK]]) for at in range(0, len(tokens), CHUNK))
        return b"".join(parts).decode()


def token_type(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 2**16 else "<u4"


def read_tokens(path: Path, vocab_size: int) -> np.ndarray:
    """Mapped, not loaded: only the windows that are used ever reach memory."""
    return np.asarray(np.memmap(path, dtype=token_type(vocab_size), mode="r"))
