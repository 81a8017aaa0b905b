"""From a file, however it was saved, to clean text."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import chardet

from nanogpt import builtin
from nanogpt.errors import UserError

MAX_TEXT_BYTES = 1_000_000_000
CHUNK = 1 << 20  # characters handled at a time, so that a large text is never copied whole


@dataclass(frozen=True)
class Text:
    name: str
    content: str
    encoding: str = "utf-8"

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for chunk in chunks(self.content):
            digest.update(chunk.encode())
        return digest.hexdigest()


def chunks(text: str, start: int = 0, stop: int | None = None) -> Iterator[str]:
    stop = len(text) if stop is None else stop
    for position in range(start, stop, CHUNK):
        yield text[position : min(position + CHUNK, stop)]


def normalize(text: str) -> str:
    """Line ends become LF and accents are composed (NFC). All other spacing is content."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def typed(text: str) -> str:
    """Clean a prompt or a pasted text, which may hold half of an emoji's surrogate pair."""
    return normalize(re.sub("[\ud800-\udfff]", "\ufffd", text))


def find_text(source: str | Path | None) -> Path:
    if source is None:
        source = "input.txt" if Path("input.txt").is_file() else "shakespeare"
    if source in builtin.TEXTS and not Path(source).is_file():
        return builtin.asset("texts", f"{source}.txt")
    if not Path(source).exists():
        raise UserError("no_such_text", name=str(source), builtin=", ".join(builtin.TEXTS))
    return Path(source)


def read_text(paths: Sequence[Path], encoding: str | None = None, limit: int = MAX_TEXT_BYTES) -> Text:
    """Read files as one text, each starting on a new line."""
    size = sum(path.stat().st_size for path in paths)
    if size > limit:
        raise UserError("text_too_large", size=size / 1e6, limit=limit / 1e6)
    contents, encodings = zip(*(_decode(path, encoding) for path in paths), strict=True)
    leading = [content if content.endswith("\n") else content + "\n" for content in contents[:-1]]
    first = paths[0].stem if paths[0].parent == builtin.asset("texts") else paths[0].name
    name = first if len(paths) == 1 else f"{first} +{len(paths) - 1}"
    return Text(typed(name), "".join([*leading, contents[-1]]), ", ".join(dict.fromkeys(encodings)))


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    raw = path.read_bytes()
    if encoding is None:
        guess = chardet.detect(raw, max_bytes=len(raw) or 1)
        if guess["encoding"] is None:
            raise UserError("not_text", name=path.name, kind=guess["mime_type"])
        encoding = guess["encoding"]
    try:
        content = raw.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise UserError("unknown_encoding", encoding=encoding) from error
    except UnicodeError as error:
        raise UserError("wrong_encoding", name=path.name, encoding=encoding) from error
    del raw
    if not content or content.isspace():
        raise UserError("empty_text", name=path.name)
    return normalize(content), encoding.lower()
