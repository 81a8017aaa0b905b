"""Questions and answers, from a file to a batch."""

import csv
import json
from itertools import pairwise

import numpy as np
import pytest
import torch

import nanogpt
from nanogpt.data import get_batch
from nanogpt.pairs import ASK, END, pairs_in, written
from nanogpt.support import builtin
from nanogpt.texts.pairing import likely_separator, pairs_of_lines
from nanogpt.texts.reading import open_text
from nanogpt.texts.requests import obeys
from nanogpt.texts.tasks import MAKERS, task
from nanogpt.texts.text import Text
from tests.helpers import ROOT, json_lines, refused, table

SUMS = [(f"{a}+{b}", str(a + b)) for a in range(12) for b in range(12)]
AWKWARD = [('say "a, b"; twice', "a, b\na, b"), ("春眠不觉晓", "处处闻啼鸟"), ("0.50", "½"), *SUMS[:9]]


def chat(question, answer):
    turns = [("system", "Be brief."), ("user", question), ("assistant", answer)]
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


WAYS = {
    "bare.csv": table,
    "header.csv": lambda pairs: table([("Question", "Answer"), *pairs]),
    "swapped.csv": lambda pairs: table([("答案", "问题"), *(pair[::-1] for pair in pairs)]),
    "own-header.csv": lambda pairs: table([("Sum", "Result"), *pairs]),
    "semicolons.csv": lambda pairs: "sep=;\r\n" + table(pairs, delimiter=";"),
    "quoted.csv": lambda pairs: table(pairs, quoting=csv.QUOTE_ALL),
    "gaps.csv": lambda pairs: table(
        [*((*pair, "") for pair in pairs[:3]), ("", "", ""), (), *((*pair, "") for pair in pairs[3:])]
    ),
    "numbered.csv": lambda pairs: table([("id", "q", "a"), *((n, *pair) for n, pair in enumerate(pairs))]),
    "tabs.tsv": lambda pairs: table([("input", "output"), *pairs], delimiter="\t"),
    "completions.jsonl": lambda pairs: json_lines({"prompt": q, "completion": f" {a}\n"} for q, a in pairs),
    "alpaca.json": lambda pairs: json.dumps(
        [{"instruction": q, "input": "", "output": a} for q, a in pairs], indent=1
    ),
    "chats.jsonl": lambda pairs: json_lines(chat(*pair) for pair in pairs),
}


