"""Byte-level BPE, as GPT-2 uses: frequent runs of bytes become one token, and no text is unknown."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, Self

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from nanogpt.tokenizer import Ids

TRAINING_CHARACTERS = 5_000_000  # more text hardly changes the merges
PASSAGE = 10_000  # characters; passages are encoded in parallel

# Where a text is cut before any merging: no token reaches across. As GPT-2's pattern, with two changes.
# Marks (\p{M}) and joiners stay with their letters, or Hindi would be cut at each vowel sign. And each
# piece has a longest length, because learning the merges takes time with the square of it.
WORDS = "|".join(
    [
        r"[\x02\x03]",  # the marks of pairs.py stay tokens of their own
        r"'(?:[stmd]|re|ve|ll)",
        r" ?\p{L}[\p{L}\p{M}\u200c\u200d]{0,23}\p{M}{0,8}",
        r" ?\p{N}{1,24}",
        r" ?[^\s\p{L}\p{N}\x02\x03]{1,24}",
        r"\s{1,24}(?!\S)",
        r"\s{1,24}",
    ]
)

# A byte-level vocabulary spells each byte as a printable character: itself, or one from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = sorted(set(range(256)) - set(_PRINTABLE))
_BYTE_OF = {chr(b): b for b in _PRINTABLE} | {chr(256 + i): b for i, b in enumerate(_OTHERS)}


class SubwordTokenizer:
    """A Tokenizer over the `tokenizers` library."""

    def __init__(self, bpe: tokenizers.Tokenizer) -> None:
        self.bpe = bpe
        # Someone else's file may tell the library to cut or pad whatever it encodes.
        bpe.no_truncation()
        bpe.no_padding()

    @classmethod
    def from_text(cls, text: str, vocab_size: int) -> Self:
        bpe = tokenizers.Tokenizer(models.BPE())
        words = pre_tokenizers.Split(tokenizers.Regex(WORDS), behavior="isolated")
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        bpe.pre_tokenizer = pre_tokenizers.Sequence([words, as_bytes])
        bpe.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=vocab_size, initial_alphabet=alphabet, show_progress=False)
        stride = len(text) // TRAINING_CHARACTERS + 1
        bpe.train_from_iterator(islice(_passages(text), 0, None, stride), trainer)
        return cls(bpe)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        try:
            return cls(tokenizers.Tokenizer.from_str(json.dumps(record["bpe"])))
        except Exception as error:  # the library raises nothing narrower
            raise ValueError("not a tokenizer") from error

    def to_record(self) -> dict[str, Any]:
        return {"kind": "bpe", "bpe": json.loads(self.bpe.to_str())}

    @property
    def vocab_size(self) -> int:
        return self.bpe.get_vocab_size()

    def encode(self, text: str) -> list[int]:
        return self.encode_array(text).tolist()

    def encode_array(self, text: str) -> np.ndarray:
        passages, parts = _passages(text), [np.empty(0, dtype=np.int32)]
        while batch := list(islice(passages, 100)):
            encodings = self.bpe.encode_batch_fast(batch, add_special_tokens=False)
            parts += [np.array(encoding.ids, dtype=np.int32) for encoding in encodings]
        return np.concatenate(parts)

    def decode(self, ids: Ids) -> str:
        return self.bpe.decode(np.asarray(ids, dtype=np.int64).tolist(), skip_special_tokens=False)

    def unknown(self, text: str) -> str:
        return ""

    def piece(self, token: int) -> bytes:
        spelling = self.bpe.id_to_token(token) or ""
        if not _BYTE_OF.keys() >= set(spelling):  # a token that was added by hand is spelled as itself
            return spelling.encode()
        return bytes(_BYTE_OF[letter] for letter in spelling)

    def labels(self, ids: Ids) -> list[str]:
        """A character split over three tokens reads 你¹, 你², 你³. A stray byte reads \\xe4."""
        pieces = [self.piece(int(token)) for token in ids]
        owner_of_byte = [index for index, piece in enumerate(pieces) for _ in piece]
        text = b"".join(pieces).decode(errors="surrogateescape")
        spellings = [character.encode(errors="surrogateescape") for character in text]
        labels = [""] * len(pieces)
        for spelling, end in zip(spellings, accumulate(map(len, spellings)), strict=True):
            owners = sorted(set(owner_of_byte[end - len(spelling) : end]))
            for owner, part in zip(owners, "¹²³⁴", strict=False):
                labels[owner] += spelling.decode(errors="backslashreplace") + part * (len(owners) > 1)
        return labels


def _passages(text: str) -> Iterator[str]:
    """Cut only where a word ends and white space begins, as BPE itself would."""
    boundary = re.compile(r"(?<=\S)[ \n]")
    start = 0
    while start < len(text):
        match = boundary.search(text, start + PASSAGE, start + 10 * PASSAGE)
        end = match.start() if match else start + 10 * PASSAGE
        yield text[start:end]
        start = end
