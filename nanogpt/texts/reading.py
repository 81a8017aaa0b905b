"""From the files that a user names to one text."""

import re
from collections.abc import Sequence
from pathlib import Path

from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import Dataset
from nanogpt.texts.decoding import DAMAGE, decode
from nanogpt.texts.records import text_of_records
from nanogpt.texts.text import Text, typed

MAX_TEXT_BYTES = 1_000_000_000

TextSource = str | Path | Sequence[str | Path] | Text | None


def open_text(source: TextSource, encoding: str | None = None, column: str | None = None) -> Text:
    """The text of files, folders of them, a built-in name or a prepared folder."""
    if isinstance(source, Text):
        return source
    paths = find_texts(source)
    size = sum(path.stat().st_size for path in paths)
    if size > MAX_TEXT_BYTES:
        raise UserError("text_too_large", size=size / 1e6, limit=MAX_TEXT_BYTES / 1e6)
    return joined([Dataset(p).text() if p.is_dir() else read_file(p, encoding, column) for p in paths])


def prepared_text(source: TextSource) -> Dataset | None:
    """The dataset, if that is all that the source names."""
    paths = [] if isinstance(source, Text) else find_texts(source)
    return Dataset(paths[0]) if len(paths) == 1 and paths[0].is_dir() else None


def find_texts(source: str | Path | Sequence[str | Path] | None) -> list[Path]:
    """Files and prepared folders. Any other folder stands for the .txt files in it."""
    if source is None:
        source = "input.txt" if Path("input.txt").is_file() else "shakespeare"
    paths = []
    for name in [source] if isinstance(source, str | Path) else source or [""]:
        path = Path(name)
        if name in builtin.TEXTS and not path.is_file():
            paths.append(builtin.asset("texts", f"{name}.txt"))
        elif name == "" or not path.exists():
            raise UserError("no_such_text", name=str(name), builtin=", ".join(builtin.TEXTS))
        elif path.is_dir() and not (path / "train.bin").is_file():
            paths += _texts_in(path)
        else:
            paths.append(path)
    return paths


def read_file(path: Path, encoding: str | None = None, column: str | None = None) -> Text:
    name = path.stem if path.parent == builtin.asset("texts") else typed(path.name)
    content, encoding = decode(path.read_bytes(), name, encoding)
    if content and not content.isspace():
        content, column = text_of_records(content, name, column)
    if not content or content.isspace():
        raise UserError("empty_text", name=name)
    return Text(name, content, encoding, content.count(DAMAGE), column or "")


def joined(texts: Sequence[Text]) -> Text:
    """Several texts as one, each starting on a new line."""
    if len(texts) == 1:
        return texts[0]
    leading = [text.content.removesuffix("\n") + "\n" for text in texts[:-1]]
    return Text(
        name=f"{texts[0].name} +{len(texts) - 1}",
        content="".join([*leading, texts[-1].content]),
        encoding=", ".join(dict.fromkeys(text.encoding for text in texts)),
        damaged=sum(text.damaged for text in texts),
        column=", ".join(dict.fromkeys(text.column for text in texts if text.column)),
    )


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
