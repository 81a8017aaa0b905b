"""The Inside and Experiments tabs, as they are seen."""

import numpy as np
from playwright.sync_api import expect

import nanogpt
from benchmarks.browser import open_page, open_tab
from tests.browser.actions import choose, expect_plotted, plotted, press, refusal, settled, type_in
from tests.helpers import wait_until


def slide(page, slider, place):
    page.locator(f"#{slider} input[type=range]").fill(str(place))


def test_the_walk_opens_on_the_tutorials_model_and_follows_a_token(page):
    trace = nanogpt.load("classic").trace("Good night")
    open_tab(page, "inside")
    expect(page.locator("#inside-model input")).to_have_value("Shakespeare (the tutorials' model)")
    type_in(page, "inside-text", "猫")
    expect(refusal(page)).to_contain_text("knows none")
    type_in(page, "inside-text", "Good night")
    expect_plotted(page, "inside-chart", "data[1].y", trace["wte"][8])
    page.locator('[data-pick="token:3"]').click()
    press(page, "Next →")
    expect_plotted(page, "inside-chart", "data[3].y", trace["drop"][3])

    page.locator('#inside-diagram [data-pick="layer:2"]').click()
    press(page, "Down")
    page.reload()
    expect_plotted(page, "inside-chart", "data.at(-1).y", trace["h.2.mlp"][3])
    expect(page.locator("#inside-below .listing")).to_contain_text("return self.c_proj(x)")
    expect(page.locator("#inside-below .listing")).to_be_in_viewport(ratio=1)


def test_a_model_that_was_chosen_is_the_one_that_is_looked_into(page):
    open_tab(page, "generate")
    choose(page, "generate-model", "Tang poems")
    open_tab(page, "inside")
    page.get_by_label("Embeddings").check()
    type_in(page, "inside-search", "东")
    expect(page.locator("#inside-side b").first).to_have_text("西")
    page.locator("#inside-space .textpoint", has_text="春").click(force=True)
    expect(page.locator("#inside-side b").first).to_have_text("秋")
    slide(page, "inside-moment", 0)
    expect(page.locator("#inside-side")).not_to_contain_text("秋")


def test_too_large_a_step_makes_things_worse(page):
    open_tab(page, "inside")
    page.get_by_label("One step of learning").check()
    for _ in range(4):
        press(page, "Next →")
    expect(page.locator("#inside-sentence")).to_contain_text("Better")
    slide(page, "inside-rate", 9)
    expect(page.locator("#inside-sentence")).to_contain_text("Worse")
    expect(page.locator("#inside-rate")).to_contain_text("Learning rate: 0.3")


def test_a_phone_shows_every_tab_and_the_stage_that_was_tapped(browser, address):
    page = open_page(
        browser, f"{address}/?tab=inside", viewport={"width": 390, "height": 700}, has_touch=True
    )
    expect(page.locator("button[role=tab]").locator("visible=true")).to_have_count(7)
    press(page, "GELU")
    expect(page.locator("#inside-chart")).to_be_in_viewport(ratio=0.5)
    settled(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.context.close()


def test_why_the_mask(page):
    open_tab(page, "experiments")
    press(page, "Without the mask")
    press(page, "Train them")
    expect(page.locator("#experiments-status")).to_contain_text(
        "You guessed right. The twin without", timeout=90_000
    )
    expect(page.locator("#experiments-twins")).to_be_in_viewport(ratio=1)
    cells = np.array(wait_until(lambda: plotted(page, "experiments-right", "data[0].z")))
    assert np.diagonal(cells, 1).mean() > 0.6
    honest, cheat = (plotted(page, "experiments-curves", f"data[{curve}].y")[-1] for curve in (0, 2))
    assert cheat < 0.3 < 1.5 < honest

    page.get_by_role("button", name="Keep and try it").last.click()
    expect(page.locator("#generate-model input")).to_have_value("Without the mask ⚠ no mask")


def test_stopped_twins_give_no_result_and_stay_out_of_the_menus(page):
    open_tab(page, "experiments")
    press(page, "Train them")
    press(page, "Stop")
    expect(page.locator("#experiments-status")).to_contain_text("no result")
    expect(page.locator("#experiments-start")).to_be_enabled()
    open_tab(page, "models")
    expect(page.locator("#models-table")).to_contain_text("Your own models will appear here")
