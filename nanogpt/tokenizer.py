"""Text to token ids and back. In the tutorials, a token is a character."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, Self

import numpy as np

from nanogpt.support.errors import UserError

CHUNK = 1 << 20  # characters handled at a time, so that a large text is never copied whole

Ids = Sequence[int] | np.ndarray


class Tokenizer(Protocol):
    """What characters and subwords (texts/subwords.py) both offer."""

    @property
    def vocab_size(self) -> int: ...

    def encode(self, text: str) -> list[int]: ...

    def encode_array(self, text: str) -> np.ndarray: ...

    def decode(self, ids: Ids) -> str: ...

    def unknown(self, text: str) -> str:
        """The characters of the text that cannot be encoded, each once."""

    def piece(self, token: int) -> bytes:
        """A token as UTF-8, which for a subword may be part of a character."""

    def labels(self, ids: Ids) -> list[str]:
        """A readable name for each token of a sequence."""

    def to_record(self) -> dict[str, Any]: ...


def chunks(text: str) -> Iterator[str]:
    for position in range(0, len(text), CHUNK):
        yield text[position : position + CHUNK]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


class CharTokenizer:
    """A character's id is its place in the vocabulary."""

    def __init__(self, characters: str) -> None:
        self.characters = characters
        self._points = code_points(characters)
        # A table from code point to id. Its last entry stands for every higher code point.
        self._ids = np.full(int(self._points.max()) + 2, -1, dtype=np.int32)
        self._ids[self._points] = np.arange(len(characters))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """The vocabulary is the sorted set of the text's characters."""
        seen = np.zeros(sys.maxunicode + 1, dtype=bool)
        for chunk in chunks(text):
            seen[code_points(chunk)] = True
        return cls("".join(map(chr, np.flatnonzero(seen))))

    def extended(self, characters: Iterable[str]) -> "CharTokenizer":
        """New characters go last, so that the old ones keep their ids and what was learned of them."""
        return CharTokenizer(self.characters + "".join(sorted(set(characters) - set(self.characters))))

    @property
    def vocab_size(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> list[int]:
        return self.encode_array(text).tolist()

    def encode_array(self, text: str) -> np.ndarray:
        ids = self._ids.take(code_points(text), mode="clip")
        if (ids < 0).any():
            raise UserError("unknown_characters", characters=self.unknown(text))
        return ids

    def decode(self, ids: Ids) -> str:
        return self._points[np.asarray(ids, dtype=np.int64)].tobytes().decode("utf-32-le")

    def unknown(self, text: str) -> str:
        points = code_points(text)
        return "".join(map(chr, dict.fromkeys(points[self._ids.take(points, mode="clip") < 0].tolist())))

    def piece(self, token: int) -> bytes:
        return self.characters[token].encode()

    def labels(self, ids: Ids) -> list[str]:
        return list(self.decode(ids))

    def to_record(self) -> dict[str, Any]:
        return {"kind": "char", "characters": self.characters}


def encode_known(tokenizer: Tokenizer, text: str) -> tuple[np.ndarray, str]:
    """Encode a text without the characters that the tokenizer lacks, and name those."""
    unknown = "".join(dict.fromkeys("".join(map(tokenizer.unknown, chunks(text)))))
    known = text.translate(dict.fromkeys(map(ord, unknown))) if unknown else text
    return tokenizer.encode_array(known), unknown
