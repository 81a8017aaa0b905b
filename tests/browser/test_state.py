"""Nothing typed, chosen or written is lost, and no late reply overwrites a newer one."""

import re
import shutil

from playwright.sync_api import expect

import nanogpt
from benchmarks.browser import open_page, open_tab
from benchmarks.harness import free_port, running_app
from nanogpt.runs.folder import Run
from tests.browser.actions import (
    choose,
    expect_plotted,
    masked,
    press,
    refusal,
    replies_held,
    settled,
    type_in,
    unfold,
    written,
)
from tests.helpers import PROSE, wait_until


def generate(page, length, seed=1):
    type_in(page, "generate-max_new_tokens", str(length))
    type_in(page, "generate-seed", str(seed))
    page.locator("#generate-generate").click()


def test_next_takes_the_pasted_text(page):
    unfold(page, "Or paste a text")
    type_in(page, "text-paste", PROSE[:4000])
    press(page, "Next: train on this text →")
    expect(page.locator("#train-text input")).to_have_value("Pasted text · 4,000")
    open_tab(page, "text")
    expect(page.locator("#text-summary .preview")).to_have_text(PROSE[:1500])
    expect(page.locator("#text-summary .preview mark").first).to_be_attached()


def test_a_double_click_is_one_press_except_where_presses_add_up(page):
    unfold(page, "Or paste a text")
    type_in(page, "text-paste", PROSE[:4000])
    with replies_held(page):
        page.get_by_role("button", name="Use this text").dblclick()
    expect(page.locator("#text-choice input")).to_have_value("Pasted text · 4,000")
    settled(page)
    expect(refusal(page)).to_have_count(0)
    open_tab(page, "generate")
    page.get_by_role("button", name="One more").dblclick()
    wait_until(lambda: len(written(page).inner_text()) == len("ROMEO:\n") + 2)


def test_each_browser_tab_keeps_its_own_model(page, address):
    open_tab(page, "generate")
    choose(page, "generate-model", "Tang poems")
    generate(page, 10)
    text = nanogpt.load("tang").generate("春风", max_new_tokens=10, seed=1)
    expect(written(page)).to_have_text(text)
    other = page.context.new_page()
    other.goto(f"{address}/?tab=generate")
    expect(other.locator("#generate-model input")).to_have_value("Tang poems")
    choose(other, "generate-model", "Copy task")
    expect(written(other)).to_contain_text("lumberjack")
    press(page, "See its attention →")
    expect(page.locator("#attention-model input")).to_have_value("Tang poems")
    expect(page.locator("#attention-text textarea")).to_have_value(text)


def test_what_was_written_outlasts_another_model(page):
    open_tab(page, "generate")
    generate(page, 30)
    text = nanogpt.load("shakespeare").generate("ROMEO:\n", max_new_tokens=30, seed=1)
    expect(written(page)).to_have_text(text)
    open_tab(page, "attention")
    choose(page, "attention-model", "Copy task")
    open_tab(page, "generate")
    expect(page.locator("#generate-output .earlier")).to_contain_text(text)
    choose(page, "generate-model", "Shakespeare")
    expect(written(page)).to_have_text(text)


def test_a_late_reply_to_a_click_does_not_undo_typing(page):
    open_tab(page, "attention")
    expect(page.locator("#attention-chart .xtick").first).to_be_visible()
    with replies_held(page):
        page.locator('#attention-grid [data-pick="2.1"]').click()
        type_in(page, "attention-text", "first")
        type_in(page, "attention-text", "second")
    weights = nanogpt.load("shakespeare").attention("second").weights[2, 1]
    expect_plotted(page, "attention-chart", "data[0].z", masked(weights))
    settled(page)
    expect(page.locator("#attention-text textarea")).to_have_value("second")
    expect(page.locator("#attention-chart .xtick")).to_have_text(list("second"))


def test_writing_goes_on_through_a_change_of_language_and_a_reload(page):
    open_tab(page, "generate")
    generate(page, 3000)
    wait_until(lambda: len(written(page).inner_text()) > 50)
    with replies_held(page):
        page.get_by_label("简体中文").check()
    expect(page.locator("#generate-generate")).to_have_text("生成")
    page.reload()
    expect(page.locator("#generate-caption")).to_contain_text("点击柱子")
    assert written(page).inner_text() == nanogpt.load("shakespeare").generate(
        "ROMEO:\n", max_new_tokens=3000, seed=1
    )


def test_a_click_on_bars_that_are_out_of_date_adds_nothing(page):
    open_tab(page, "generate")
    bar = page.locator("#generate-bars .point").nth(3)
    expect(bar).to_be_visible()
    type_in(page, "generate-seed", "1")
    settled(page)
    with replies_held(page):
        press(page, "Generate")
        bar.click(force=True)
    expect(written(page)).to_have_text(nanogpt.load("shakespeare").generate("ROMEO:\n", seed=1))


def test_undo_keeps_the_rest_and_one_more_agrees_with_generate(page):
    lm = nanogpt.load("shakespeare")
    open_tab(page, "generate")
    type_in(page, "generate-seed", "1")
    for _ in range(5):
        press(page, "One more")
    generate(page, 20)
    text = lm.generate("ROMEO:\n", max_new_tokens=25, seed=1)
    wait_until(lambda: written(page).inner_text() == text)
    for _ in range(2):
        press(page, "Undo")
    generate(page, 10, seed=2)
    wait_until(lambda: len(written(page).inner_text()) == len(text) + 8)
    assert written(page).inner_text().startswith(text[:-2])


