import json

import pytest

from nanogpt.texts.reading import open_text
from tests.helpers import json_lines, refused, table

LINES = [
    "清晨的火车开进山谷，窗外有雾。",
    'She said, "it is a mile"; it was not.',
    "We ate, and a dog ran by.",
] * 4
TEXT = "\n".join(LINES) + "\n"


def read(tmp_path, name, content, encoding="utf-8", **options):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return open_text(tmp_path / name, **options)


NUMBERED = [[number, line] for number, line in enumerate(LINES)]
SAVED = {
    "escaped.jsonl": json_lines({"text": line} for line in LINES),
    "renamed.txt": json_lines({"id": 1, "body": line} for line in LINES),
    "titled.jsonl": json_lines({"title": "A day", "text": line} for line in LINES) + "\n",
    "array.json": json.dumps([{"content": line} for line in LINES], indent=1),
    "header.csv": table([["number", "sentence"], *NUMBERED]),
    "bare.csv": table(NUMBERED),
    "semicolons.CSV": table([["number", "sentence"], *NUMBERED], delimiter=";"),
    "title.csv": table([["My sentences", ""], [], ["number", "sentence"], *NUMBERED, ["", ""]]),
    "one-column.csv": table([["text"], *([line] for line in LINES)]),
    "quoted.tsv": table(NUMBERED, delimiter="\t"),
    "plain.tsv": "".join(f"{number}\t{line}\n" for number, line in NUMBERED),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", SAVED)
def test_records_give_the_same_text_however_they_were_saved(tmp_path, name, encoding):
    assert read(tmp_path, name, SAVED[name], encoding).content == TEXT


def test_where_two_fields_have_words_the_user_picks(tmp_path):
    content = table([["id", "author", "saying"], *([number, "Someone", line] for number, line in NUMBERED)])
    for column in (None, "no such"):
        with refused("which_column") as caught:
            read(tmp_path, "a.csv", content, column=column)
        assert "--column: author, saying, *" in str(caught.value)
    text = read(tmp_path, "a.csv", content, column="saying")
    assert (text.content, text.column) == (TEXT, "saying")
    assert read(tmp_path, "a.csv", content, column="*").content == content.replace("\r", "")


def test_a_list_without_a_header_keeps_its_first_row(tmp_path):
    assert read(tmp_path, "a.csv", "Ann\nBo\nCy\n").content == "Ann\nBo\nCy\n"
    assert read(tmp_path, "a.csv", "name\nBo\nCy\n").content == "Bo\nCy\n"


def test_records_of_several_lines_are_kept_apart(tmp_path):
    poems = [{"text": ["one", "two"]}, {"text": "three\r\nfour\ud83d"}, {"text": None}]
    assert read(tmp_path, "a.jsonl", json_lines(poems)).content == "one\ntwo\n\nthree\nfour\ufffd\n"


@pytest.mark.parametrize(
    ("name", "last_line", "key"),
    [
        ("escaped.jsonl", '{"text": "cut o', "bad_json"),
        ("bare.csv", "12,a comma, unquoted", "bad_row"),
        ("bare.csv", '12,"never closed', "bad_row"),
    ],
)
def test_a_bad_line_is_named(tmp_path, name, last_line, key):
    with refused(key) as caught:
        read(tmp_path, name, SAVED[name] + last_line)
    assert " 13 of " in str(caught.value)
