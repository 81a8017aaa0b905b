"""JSON Lines and CSV. Such a file is records: one field of each is the text, or two are a pair."""

import json
from collections.abc import Iterator
from itertools import chain, islice

from nanogpt.pairs import ARROW, written
from nanogpt.support.errors import Option, Unclear
from nanogpt.texts.pairing import BOTH, Record, named_fields, pairs_of_records, text_in
from nanogpt.texts.tables import SAMPLE, TEXT_FIELDS, read_table
from nanogpt.texts.text import MIN_CHARACTERS, PREVIEW, Text, lines_of, typed

WHOLE_FILE = "*"  # as a column: read the file as it is, and not as records
MOST_FIELDS = 20

Records = Iterator[tuple[int, Record]]  # each with the number of its row


def text_of_records(content: str, name: str, column: str | None) -> Text:
    """A file that holds no records comes back as it is."""
    try:
        records = None if column == WHOLE_FILE else _records(content, name, column)
        sample = list(islice(records or (), SAMPLE))
        if records is None or not sample:
            return Text(name, content)
        if len(sample) == 1 and column not in sample[0][1] and _is_dictionary(sample[0][1]):
            entries = ({"question": key, "answer": value} for key, value in sample[0][1].items())
            sample = list(enumerate(entries, start=1))
        fields = _choose_fields([record for _, record in sample], name, column)
        if len(fields) == 2 or (fields == ("messages",) and _is_chat(sample[0][1])):
            pairs = pairs_of_records(chain(sample, records), name, fields)
            return Text(name, written(pairs), column=BOTH.join(fields), pairs=True)
        texts = [text for _, each in chain(sample, records) if (text := text_in(each.get(fields[0]))).strip()]
    except Unclear as question:  # whatever is in doubt, the file can still be taken as it is
        options = [*question.options, Option(WHOLE_FILE, content[:PREVIEW])]
        raise Unclear("column", name, options, question.key, line=question.values.get("line")) from question
    # A blank line keeps poems or articles apart, where a record is more than a line.
    separator = "\n\n" if any("\n" in text for text in texts) else "\n"
    return Text(name, typed(separator.join(texts) + "\n"), column=fields[0])


def _records(content: str, name: str, column: str | None) -> Records | None:
    suffix = name.lower().rpartition(".")[2]
    if suffix in ("jsonl", "ndjson") or _is_json_object(next(filter(str.strip, lines_of(content)), "")):
        return _json_lines(content, name)
    if suffix == "json":
        return enumerate(_json_values(content, name, first_line=1), start=1)
    named = [column, *column.split(BOTH)] if column else []
    return read_table(content, name, named) if suffix in ("csv", "tsv") or column else None


def _choose_fields(sample: list[Record], name: str, column: str | None) -> tuple[str, ...]:
    """One that is the text or a chat, or two that are a question and its answer."""
    fields = dict.fromkeys(field for record in sample for field in record)
    values = {field: [text_in(record.get(field)) for record in sample] for field in fields}
    filled = [field for field in fields if any(values[field])]
    worded = [
        field for field in filled if sum(map(_has_words, values[field])) > sum(map(bool, values[field])) / 2
    ]
    texts = [field for field in worded if field.lower() in TEXT_FIELDS]
    # Beside enough words for a text, a column that counts the rows is no question.
    is_wordy = sum(len(value) for field in worded for value in values[field]) >= MIN_CHARACTERS
    meant = [field for field in filled if field.lower() != "id" and not (is_wordy and _counts(values[field]))]
    meant = [field for field in meant if len(set(values[field])) > 1]  # nor is one that never changes

    if column in fields:
        return (str(column),)
    if column and column.count(BOTH) == 1 and fields.keys() >= set(column.split(BOTH)):
        return tuple(column.split(BOTH))
    if column is None:
        if sample and _is_chat(sample[0]):
            return ("messages",)
        if named := named_fields(fields):
            return named
        if len(filled) == len(meant) == 2 and not texts:
            return tuple(meant)
        if len(obvious := texts or worded or filled) == 1:
            return (obvious[0],)

    options = [Option(field, typed("\n".join(values[field][:5])[:PREVIEW])) for field in worded or fields]
    if len(meant) >= 2:
        rows = (f"{values[meant[0]][row]} {ARROW} {values[meant[1]][row]}" for row in range(len(sample[:5])))
        options.append(Option(BOTH.join(meant[:2]), typed("\n".join(rows)[:PREVIEW])))
    raise Unclear("column", name, options, "which_column")


def _is_chat(record: Record) -> bool:
    messages = record.get("messages")
    return isinstance(messages, list) and any(isinstance(each, dict) and "role" in each for each in messages)


def _is_dictionary(record: Record) -> bool:
    """With so many fields that they are entries, as in {"cat": "猫", ...}."""
    return len(record) > MOST_FIELDS and not any(isinstance(value, dict) for value in record.values())


def _counts(values: list[str]) -> bool:
    numbers = [int(value) for value in values if value.strip().isdecimal() and len(value) < 12]
    return len(numbers) == len(values) and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _is_json_object(line: str) -> bool:
    try:
        return line.startswith("{") and bool(json.loads(line))
    except (ValueError, RecursionError):
        return False


def _json_lines(content: str, name: str) -> Records:
    for number, line in enumerate(lines_of(content), start=1):
        if line.strip():
            yield from ((number, record) for record in _json_values(line.strip(), name, number))


def _json_values(source: str, name: str, first_line: int) -> Iterator[Record]:
    try:
        parsed = json.loads(source, parse_float=str)  # 0.50 stays as it was written
    except (ValueError, RecursionError) as error:
        raise Unclear(
            "column", name, [], "bad_json", line=first_line + getattr(error, "lineno", 1) - 1
        ) from error
    for value in parsed if isinstance(parsed, list) else [parsed]:
        yield value if isinstance(value, dict) else {"text": value}