def test_the_form_outlasts_a_preset_a_language_another_tab_and_a_reload(page):
    type_in(page, "text-sentence", "my own words")
    open_tab(page, "train")
    page.get_by_label("5 minutes").check()
    unfold(page, "Advanced")
    type_in(page, "train-settings-n_layer", "3")
    choose(page, "train-preset", "toy")
    expect(page.locator("#train-plan")).to_contain_text("width 48")
    choose(page, "train-settings-position", "rotary")
    page.get_by_label("简体中文").check()
    page.reload()
    expect(page.locator("#train-plan")).to_contain_text("3 层，4 个头，宽度 48")
    expect(page.get_by_label("5 分钟")).to_be_checked()
    expect(page.locator("#train-settings-position input")).to_have_value("rotary")
    open_tab(page, "text")
    expect(page.locator("#text-sentence textarea, #text-sentence input")).to_have_value("my own words")


def test_a_link_opens_a_tab_a_model_and_a_text_and_stores_nothing(page, address, runs):
    before = set(runs.iterdir())
    page.goto(f"{address}/?tab=attention&model=copy&text=abc+ab")
    expect(page.locator("#attention-chart .xtick")).to_have_text(list("abc␣ab"))
    expect(page.locator("#attention-model input")).to_have_value("Copy task")
    type_in(page, "attention-text", "xy z")
    expect(page).to_have_url(f"{address}/?tab=attention&model=copy&text=xy+z")
    page.goto(f"{address}/?tab=train&text=tang")
    expect(page.locator("#train-text input")).to_have_value("Tang poems")
    page.goto(f"{address}/?tab=generate&model=nothing")
    expect(refusal(page)).to_contain_text("not there any more")
    assert set(runs.iterdir()) == before


def test_a_run_with_no_model_is_not_replaced_by_another(page, runs, trained):
    Run(shutil.copytree(trained, runs / "empty")).model_file.unlink()
    open_tab(page, "models")
    page.locator('#models-table [data-pick="own/empty"]').click()
    press(page, "Write with this model →")
    expect(page.locator("#generate-model input")).to_have_value("run")
    expect(refusal(page)).to_contain_text("has no model yet")


def test_a_second_browser_tab_can_stop_the_run_and_the_notice_ends_with_it(page, address):
    other = page.context.new_page()
    other.goto(f"{address}/?tab=train")
    settled(other)
    open_tab(page, "train")
    press(page, "Start training")
    expect(page.locator("#train-status")).to_contain_text("tokens/s")
    open_tab(page, "text")
    expect(page.locator("#text-summary")).to_contain_text("still going")
    press(other, "Start training")
    expect(other.locator("#train-status")).to_contain_text("Your run Shakespeare 1 is training")
    press(other, "Stop")
    expect(page.locator("#text-summary")).not_to_contain_text("still going")


def test_a_lost_connection_and_a_restart_lose_nothing(browser, tmp_path, trained):
    port, runs = free_port(), tmp_path / "runs"
    for name in ("alpha", "beta"):
        Run(shutil.copytree(trained, tmp_path / name)).rename(name)
    alpha, beta = (("--publish", tmp_path / name) for name in ("alpha", "beta"))
    text = nanogpt.load(trained).generate("the cat", max_new_tokens=20, seed=1)
    with running_app(runs, *alpha, *beta, port=port) as (address, _):
        page = open_page(browser, address)
        open_tab(page, "generate")
        choose(page, "generate-model", "beta")
        type_in(page, "generate-text", "the cat")
        generate(page, 20)
        expect(written(page)).to_have_text(text)

        page.context.set_offline(True)
        type_in(page, "generate-temperature", "0.3")
        expect(page.locator("p.offline")).to_be_visible()
        with page.expect_event("load"):
            page.context.set_offline(False)
        expect(written(page)).to_have_text(text)
        expect(page.locator("p.offline")).to_be_hidden()

        open_tab(page, "train")
        press(page, "Start training")
        expect(page.locator("#train-status")).to_contain_text("tokens/s")
        choose(page, "train-text", "First names")
        open_tab(page, "generate")
        choose(page, "generate-model", "beta")
        open_tab(page, "train")
        page.get_by_label("Other time").check()
        settled(page)
    expect(page.locator("p.offline")).to_be_visible()
    type_in(page, "train-seconds", "7")  # while there is no server
    with running_app(runs, *beta, *alpha, port=port):
        expect(page.locator("#train-status")).to_contain_text(re.compile("Stopped and saved|Paused"))
        expect(page.locator("#train-seconds input")).to_have_value("7")
        expect(page.locator("#train-text input")).to_have_value("First names")
        open_tab(page, "generate")
        expect(page.locator("#generate-model input")).to_have_value("beta")
        expect(page.locator("#generate-temperature input[type=number]")).to_have_value("0.3")
        press(page, "Undo")
        expect(written(page)).to_have_text(text[:-1])
        page.context.close()
