"""From the files that a user names to one text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nanogpt.pairs import written
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.decoding import DAMAGE, decode
from nanogpt.texts.pairing import pairs_of_lines
from nanogpt.texts.records import WHOLE_FILE, text_of_records
from nanogpt.texts.tasks import task
from nanogpt.texts.text import MIN_CHARACTERS, Text, typed, unescaped

MAX_TEXT_BYTES = 1_000_000_000

TextSource = str | Path | Sequence[str | Path] | Text | None


def open_text(
    source: TextSource, encoding: str | None = None, column: str | None = None, separator: str | None = None
) -> Text:
    """The text of files, folders of them, a built-in name or a prepared folder."""
    found = find_texts(source)
    size = sum(each.stat().st_size for each in found if isinstance(each, Path))
    if size > MAX_TEXT_BYTES:
        raise UserError("text_too_large", size=size / 1e6, limit=MAX_TEXT_BYTES / 1e6)

    def opened(each: Path | Text) -> Text:
        if isinstance(each, Text):
            return each
        if each.is_dir():
            return Dataset(each).text()
        return read_file(each, encoding, column or (WHOLE_FILE if separator else None))

    return joined([as_pairs(text, separator) if separator else text for text in map(opened, found)])


def prepared_text(source: TextSource) -> Dataset | None:
    """The dataset, if that is all that the source names."""
    first, *others = find_texts(source)
    return Dataset(first) if not others and isinstance(first, Path) and first.is_dir() else None


def find_texts(source: TextSource) -> list[Path | Text]:
    """Files, prepared folders, and texts that need no reading. Any other folder stands for its .txt files."""
    if isinstance(source, Text):
        return [source]
    if isinstance(source, str) and _is_content(source):
        return [Text("text", typed(source))]
    if source is None:
        source = "input.txt" if Path("input.txt").is_file() else "shakespeare"
    found: list[Path | Text] = []
    for name in [source] if isinstance(source, str | Path) else source or [""]:
        path = Path(name)
        if name in builtin.TEXTS and not path.is_file():
            found.append(builtin.asset("texts", f"{name}.txt"))
        elif name in builtin.TASKS and not path.exists():
            found.append(task(str(name)))
        elif name == "" or not path.exists():
            raise UserError("no_such_text", name=str(name), builtin=", ".join(builtin.TEXTS + builtin.TASKS))
        elif path.is_dir() and not (path / "train.bin").is_file():
            found += _texts_in(path)
        else:
            found.append(path)
    return found


def read_file(path: Path, encoding: str | None = None, column: str | None = None) -> Text:
    name = path.stem if path.parent == builtin.asset("texts") else typed(path.name)
    content, encoding = decode(path.read_bytes(), name, encoding)
    text = text_of_records(content, name, column) if content and not content.isspace() else Text(name, "")
    if not text.content or text.content.isspace():
        raise UserError("empty_text", name=name)
    return replace(text, encoding=encoding, damaged=text.content.count(DAMAGE))


def as_pairs(text: Text, separator: str) -> Text:
    """Each line as a question and its answer."""
    if text.pairs:
        return text
    separator = unescaped(typed(separator))
    content = written(pairs_of_lines(text.content, text.name, separator))
    return replace(text, content=content, pairs=True, separator=separator.strip() or separator)


def joined(texts: Sequence[Text]) -> Text:
    """Several texts as one, each starting on a new line."""
    first, last = texts[0], texts[-1]
    if len(texts) == 1:
        return first
    if other := next((text for text in texts if text.pairs != first.pairs), None):
        pairs, plain = (first, other) if first.pairs else (other, first)
        raise UserError("pairs_and_text", pairs=pairs.name, text=plain.name)
    leading = [text.content if text.pairs else text.content.removesuffix("\n") + "\n" for text in texts[:-1]]
    return Text(
        name=f"{first.name} +{len(texts) - 1}",
        content="".join([*leading, last.content]),
        encoding=", ".join(dict.fromkeys(text.encoding for text in texts)),
        damaged=sum(text.damaged for text in texts),
        column=", ".join(dict.fromkeys(text.column for text in texts if text.column)),
        pairs=first.pairs,
        separator=first.separator,
    )


def _is_content(source: str) -> bool:
    """A string that is the text itself. It is long enough for one, and is no likely path."""
    is_long = len(source) > 1000 or (len(source) >= MIN_CHARACTERS and not re.search(r"[/\\]", source))
    return "\n" in source or is_long


def _texts_in(folder: Path) -> list[Path]:
    def reading_order(path: Path) -> str:  # chapter 2 before chapter 10
        return re.sub(r"\d+", lambda number: number[0].zfill(12), path.as_posix().lower())

    found = [
        path
        for path in folder.rglob("*.[tT][xX][tT]")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise UserError("no_texts_in", path=str(folder))
    return sorted(found, key=reading_order)
