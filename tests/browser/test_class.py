"""A teacher and a student, each in a browser of their own."""

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_page, open_tab
from benchmarks.harness import running_app
from tests.browser.actions import choose, plotted, press, refusal, type_in
from tests.helpers import wait_until

NAME = "<i>李雷</i> %{x}"


@pytest.fixture
def links(tmp_path):
    with running_app(tmp_path / "runs", "--classroom") as (address, _):
        yield address, (tmp_path / "runs/.class/key").read_text()


def test_from_the_teachers_link_to_a_students_model(browser, links):
    address, key = links
    teacher, student = open_page(browser, f"{address}/#teacher={key}"), open_page(browser, address)
    expect(teacher.locator("#class-board")).to_contain_text("Nobody has joined")
    assert key not in teacher.url + teacher.content()

    open_tab(student, "class")
    expect(student.locator("#class-terms")).to_contain_text("the teacher sees all your models")
    press(student, "Join")
    expect(refusal(student)).to_contain_text("name")
    type_in(student, "class-student", NAME)
    student.keyboard.press("Enter")
    expect(teacher.locator("#class-board bdi")).to_have_text(NAME)
    choose(teacher, "class-handout", "Text: First names")
    press(teacher, "Hand it out")
    press(student, "Use it →")
    press(student, "Next: train on this text →")
    press(student, "Start training")

    expect(teacher.locator("#class-board")).to_contain_text("Training")
    wait_until(lambda: len(plotted(teacher, "class-curves", "data[0].y") or []) > 3)
    expect(teacher.locator("#class-board td").first).to_have_text("1", timeout=60_000)
    teacher.reload()
    press(teacher, "Open")
    expect(teacher.locator("#generate-model input")).to_have_value(f"{NAME}: First names 1")

    open_tab(teacher, "class")
    press(teacher, "Stop being the teacher in this browser")
    expect(teacher.locator("#class-terms")).to_contain_text("Join the teacher's board")
    teacher.goto(f"{address}/#teacher=an-old-key")
    expect(teacher.locator("#class-terms")).to_contain_text("does not fit")
    expect(teacher.locator("#class-board")).to_be_hidden()
    teacher.evaluate(f"location.hash = 'teacher={key}'")
    expect(teacher.locator("#class-board bdi")).to_have_text(NAME)
    for page in (teacher, student):
        page.context.close()
