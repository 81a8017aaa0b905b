"""Finding pairs of a question and an answer: in two fields of records, in chats, or on each line."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from nanogpt.pairs import ASK, END, Pair
from nanogpt.support.errors import UserError
from nanogpt.texts.text import lines_of, typed

Record = dict[str, Any]

# Fields with these names need no asking. Where there are several, the first of each list wins.
QUESTIONS = ("instruction", "prompt", "question", "input", "query", "q", "问题", "问", "题目", "输入")
ANSWERS = ("completion", "output", "answer", "response", "target", "a", "答案", "回答", "答", "输出")
BOTH = "+"  # joins the names of two fields, as in --column "word+meaning"
SEPARATORS = ("\t", "=>", "->", "→", "=", "|", "：", ":")  # those that are looked for unasked


def text_in(value: Any) -> str:
    if isinstance(value, str):
        return value.strip("\r\n")
    if isinstance(value, list):  # such as the lines of a poem, or the parts of a message
        return "\n".join(filter(None, map(text_in, value)))
    if isinstance(value, dict):
        return text_in(value.get("text"))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def named_fields(fields: Iterable[str]) -> tuple[str, str] | None:
    """The question's field and the answer's, if their names say so."""
    by_name = {field.lower(): field for field in fields}
    question = next((by_name[name] for name in QUESTIONS if name in by_name), None)
    answer = next((by_name[name] for name in ANSWERS if name in by_name), None)
    return (question, answer) if question and answer else None


def pairs_of_records(
    records: Iterable[tuple[int, Record]], name: str, fields: tuple[str, ...]
) -> Iterator[Pair]:
    """Records come with their numbers. One field is a chat, and two are the question and the answer."""
    for number, record in records:
        found = _turns(record.get(fields[0])) if len(fields) == 1 else [_in_fields(record, *fields)]
        for question, answer in found or [("", "")]:
            yield _checked(question, answer, "incomplete_row", name, number)


def pairs_of_lines(content: str, name: str, separator: str) -> Iterator[Pair]:
    """Each line is cut at its first separator. A first line that only names the two parts is a header."""
    for number, line in enumerate(lines_of(content), start=1):
        if line.strip():
            question, _, answer = line.partition(separator)
            if number > 1 or not _names_both(question, answer):
                yield _checked(question, answer, "incomplete_line", name, number, separator=separator)


def likely_separator(content: str) -> str:
    """One that stands inside every line, or else nothing."""

    def is_inside(separator: str, line: str) -> bool:
        before, _, after = line.partition(separator)
        is_time_of_day = separator == ":" and before[-1:].isdecimal() and re.match(r"\d\d\b", after)
        return bool(before.strip() and after.strip() and not is_time_of_day)

    if content.count("\n") < 4:
        return ""
    for separator in SEPARATORS:
        if all(is_inside(separator, line) for line in lines_of(content) if line.strip()):
            return separator
    return ""


def is_free_text(pairs: list[Pair]) -> bool:
    """Whether a good answer need not be the given one: questions have several, or they are sentences."""
    sample = pairs[:: len(pairs) // 2000 + 1]
    answers: dict[str, set[str]] = {question: set() for question, _ in sample}
    for question, answer in pairs:
        if question in answers:
            answers[question].add(answer)
    several = sum(len(answers[question]) > 1 for question, _ in sample)

    # A sentence has words that its question lacks, from an open vocabulary. A Chinese character is a word.
    new_words = [_words(answer) - _words(question) for question, answer in sample]
    sentences = sum(len(words) >= 5 for words in new_words) if len(set().union(*new_words)) > 60 else 0
    return max(several, sentences) > len(sample) / 2


def _names_both(question: str, answer: str) -> bool:
    return named_fields([question.strip(), answer.strip()]) is not None


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+", text.lower()))


def _in_fields(record: Record, question: str, answer: str) -> Pair:
    asked = text_in(record.get(question)).strip()
    if question.lower() == "instruction":  # which may come with an input to work on
        asked += "\n" + text_in(record.get("input") or record.get("Input")).strip()
    return asked, text_in(record.get(answer))


def _turns(messages: Any) -> list[Pair]:
    """Each reply of the assistant's, with the user's message just before it."""
    turns = [turn for turn in messages if isinstance(turn, dict)] if isinstance(messages, list) else []
    return [
        (text_in(turn.get("content")), text_in(reply.get("content")))
        for turn, reply in pairwise(turns)
        if (turn.get("role"), reply.get("role")) == ("user", "assistant")
    ]


def _checked(question: str, answer: str, key: str, name: str, number: int, **values: object) -> Pair:
    question, answer = _clean(question), _clean(answer)
    if not (question and answer):
        raise UserError(key, name=name, number=number, **values)
    return question, answer


def _clean(text: str) -> str:
    if not text.isprintable() or not text.isascii():  # most cells are plain, and cleaning is slow
        text = typed(text).replace(ASK, "").replace(END, "")
    return text.strip()
