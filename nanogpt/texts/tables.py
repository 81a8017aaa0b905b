"""CSV and TSV as spreadsheets save them: any delimiter, with or without a header, and perhaps a title."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from nanogpt.support.errors import Unclear
from nanogpt.texts.pairing import BOTH, Record, named_fields
from nanogpt.texts.text import lines_of

TEXT_FIELDS = ("text", "content", "文本", "正文", "内容")  # a field with such a name is the text
HEADINGS = (*TEXT_FIELDS, "id", "name", "names", "word", "title", "姓名", "名字", "名称", "标题")
# Any one of these could begin a list of words, but a whole row of them is a header.
WORD_LISTS = {
    "english",
    "chinese",
    "french",
    "german",
    "spanish",
    "meaning",
    "translation",
    "front",
    "back",
    "source",
    "target",
}
WORD_LISTS |= {
    "英文",
    "英语",
    "中文",
    "汉语",
    "单词",
    "词语",
    "释义",
    "意思",
    "翻译",
    "拼音",
    "汉字",
    "上句",
    "下句",
    "上联",
    "下联",
}
FIRST_TWO = f"1{BOTH}2"
SAMPLE = 1000  # records, by which the fields are judged

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole chapter


def read_table(content: str, name: str, named: list[str]) -> Iterator[tuple[int, Record]]:
    """Each row with its number. A first row that has one of the `named` columns is a header."""
    content = re.sub(r"\Asep=.\n", "", content)  # Excel's hint, which it does not show as a row
    delimiter, width = _layout(content, name)
    rows = _rows(content, name, delimiter)
    sample = list(islice(rows, SAMPLE))
    while len(sample) > 1 and _filled(sample[0][1]) == 1 < _filled(sample[-1][1]) and _is_title(sample):
        del sample[0]
    fields = [str(place + 1) for place in range(width)]
    is_named = bool(sample and set(named) & set(sample[0][1]) - set(fields))
    by_number = named[:1] == [FIRST_TWO]  # which says that there is no header
    if is_named or (sample and not by_number and _is_header([row for _, row in sample])):
        for place, cell in enumerate(sample.pop(0)[1][:width]):
            if cell.strip() and cell.strip() not in fields:
                fields[place] = cell.strip()
    for line, row in chain(sample, rows):
        if any(row[width:]):  # taking the first part alone would lose the rest unseen
            raise Unclear("column", name, [], "bad_row", line=line)
        yield line, dict(zip(fields, row, strict=False))


def _rows(content: str, name: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its number in a spreadsheet, where a cell may hold several lines."""
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and not _is_quoted(content) else csv.QUOTE_MINIMAL
    reader = csv.reader(
        lines_of(content), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line += 1
    except csv.Error as error:
        raise Unclear("column", name, [], "bad_row", line=line) from error


def _is_quoted(content: str) -> bool:
    """A spreadsheet quotes the cells of a TSV as it does a CSV's. Most programs write them as they are."""
    try:
        return all(True for _ in csv.reader(lines_of(content), delimiter="\t", strict=True))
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
    labels = {cell.strip().lower() for cell in first} - {""}
    if labels & set(HEADINGS) or named_fields(labels) or (len(labels) > 1 and labels <= WORD_LISTS):
        return True

    def is_data(cell: str) -> bool:
        # Above sentences, two labels may well be the first pair of a phrase list. Above numbers they are not.
        return not any(map(str.isalpha, cell)) if _filled(first) == 2 else not is_label(cell)

    columns = ([row[place] for row in rest if place < len(row) and row[place]] for place in range(len(first)))
    return any(sum(map(is_data, column)) > len(rest) / 2 for column in columns)
