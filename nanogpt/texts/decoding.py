"""From bytes to characters. Where the encoding is in doubt, we ask: a wrong guess would train on garble."""

import re

import chardet
import numpy as np

from nanogpt.support.errors import Option, Unclear, UserError
from nanogpt.texts.text import PREVIEW, normalize

DAMAGE = "\ufffd"
# How much of chardet's confidence is enough. Its wrong guesses are one-byte encodings, since those read any
# bytes at all, and it gives them up to 0.5. An East Asian one has had to fit the whole file.
SURE, SURE_IF_EAST_ASIAN = 0.5, 0.1
MULTI_BYTE = ("utf-8", "gb18030", "big5", "shift_jis", "euc-kr")

# A word of the MIME type, and the name that people know the format by.
FORMATS = {
    "word": "DOCX",
    "spreadsheetml": "XLSX",
    "presentationml": "PPTX",
    "opendocument": "OpenDocument",
    "epub": "EPUB",
}


def decode(raw: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The clean text and its encoding. A named encoding always reads, with DAMAGE for what it cannot."""
    if raw.startswith(b"{\\rtf"):
        raise UserError("not_text", name=name, kind="RTF")
    encoding = encoding or _detect(raw, name)
    try:
        content = raw.decode(encoding, errors="replace")
    except (LookupError, ValueError) as error:
        raise UserError("unknown_encoding", encoding=encoding) from error
    return normalize(content.removeprefix("\ufeff")), encoding.lower()


def _detect(raw: bytes, name: str) -> str:
    guess = chardet.detect(
        raw,
        max_bytes=len(raw) or 1,
        # Windows-1252 rather than its ISO look-alikes, which read its curly quotes as control codes.
        prefer_superset=not raw.isascii(),
        exclude_encodings=["iso8859-15"],
    )
    encoding, mime_type = guess["encoding"], str(guess["mime_type"])
    if encoding is None and mime_type == "application/octet-stream":
        raise Unclear("encoding", name, _likely_encodings(raw), "control_characters")
    if encoding is None:
        raise UserError("not_text", name=name, kind=_format_name(mime_type))
    sure = SURE_IF_EAST_ASIAN if guess["language"] in ("zh", "ja", "ko") else SURE
    if guess["confidence"] <= sure and not _only_accents(raw):
        raise Unclear("encoding", name, _likely_encodings(raw), "unsure_encoding")
    return encoding


def _only_accents(raw: bytes) -> bool:
    """chardet is never sure of a European text, so its confidence alone cannot tell one from a damaged file.

    But accented letters are single bytes among ASCII, where UTF-8 and Chinese come in twos and threes.
    """
    high = np.frombuffer(raw, dtype=np.uint8) > 127
    return bool(np.count_nonzero(high[1:] & high[:-1]) <= np.count_nonzero(high) / 5)


def _likely_encodings(raw: bytes) -> list[Option]:
    """The multi-byte encodings that lose least, and then Windows-1252, which reads anything."""
    wide = ["utf-16"] if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else []
    options = [_try(raw, encoding) for encoding in MULTI_BYTE]
    # Bytes seldom make UTF-8 by chance, so its few losses count for less than another's.
    options.sort(key=lambda option: option.damaged / 10 if option.value == "utf-8" else option.damaged + 1)
    return [*(_try(raw, encoding) for encoding in wide), *options[:3], _try(raw, "windows-1252")]


def _try(raw: bytes, encoding: str) -> Option:
    content = raw.decode(encoding, errors="replace")
    # All encodings agree on ASCII, so the preview starts where they part.
    differing = re.search(r"[^\0-\x7f]", content)
    start = max(0, differing.start() - 20) if differing else 0
    return Option(encoding, normalize(content[start : start + PREVIEW]), content.count(DAMAGE))


def _format_name(mime_type: str) -> str:
    for word, name in FORMATS.items():
        if word in mime_type:
            return name
    return re.split(r"[/.]", mime_type)[-1].removeprefix("x-").upper()
