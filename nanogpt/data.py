"""A text prepared for training: token files on disk, and batches drawn from them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nanogpt.errors import UserError
from nanogpt.files import read_record
from nanogpt.texts.splits import Split
from nanogpt.texts.text import CHUNK, Text
from nanogpt.tokenizer import Tokenizer, tokenizer_from_record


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
    baselines: dict[str, float]
    split: str = "last"
    shuffled: bool = False  # it was a sorted list
    damaged: int = 0  # characters that could not be decoded
    column: str = ""  # the field of its records that is the text
    repeated: float = 0.0  # the share of the validation split that also stands in the training split
    tiny: bool = False  # too little to generalise from


class Dataset:
    """A folder with train.bin, val.bin, the vocabulary and a description."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "meta.json").is_file():
            raise UserError("not_prepared", path=str(folder))
        self._meta = read_record(folder / "meta.json")
        self.info = TextInfo(**self._meta["text"])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return tokenizer_from_record(read_record(self.folder / "vocab.json"))

    @property
    def train(self) -> np.ndarray:
        return read_tokens(self.folder / "train.bin", self.info.vocab_size)

    @property
    def val(self) -> np.ndarray:
        return read_tokens(self.folder / "val.bin", self.info.vocab_size)

    @property
    def settings(self) -> dict[str, Any]:
        """Those that it was prepared with."""
        if "settings" in self._meta:
            return self._meta["settings"]
        kind = read_record(self.folder / "vocab.json")["kind"]  # version 1 stored none
        size = {"bpe_size": max(257, self.info.vocab_size)} if kind == "bpe" else {}
        return {"split": "last", "shuffle": False, "tokenizer": kind, **size}

    def agrees_with(self, settings: dict[str, Any]) -> bool:
        return all(self.settings.get(name, value) == value for name, value in settings.items())

    def text(self) -> Text:
        """The text as it was before it was shuffled and split."""
        info, train, val = self.info, self._decode(self.train), self._decode(self.val)
        blocks = self._meta.get("blocks", [(len(train), info.characters)])
        content = Split(train, val, blocks, info.shuffled).content()
        return Text(info.name, content, info.encoding, info.damaged, info.column)

    def _decode(self, tokens: np.ndarray) -> str:
        # As bytes, since a subword may be part of a character.
        pieces = np.array(
            [self.tokenizer.piece(token) for token in range(self.info.vocab_size)], dtype=object
        )
        parts = (b"".join(pieces[tokens[at : at + CHUNK]]) for at in range(0, len(tokens), CHUNK))
        return b"".join(parts).decode()


def training_batch(tokens: np.ndarray, block_size: int, batch_size: int, step: int, seed: int) -> np.ndarray:
    """Rows of block_size + 1 tokens: inputs are all but the last, targets all but the first.

    Each pass over the text cuts it at a new offset and visits every window once, in a new order.
    A batch depends on the seed and the step alone, so a resumed run sees what an unbroken one would.
    """
    slack = min(block_size, len(tokens) - block_size)
    windows = (len(tokens) - slack) // block_size
    passes, places = np.divmod(np.arange(step * batch_size, (step + 1) * batch_size), windows)
    starts = np.empty(batch_size, dtype=np.int64)
    for number in range(passes[0], passes[-1] + 1):
        order, offset = _shuffled_pass(windows, slack, seed, number)
        starts[passes == number] = order[places[passes == number]] * block_size + offset
    return tokens[starts[:, None] + np.arange(block_size + 1)].astype(np.int64)


@lru_cache(maxsize=1)
def _shuffled_pass(windows: int, slack: int, seed: int, number: int) -> tuple[np.ndarray, int]:
    chance = np.random.default_rng([seed, number])
    return chance.permutation(windows), int(chance.integers(slack))


def token_type(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 2**16 else "<u4"


def read_tokens(path: Path, vocab_size: int) -> np.ndarray:
    """Mapped, not loaded: only the windows that are used ever reach memory."""
    return np.asarray(np.memmap(path, dtype=token_type(vocab_size), mode="r"))
