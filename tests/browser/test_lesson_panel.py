"""Finding one's way in the lesson: its lengths, its links, a reload and a phone."""

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_page, open_tab
from demo.lesson.steps import steps_in
from nanogpt.support.messages import LANGUAGES
from tests.browser.actions import press, settled, written
from tests.helpers import wait_until


def test_the_short_lesson_keeps_its_place_through_a_reload_and_a_change_of_language(page):
    essential = [each.title for each in steps_in("zh") if each.essential]
    press(page, "Lesson")
    press(page, "Short: 50 min")
    expect(page.locator(".lesson li")).to_have_count(len(essential))
    page.locator(".lesson li button").first.click()
    page.locator(".lesson .next").click()
    open_tab(page, "models")
    settled(page)
    page.reload()
    page.get_by_label("简体中文").check()
    expect(page.locator(".lesson h3")).to_have_text(essential[1])
    press(page, "关闭课程")
    expect(page.locator("aside.lesson")).to_have_count(0)


def test_a_link_from_the_manual_sets_up_the_same_view(page, address):
    page.goto(f"{address}/?tab=generate&model=tang&text=明月&top_k=3&temperature=warm&draft=x")
    expect(page.locator("#generate-top_k input[type=number]")).to_have_value("3")
    expect(page.locator("#generate-temperature input[type=number]")).to_have_value("0.8")
    expect(written(page)).to_have_text("明月")
    assert "top_k" not in page.url


def test_both_languages_have_the_same_steps_in_the_time_that_they_promise():
    english, chinese = (
        [(s.minutes, s.essential, s.link["tab"]) for s in steps_in(each)] for each in LANGUAGES
    )
    assert english == chinese
    for part in {each.part for each in steps_in("en")}:
        assert sum(each.minutes for each in steps_in("en") if each.part == part) == 80


@pytest.mark.parametrize("place", [0, 3, 6, 10, 24])
def test_on_a_phone_a_step_scrolls_to_what_it_shows(browser, address, place):
    page = open_page(browser, address, viewport={"width": 375, "height": 667}, has_touch=True)
    each = steps_in("en")[place]
    press(page, "Lesson")
    page.locator(".lesson li button").nth(place).click()
    press(page, each.button)
    shown, sheet = page.locator("#{tab}-{at}".format(**each.link)), page.locator("aside.lesson")
    expect(shown).to_be_in_viewport()
    wait_until(lambda: -1 <= shown.bounding_box()["y"] < sheet.bounding_box()["y"] / 2)
    page.context.close()
