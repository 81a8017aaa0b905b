"""JSON Lines and CSV. Such a file is records, and one field of each is the text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from nanogpt.support.errors import Option, Unclear
from nanogpt.texts.text import PREVIEW, typed

WHOLE_FILE = "*"  # as a column: read the file as it is, and not as records
TEXT_FIELDS = ("text", "content", "文本", "正文", "内容")  # a field with such a name is the text
HEADINGS = (*TEXT_FIELDS, "id", "name", "names", "word", "title", "姓名", "名字", "名称", "标题")
SAMPLE = 1000  # records, by which the fields are judged

Record = dict[str, Any]

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole chapter


def text_of_records(content: str, name: str, column: str | None) -> tuple[str, str]:
    """The text and the field that it came from. A file that holds no records comes back as it is."""
    try:
        records = None if column == WHOLE_FILE else _records(content, name, column)
        if records is None:
            return content, ""
        sample = list(islice(records, SAMPLE))
        column = _choose_field(sample, name, column)
        texts = [text for record in chain(sample, records) if (text := _text_in(record.get(column))).strip()]
    except Unclear as question:  # whatever is in doubt, the file can still be taken as it is
        options = [*question.options, Option(WHOLE_FILE, content[:PREVIEW])]
        raise Unclear("column", name, options, question.key, line=question.values.get("line")) from question
    # A blank line keeps poems or articles apart, where a record is more than a line.
    separator = "\n\n" if any("\n" in text for text in texts) else "\n"
    return typed(separator.join(texts) + "\n"), column


def _records(content: str, name: str, column: str | None) -> Iterator[Record] | None:
    suffix = name.lower().rpartition(".")[2]
    if suffix in ("jsonl", "ndjson") or _is_json_object(next(filter(str.strip, _lines(content)), "")):
        return _json_lines(content, name)
    if suffix == "json":
        return _json_values(content, name, first_line=1)
    return _table(content, name, column) if suffix in ("csv", "tsv") or column else None


def _choose_field(sample: list[Record], name: str, column: str | None) -> str:
    fields = dict.fromkeys(field for record in sample for field in record)
    if column in fields:
        return column
    values = {field: [_text_in(record.get(field)) for record in sample] for field in fields}
    worded = [
        field for field in fields if sum(map(_has_words, values[field])) > sum(map(bool, values[field])) / 2
    ]
    obvious = [field for field in worded if field.lower() in TEXT_FIELDS] or worded
    if len(obvious) == 1 and column is None:
        return obvious[0]
    options = [Option(field, typed("\n".join(values[field][:5])[:PREVIEW])) for field in worded or fields]
    raise Unclear("column", name, options, "which_column")


def _text_in(value: Any) -> str:
    if isinstance(value, list):  # such as the lines of a poem
        return "\n".join(filter(None, map(_text_in, value)))
    return "" if value is None or isinstance(value, dict | bool) else str(value).strip("\r\n")


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _lines(content: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", content))


def _is_json_object(line: str) -> bool:
    try:
        return line.startswith("{") and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False


def _json_lines(content: str, name: str) -> Iterator[Record]:
    for number, line in enumerate(_lines(content), start=1):
        if line.strip():
            yield from _json_values(line.strip(), name, number)


def _json_values(source: str, name: str, first_line: int) -> Iterator[Record]:
    try:
        parsed = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise Unclear(
            "column", name, [], "bad_json", line=first_line + getattr(error, "lineno", 1) - 1
        ) from error
    for value in parsed if isinstance(parsed, list) else [parsed]:
        yield value if isinstance(value, dict) else {"text": value}


def _table(content: str, name: str, column: str | None) -> Iterator[Record]:
    delimiter, width = _layout(content, name)
    rows = _rows(content, name, delimiter)
    sample = list(islice(rows, SAMPLE))
    while len(sample) > 1 and _filled(sample[0][1]) == 1 < _filled(sample[-1][1]) and _is_title(sample):
        del sample[0]
    fields = [str(place + 1) for place in range(width)]
    if sample and (_is_header([row for _, row in sample]) or column in set(sample[0][1]) - set(fields)):
        for place, cell in enumerate(sample.pop(0)[1][:width]):
            if cell.strip() and cell.strip() not in fields:
                fields[place] = cell.strip()
    for line, row in chain(sample, rows):
        if any(row[width:]):  # taking the first part alone would lose the rest unseen
            raise Unclear("column", name, [], "bad_row", line=line)
        yield dict(zip(fields, row, strict=False))


def _rows(content: str, name: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the number of its first line."""
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and not _is_quoted(content) else csv.QUOTE_MINIMAL
    reader = csv.reader(
        _lines(content), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            if _filled(row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unclear("column", name, [], "bad_row", line=line) from error


def _is_quoted(content: str) -> bool:
    """A spreadsheet quotes the cells of a TSV as it does a CSV's. Most programs write them as they are."""
    try:
        return all(True for _ in csv.reader(_lines(content), delimiter="\t", strict=True))
    except csv.Error:
        return False


def _layout(content: str, name: str) -> tuple[str, int]:
    """The delimiter that cuts the most rows into one number of cells, and that number."""
    best, most = ("\t", 1), 0  # one column has nothing to cut
    for delimiter in "\t;,":
        widths = Counter(len(row) for _, row in islice(_rows(content, name, delimiter, strict=False), SAMPLE))
        uncut = widths.pop(1, 0)
        for width, count in widths.items():
            if count > most and widths.total() >= uncut:
                best, most = (delimiter, width), count
    return best


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_title(sample: list[tuple[int, list[str]]]) -> bool:
    """A lone cell at the top is a title if a header comes soon after it."""
    rows = [row for _, row in sample]
    first_wide = next(place for place, row in enumerate(rows) if _filled(row) > 1)
    return first_wide <= 5 and _is_header(rows[first_wide:])


def _is_header(rows: list[list[str]]) -> bool:
    """A row of labels, above numbers or sentences, or with a label that tables often have."""

    def is_label(cell: str) -> bool:
        return re.fullmatch(r"\s*([^\W\d][\w ()./-]{0,29}(?<!\.))?\s*", cell) is not None

    first, *rest = rows
    if not all(map(is_label, first)):
        return False
    unlike = [
        sum(not is_label(row[place]) for row in rest if place < len(row)) for place in range(len(first))
    ]
    return any(cell.strip().lower() in HEADINGS for cell in first) or max(unlike) > len(rest) / 2
