"""A clean text, and what cleaning does."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from nanogpt.pairs import END
from nanogpt.tokenizer import chunks

MIN_CHARACTERS = 100
PREVIEW = 200  # characters shown of each way to read a file


@dataclass(frozen=True)
class Text:
    """What was read, and how."""

    name: str
    content: str
    encoding: str = "utf-8"
    damaged: int = 0  # characters that could not be decoded; each stands as U+FFFD
    column: str = ""  # the field that was taken from each record, if the file held records
    pairs: bool = False  # the content is questions and answers, as pairs.written gives them
    separator: str = ""  # what stood between the two, if they came as lines

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        # The order of pairs makes no difference to a run.
        for chunk in chunks(END.join(sorted(self.content.split(END))) if self.pairs else self.content):
            digest.update(chunk.encode())
        return digest.hexdigest()


def normalize(text: str) -> str:
    """Line ends become LF, accents are composed (NFC), and NULs and colour codes go. Spacing stays."""
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    text = re.sub(r"\x1b\[[0-9;]*[mK]", "", text)
    return unicodedata.normalize("NFC", text)


def typed(text: str) -> str:
    """Clean a prompt or a pasted text, which may hold half of an emoji's surrogate pair."""
    return normalize(re.sub("[\ud800-\udfff]", "\ufffd", text))


def lines_of(content: str) -> Iterator[str]:
    """With their ends, and without a copy of the whole."""
    return (match[0] for match in re.finditer(r".*\n|.+", content))


def unescaped(typed_in: str) -> str:
    """A line break or a tab is hard to type into a flag, so \\n and \\t stand for them."""
    return typed_in.replace("\\n", "\n").replace("\\t", "\t")
