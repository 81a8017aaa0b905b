"""Generate, Attention, the plan and each export say the same of the same model and tokens."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_page, open_tab
from nanogpt.runs.folder import Run
from tests.browser.actions import choose, plotted, press, settled, type_in, unfold, upload, written
from tests.helpers import PROSE, SMALL, finish, wait_until


def bars(page, count=5):
    """The likeliest tokens on Generate, with their probabilities as Attention writes them."""
    expect(page.locator("#generate-caption")).to_contain_text("What may come next")
    settled(page)
    page.wait_for_timeout(500)
    names = page.locator("#generate-bars .xtick").all_text_contents()
    return list(zip(names, (f"{p:.0%}" for p in plotted(page, "generate-bars", "data[0].y")), strict=False))[
        :count
    ]


def expect_predicted(page, expected):
    expect(page.locator(".prediction b")).to_have_text([name for name, _ in expected])
    expect(page.locator(".prediction small")).to_have_text([share for _, share in expected])


def open_generate(page, model):
    open_tab(page, "generate")
    choose(page, "generate-model", model)
    for name, value in {"temperature": "1", "top_k": "0", "seed": "1"}.items():
        type_in(page, f"generate-{name}", value)


def test_a_prompt_of_verse_is_read_alike_on_both_tabs(page):
    open_generate(page, "Tang poems")
    expected = bars(page)
    open_tab(page, "attention")
    type_in(page, "attention-text", "春风")
    expect_predicted(page, expected)


def test_a_long_text_arrives_whole_with_the_tokens_that_the_model_saw(page):
    open_generate(page, "Shakespeare")
    press(page, "Generate")
    wait_until(lambda: len(written(page).inner_text()) == 307)
    expected, text = bars(page), written(page).inner_text()
    press(page, "See its attention →")
    expect(page.locator("#attention-text textarea")).to_have_value(text)
    expect(page.locator("#attention-caption")).to_contain_text("all that the model sees")
    expect_predicted(page, expected)


def test_the_masks_hatching_outlasts_a_change_of_address(page):
    open_tab(page, "attention")
    hatched = page.locator("#attention-chart .js-fill")
    expect(hatched).to_be_attached()
    open_tab(page, "models")
    expect(page).to_have_url(re.compile("tab=models"))
    page.go_back()
    expect(hatched).to_be_visible()
    assert hatched.evaluate("path => path.style.fill").startswith('url("#')  # by no address at all


def test_a_masked_cell_picks_its_row(page):
    open_tab(page, "attention")
    type_in(page, "attention-text", "abcdefgh")
    expect(page.locator("#attention-chart .xtick")).to_have_count(8)
    area = page.locator("#attention-chart .nsewdrag")
    cell = area.bounding_box()["width"] / 8
    for column, row in ((6, 2), (1, 4)):
        area.click(position={"x": (column + 0.5) * cell, "y": (row + 0.5) * cell}, force=True)
        expect(page.locator(".lit .query")).to_have_text("abcdefgh"[row])


def test_a_saved_explorer_says_how_its_model_differs(page, tmp_path):
    open_tab(page, "attention")
    choose(page, "attention-model", "Copy task")
    expect(page.locator("#attention-title")).to_contain_text("induction")
    page.locator('#attention-grid [data-pick="0.1"]').click()
    page.get_by_label("Switch this head off").check()
    page.get_by_label("Over training").check()
    page.locator("#attention-moment input[type=range]").fill("0")
    with page.expect_download() as download:
        press(page, "Save as one HTML file")
    download.value.save_as(tmp_path / "explorer.html")
    page.goto((tmp_path / "explorer.html").as_uri())
    expect(page.locator("h1")).to_contain_text("Copy task · at step 0 · Layer 0, head 1 switched off")
    expect(page.locator("#reading")).to_contain_text("With heads off")


def test_compare_suggests_runs_on_one_text_and_says_what_a_model_cannot_read(page, runs, trained):
    for name in ("one", "two"):
        shutil.copytree(trained, runs / name)
    finish("names", runs / "other", steps=1, **SMALL)
    open_tab(page, "models")
    page.locator('#models-table [data-pick="own/one"]').click()
    unfold(page, "Compare runs")
    expect(page.locator("#models-curves .legendtext")).to_have_count(2)
    assert set(page.locator("#models-curves .legendtext").all_text_contents()) == {"run", "run (2)"}
    type_in(page, "models-prompt", "the 春风")
    expect(page.locator("#models-comparison .notice")).to_have_text([re.compile("never saw them: 春风")] * 2)
    expect(page.locator("#models-comparison .writing").first).not_to_contain_text("春")


@pytest.mark.parametrize(("menu", "choice"), [("settings-tokenizer", "bpe"), ("base", "Copy task")])
def test_the_plan_is_what_is_trained(page, runs, menu, choice):
    upload(page, "text-upload", "mine.txt", PROSE[:1000].encode())
    expect(page.locator("#text-summary")).to_contain_text("1,000")
    open_tab(page, "train")
    page.get_by_label("By steps").check()
    type_in(page, "train-steps", "2")
    unfold(page, "Advanced")
    choose(page, f"train-{menu}", choice)
    type_in(page, "train-settings-block_size", "512")
    expect(page.locator("#train-plan")).to_contain_text("The context is cut from 512")
    press(page, "Start training")
    expect(page.locator("#train-status")).to_contain_text("Finished")
    model = Run(next(runs.glob("mine*"))).record.model
    expect(page.locator("#train-plan")).to_contain_text(f"{model.parameters:,} parameters")
    expect(page.locator("#train-plan")).to_contain_text(f"context {model.block_size}")
    assert ("fine-tuned from Copy task" in page.locator("#train-status").inner_text()) == (menu == "base")


def test_on_a_phone_a_swipe_on_a_chart_scrolls_and_labels_can_be_read(browser, address):
    page = open_page(browser, address, viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    touch = page.context.new_cdp_session(page)
    for tab, chart in {
        "train": "chart",
        "generate": "bars",
        "text": "frequencies",
        "attention": "chart",
    }.items():
        open_tab(page, tab)
        area = page.locator(f"#{tab}-{chart} .nsewdrag").first
        expect(area).to_be_visible()
        assert page.evaluate("scrollY") == 0
        area.scroll_into_view_if_needed()
        sizes = page.locator(f"#{tab}-{chart} .xtick text").evaluate_all(
            "all => all.map(t => parseFloat(t.style.fontSize))"
        )
        assert min(sizes) >= 9
        box, before = area.bounding_box(), page.evaluate("scrollY")
        place = {"x": box["x"] + 60, "y": box["y"] + 30}
        touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [place]})
        for distance in range(10, 100, 10):
            moved = place | {"y": place["y"] + (distance if before > 100 else -distance)}
            touch.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [moved]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_until(lambda before=before: abs(page.evaluate("scrollY") - before) > 30, seconds=5)
        page.wait_for_timeout(600)  # the page glides on
    page.locator("#attention-chart .nsewdrag").tap(position={"x": 100, "y": 5}, force=True)
    expect(page.locator(".lit .query")).to_have_text("T")
    open_tab(page, "generate")
    page.locator("#generate-bars .point").first.tap(force=True)
    expect(written(page)).to_have_text(re.compile(r"ROMEO:\n."))
    page.context.close()