def saved(tmp_path, name, content, encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize("pairs", [SUMS, AWKWARD], ids=["sums", "awkward"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", WAYS)
def test_the_same_pairs_come_out_however_they_were_saved(tmp_path, name, encoding, pairs):
    assert pairs_in(open_text(saved(tmp_path, name, WAYS[name](pairs), encoding)).content) == pairs


def test_lines_in_any_order_give_the_same_tokens_as_a_table(tmp_path):
    lines = saved(tmp_path, "sums.txt", "".join(f"{q} = {a}\r\n" for q, a in reversed(SUMS)) + "\r\n")
    assert nanogpt.prepare(lines, tmp_path / "plain").info.likely_separator == "="
    first = nanogpt.prepare(lines, tmp_path / "first", separator="=")
    second = nanogpt.prepare(saved(tmp_path, "sums.csv", table(SUMS)), tmp_path / "second")
    np.testing.assert_array_equal(first.train, second.train)
    assert first.info.fingerprint == second.info.fingerprint == second.text().fingerprint()


def test_an_instruction_keeps_its_input_and_a_chat_all_of_its_turns(tmp_path):
    record = {"instruction": "Add", "input": "1+2", "output": 3}
    assert pairs_in(open_text(saved(tmp_path, "a.jsonl", json_lines([record]))).content) == [
        ("Add\n1+2", "3")
    ]
    record = {"messages": chat("a", "b")["messages"] + chat([{"type": "text", "text": "c"}], "d")["messages"]}
    assert pairs_in(open_text(saved(tmp_path, "b.jsonl", json_lines([record]))).content) == [
        ("a", "b"),
        ("c", "d"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "key"),
    [
        ("a.csv", 'q,a\n"two\nlines",1\n\n2+2,\n3+3,6\n', "incomplete_row"),
        ("a.csv", "q,a\n1+1,2\n2+2,4\n3+3,6,7\n4+4,8\n", "bad_row"),
        (
            "a.jsonl",
            json_lines([{"prompt": "a", "completion": "b"}] * 3 + [{"prompt": "c"}]),
            "incomplete_row",
        ),
        ("a.jsonl", json_lines([chat("a", "b")] * 3 + [{"messages": []}]), "incomplete_row"),
        ("a.txt", "1+1=2\n\n2+2=4\n3+3\n", "incomplete_line"),
    ],
)
def test_a_bad_row_is_named_by_its_number(tmp_path, name, content, key):
    with refused(key) as caught:
        open_text(saved(tmp_path, name, content), separator="=" if name == "a.txt" else None)
    assert " 4 of " in str(caught.value)


def test_columns_can_be_named_and_kinds_are_not_mixed(tmp_path, prose):
    path = saved(tmp_path, "a.csv", table([("left", "right"), *SUMS]))
    assert pairs_in(open_text(path, column="right+left").content)[1] == ("1", "0+1")
    assert open_text(path, column="left").content.startswith("0+0\n0+1\n")
    with refused("pairs_and_text"):
        open_text([prose, path])
    with refused("too_few_pairs"):
        nanogpt.prepare(saved(tmp_path, "b.csv", table(SUMS[:4] * 50)), tmp_path / "data")


def test_no_validation_question_is_trained_on(tmp_path):
    pairs = SUMS * 2 + [(question, "many") for question, _ in SUMS[::5]]
    dataset = nanogpt.prepare(Text("sums", written(pairs), pairs=True), tmp_path / "data")
    train, val = (pairs_in(dataset.tokenizer.decode(part)) for part in (dataset.train, dataset.val))
    assert sorted(train + val) == sorted(pairs)
    assert (len(dict(val)), dict(train).keys() & dict(val).keys()) == (14, set())


@pytest.mark.parametrize("tokenizer", ["char", "bpe"])
def test_an_example_starts_its_window_and_only_its_answer_counts(tmp_path, tokenizer):
    pairs = [(f"{q}?", f"{a}.") for q, a in SUMS]
    dataset = nanogpt.prepare(
        Text("sums", written(pairs), pairs=True), tmp_path / "data", tokenizer=tokenizer
    )
    examples, decode = dataset.examples(dataset.train), dataset.tokenizer.decode
    x, y = get_batch(examples, 32, len(examples), 0, 0, torch.device("cpu"))
    found = [
        (decode(row).partition(ASK)[0], decode(targets[targets >= 0]))
        for row, targets in zip(x, y, strict=True)
    ]
    assert sorted(found) == sorted((q, a + END) for q, a in pairs_in(decode(dataset.train)))
    counted = y[:, :-1] >= 0
    assert torch.equal(y[:, :-1][counted], x[:, 1:][counted])

    _, cut = get_batch(examples, 2, 8, 0, 0, torch.device("cpu"))
    assert all(decode(row[row >= 0]).endswith(f".{END}") for row in cut)


def test_sentences_are_free_text_and_results_are_not(tmp_path):
    def is_free(name, text):
        return nanogpt.prepare(text, tmp_path / name).info.pairs.free_text

    for name in ("shakespeare", "tang"):
        lines = [
            line
            for line in open_text(name).content[:40_000].split("\n")
            if len(line) > (30 if line.isascii() else 9)
        ]
        assert is_free(name, Text(name, written(pairwise(lines)), pairs=True))
    assert [name for name in builtin.TASKS if is_free(name, name)] == ["name-requests", "couplet-requests"]
    words = (ROOT / "assets/texts/names.txt").read_text().split()
    rows = [words[at : at + 6] for at in range(0, 3000, 6)]
    assert not is_free(
        "sorted", Text("a", written((" ".join(row), " ".join(sorted(row))) for row in rows), pairs=True)
    )


def test_the_built_in_answers_are_right():
    assert tuple(MAKERS) == builtin.TASKS
    checks = {
        "addition": lambda q, a: int(a) == sum(map(int, q.split("+"))),
        "addition-reversed": lambda q, a: int(a[::-1]) == sum(map(int, q.split("+"))),
        "addition-worked": lambda q, a: (
            int(a.partition(":")[2]) % 10 == int(a[1]) == sum(map(int, q.split("+"))) % 10
        ),
        "clock": lambda q, a: int(a) == sum(map(int, q.split("+"))) % 53,
        "name-requests": lambda q, a: obeys(q, a) and not obeys(q, a + "x") and not obeys(q, a.lower()),
        "couplet-requests": lambda q, a: (
            obeys(q, a) and not obeys(q, a[:-2] + "。") and not obeys(q, a[::-1])
        ),
    }
    for name, check in checks.items():
        assert all(check(*pair) for pair in pairs_in(task(name).content)), name


@pytest.mark.parametrize("top", [[], [("English", "中文")], [("My words", ""), ("单词", "释义")]], ids=str)
def test_a_word_list_loses_its_header_and_no_word(tmp_path, top):
    words = [("back", "背"), ("cat", "猫"), ("dog", "狗")]
    assert pairs_in(open_text(saved(tmp_path, "a.csv", table([*top, *words]))).content) == words


def test_no_pair_is_taken_for_a_header_or_for_a_row_number(tmp_path):
    phrases = [("Hello", "你好"), ("How are you?", "你好吗？"), ("Thank you.", "谢谢。")]
    months = [("1", "Jan"), ("2", "Feb"), ("3", "Mar")]
    for pairs in (phrases, months):
        assert pairs_in(open_text(saved(tmp_path, "a.csv", table(pairs))).content) == pairs
    words = [("text", "课文"), ("cat", "猫")]
    assert pairs_in(open_text(saved(tmp_path, "a.csv", table(words)), column="1+2").content) == words


def test_a_header_above_lines_is_no_pair():
    lines = "Question\tAnswer\nquestion\tanswer\n"
    assert list(pairs_of_lines(lines, "excel.txt", "\t")) == [("question", "answer")]


def test_a_chat_log_is_not_offered_as_pairs_cut_at_the_time_of_day():
    assert likely_separator("[01/03/2024, 00:01:11] Me: hello\n" * 9) == ""
    assert likely_separator("room 1: kitchen\n" * 9) == ":"


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_dictionary_is_pairs(tmp_path, indent):
    entries = {f"word {number}": f"词 {number}" for number in range(30)}
    (tmp_path / "words.json").write_text(json.dumps(entries, indent=indent))
    assert pairs_in(open_text(tmp_path / "words.json").content) == list(entries.items())
