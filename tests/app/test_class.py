"""The board and the hand-outs, through the real server: only the key makes a teacher."""

import csv
import io
import re
import shutil
from contextlib import suppress

import httpx
import pytest

from benchmarks.harness import Client, Refused, running_app
from demo.ui import TABS
from nanogpt.runs.folder import Run
from tests.helpers import PROSE

KEY = "a secret of sixteen or more"
SECRET = "密"
STEPS = {"length": "steps", "steps": "20"}


@pytest.fixture(scope="module")
def address(tmp_path_factory, trained):
    runs = tmp_path_factory.mktemp("class") / "runs"
    Run(shutil.copytree(trained, runs / "some-folder")).rename("tang 1")
    flags = "--classroom", "--publish", "tang 1", "--keep-days", 90
    with running_app(runs, *flags, NANOGPT_TEACHER_KEY=KEY) as (address, _):
        yield address


def student(address, name, text=None, **fields):
    client = Client(address)
    if name:
        client.act("class", "join", student=name)
    if text:
        client.act("text", "upload", client.upload("input.txt", text.encode()))
    else:
        client.act("text", "choose_text", "builtin/names")
    client.finish("train", "start", **STEPS | fields)
    return client


@pytest.fixture(scope="module")
def alice(address):
    return student(address, "Alice", PROSE.replace(".", SECRET))


@pytest.fixture
def teacher(address):
    return Client(address, key=KEY)


def picks(teacher, name):
    """What the buttons in a student's row stand for, by verb."""
    teacher.act("class")
    (row,) = (row for row in teacher.view["class-board"].split("<tr>") if f"<bdi>{name}</bdi>" in row)
    return {pick.partition(":")[0]: pick for pick in re.findall(r'data-pick="([^"]+)"', row)}


def downloaded(address, client):
    return httpx.get(f"{address}/{client.reply['download']['url']}", trust_env=False).content


