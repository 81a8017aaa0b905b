"""A clean text, and what cleaning does."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

from nanogpt.tokenizer import chunks

PREVIEW = 200  # characters shown of each way to read a file


@dataclass(frozen=True)
class Text:
    """What was read, and how."""

    name: str
    content: str
    encoding: str = "utf-8"
    damaged: int = 0  # characters that could not be decoded; each stands as U+FFFD
    column: str = ""  # the field that was taken from each record, if the file held records

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for chunk in chunks(self.content):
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