def saved_rows(address, teacher):
    teacher.act("class", "save")
    return list(csv.DictReader(io.StringIO(downloaded(address, teacher).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("key", ["", "wrong", KEY[:-1], SECRET])
def test_a_student_can_neither_read_the_board_nor_act_as_the_teacher(address, alice, teacher, key):
    """They are on loopback, have joined, and know every id that the teacher's page has."""
    hers, model = picks(teacher, "Alice"), picks(teacher, "Alice")["open"].removeprefix("open:")
    teacher.act("class", "hand_out", handout="text:builtin/copy")
    (handed,) = re.findall(r'data-pick="([^"]+)"', teacher.view["class-given"])
    bob = Client(address, key=key)
    bob.act("class", "join", student="Bob")
    attempts = [("pick", hers["open"]), ("pick", hers["remove"].replace("remove", "stop")), ("remove", True)]
    attempts += [("save", None), ("hand_out", None), ("take_back", handed)]
    for action, value in attempts:
        with pytest.raises(Refused, match=r"Only the teacher|not yours"):
            bob.act("class", action, value, removing=hers["remove"].partition(":")[2])
        assert not bob.reply["download"]
    for tab in TABS:
        bob.chosen = {"text": "builtin/names", "model": model, "run": model}
        with suppress(Refused):
            bob.act(tab.name, comparing=True, compared=[model], advanced=True, base=model)
        assert not re.search(f"Alice|{SECRET}", str(bob.view)), tab.name

    assert picks(teacher, "Alice") == hers
    teacher.act("class", "take_back", handed)
    bob.act("class", "leave")


def test_the_teacher_opens_a_students_model_in_every_tab_but_cannot_change_it(alice, teacher):
    teacher.act("class", "pick", picks(teacher, "Alice")["open"])
    for tab in ("generate", "attention", "inside", "models"):
        teacher.act(tab, comparing=True)
        menu = teacher.view[f"{tab}-model"]
        assert [title for title, value in menu["choices"] if value == menu["value"]] == ["Alice: input 1"]
    teacher.act("inside", view="neurons")
    assert SECRET in teacher.text("inside-below")
    assert teacher.view["models-curves"]["data"][0]["name"] == "Alice: input 1"
    teacher.act("train")
    assert "Alice: input 1 Finished" in teacher.text("train-status")
    for tab, action in (("models", "delete"), ("models", "rename"), ("class", "hand_out")):
        with pytest.raises(Refused, match="read-only"):
            teacher.act(tab, action, True, deleting=menu["value"], handout=f"model:{menu['value']}")


def test_only_a_name_puts_a_student_on_the_board_and_leaving_takes_them_off(address, teacher):
    carol = student(address, None, PROSE.replace(".", "独"))
    assert "private, and kept for 90 days" in carol.text("masthead")
    teacher.act("class")
    assert "独" not in str(teacher.view)
    with pytest.raises(Refused, match="name"):
        carol.act("class", "join", student=" \u200b")
    carol.act("class", "join", student="Carol\u202e")
    assert "The teacher sees your runs, as Carol" in carol.text("masthead")
    opener = picks(teacher, "Carol")["open"]
    carol.act("class", "leave")
    with pytest.raises(Refused, match="not yours"):
        teacher.act("class", "pick", opener)


def test_ranks_are_only_among_fair_runs_on_one_text_and_split(address, alice, teacher):
    student(address, "=short;@x", steps="3")
    student(address, "李雷", steps="60")
    student(address, "cheat", steps="60", settings={"causal_mask": "off"})
    student(address, "other split", steps="3", settings={"split": "last"})
    rows = {row["student"]: row for row in saved_rows(address, teacher)}
    ranks = {"李雷": "1", "'=short;'@x": "2", "cheat": "", "other split": "1", "Alice": "1"}
    assert {name: rows[name]["rank"] for name in ranks} == ranks
    curves = {curve["name"]: curve["y"] for curve in teacher.view["class-curves"]["data"]}
    assert curves.keys() == {"李雷", "=short;@x", "cheat"}
    assert curves["李雷"][-1] == pytest.approx(float(rows["李雷"]["loss"]), abs=0.2)


def test_the_teacher_stops_a_run_and_the_student_is_told(address, teacher):
    dan = Client(address)
    dan.act("class", "join", student="Dan")
    dan.act("train", "start", length="60")
    next(_ for _ in dan.follow("train") if "tokens/s" in dan.text("train-status"))
    teacher.act("class", "pick", picks(teacher, "Dan")["stop"])
    dan.finish("train")
    assert "The teacher stopped this run" in dan.text("train-status")
    assert dan.view["train-resume"]["interactive"]
    teacher.act("class", "pick", picks(teacher, "Dan")["remove"])
    teacher.act("class", "remove", True)
    assert "Dan" not in teacher.text("class-board")


def test_hand_outs_are_for_everyone_and_read_only(address, teacher):
    teacher.act("text", "upload", teacher.upload("week 1.txt", PROSE.encode()))
    teacher.finish("train", "start", **STEPS)
    for handout in (f"text:{teacher.chosen['text']}", f"model:{teacher.chosen['model']}") * 2:
        teacher.act("class", "hand_out", handout=handout)
    teacher.act("models", "delete", True, deleting=teacher.chosen["model"])

    eve = Client(address)
    eve.act("class")
    text, model = re.findall(r'data-pick="([^"]+)"', eve.view["class-handed"])
    eve.act("class", "use", model)
    eve.finish("generate", "generate", text="the ")
    assert len(eve.states["generate"]["draft"]["tokens"]) == 300
    with pytest.raises(Refused, match="read-only"):
        eve.act("models", "delete", True, deleting=eve.chosen["model"])
    for action in ("remove", "set_shuffle"):
        with pytest.raises(Refused, match="not yours"):
            eve.act("text", action, True, removing=eve.chosen["text"])
    eve.finish("train", "start", **STEPS)  # a newcomer starts on the text that was handed out
    for handed in (text, model):
        teacher.act("class", "take_back", handed)
    eve.act("inside", view="neurons")
    assert "week 1.txt" in eve.text("inside-below")


def test_a_model_that_is_handed_in_shows_in_compare(address, alice, teacher, trained):
    alice.act("models", "download", comparing=True)
    content, curve = downloaded(address, alice), alice.view["models-curves"]["data"][0]["y"]
    assert b"/runs/" not in content
    files = {
        "bad.safetensors": b"x",
        "old.safetensors": Run(trained).model_file.read_bytes(),
        "x.safetensors": content,
    }
    paths = [teacher.upload(*file)["paths"][0] for file in files.items()]
    with pytest.raises(Refused, match=r"bad\.safetensors"):
        teacher.act("models", "upload", {"size": 1, "paths": paths})
    teacher.act("models", comparing=True)
    first = teacher.view["models-curves"]["data"][0]
    assert (first["name"], first["y"]) == ("Alice: input 1 (2)", curve)  # the first is hers on the board
    assert "old" in teacher.text("models-table")
    teacher.act("models", "open_run")
    teacher.act("train", "resume")
    assert "Finished: 20 steps" in teacher.text("train-status")


def test_a_model_is_published_by_the_name_on_the_page(address):
    client = Client(address)
    client.act("models")
    assert "tang 1" in client.text("models-table")
    assert "some-folder" not in str(client.view)


def test_a_new_press_of_generate_replaces_the_last(address):
    first = Client(address)
    second = Client(address, first.identity)
    for client in (first, second):
        client.act("models", "choose_model", "builtin/classic")
        client.act("generate", "generate", max_new_tokens=1000)
    stream = second.follow("generate")
    next(stream)
    list(first.follow("generate"))
    list(stream)
    lengths = [len(client.states["generate"]["draft"]["tokens"]) for client in (first, second)]
    assert lengths[0] < lengths[1] == 1000


def test_students_who_tune_one_model_are_ranked_together_in_any_language(address, teacher):
    for language in ("en", "zh"):
        client = Client(address)
        client.language = language
        client.act("class", "join", student=language)
        client.act("text", "choose_text", "builtin/copy")
        client.finish("train", "start", base="builtin/copy", **STEPS)
    contests = {row["student"]: row["contest"] for row in saved_rows(address, teacher)}
    assert contests["en"] == contests["zh"]
    assert contests["en"].endswith("builtin/copy")


def test_one_model_over_the_limit_is_refused_by_its_size_before_it_is_sent(teacher):
    with pytest.raises(Refused, match="20 MB"):
        teacher.act("models", "upload", {"size": 30_000_000, "largest": 30_000_000, "paths": []})


def test_a_second_student_with_one_name_is_told_what_the_board_calls_them(address, teacher):
    first, second = Client(address), Client(address)
    for client in (first, second, first):
        client.act("class", "join", student="Sam")
    assert "as Sam (2)" in second.text("class-terms")
    assert "(2)" not in first.text("class-terms")
    assert picks(teacher, "Sam (2)")
