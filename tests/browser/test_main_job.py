import re
import shutil

from playwright.sync_api import expect
from safetensors.torch import load
from torch.testing import assert_close

import nanogpt
from benchmarks.browser import open_page, open_tab
from benchmarks.harness import running_app
from nanogpt.runs.folder import Run
from tests.browser.actions import (
    choose,
    expect_plotted,
    masked,
    plotted,
    press,
    refusal,
    type_in,
    unfold,
    upload,
)
from tests.helpers import CHINESE, PROSE, wait_until

NASTY = "<img src=x onerror=alert(1)>${1}%{x}"


def test_upload_train_reload_generate_and_look(page, runs):
    text = CHINESE * 5 + "* # <b>&${1}\n    寻寻觅觅\n" * 50 + PROSE
    upload(page, "text-upload", "故事.TXT", text.replace("\n", "\r\n").encode("gbk"))
    expect(page.locator("#text-summary")).to_contain_text(f"{len(text):,}")
    expect(page.locator("#text-summary .preview")).to_contain_text("从前有一座山")

    press(page, "Next: train on this text →")
    expect(page.locator("#train-text input")).to_have_value(re.compile("故事"))
    page.get_by_label("By steps").check()
    type_in(page, "train-steps", "100,000")
    expect(page.locator("#train-plan")).to_contain_text("100,000 steps")
    page.get_by_role("button", name="Start training").dblclick()

    def last_step():
        return (plotted(page, "train-chart", "data[0].x") or [0])[-1]

    first = wait_until(last_step)
    plot = page.locator("#train-chart .chart")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 200, steps=3)
    page.mouse.up()
    wait_until(lambda: plotted(page, "train-chart", "layout.xaxis.autorange") is False)
    zoom, zoomed_at = plotted(page, "train-chart", "layout.xaxis.range"), last_step()
    wait_until(lambda: last_step() > max(first, zoomed_at))
    assert plotted(page, "train-chart", "layout.xaxis.range") == zoom

    page.reload()
    reloaded_at = wait_until(last_step)
    wait_until(lambda: last_step() > reloaded_at)
    for _ in range(2):
        press(page, "Stop")
        expect(page.locator("#train-status")).to_contain_text("Stopped and saved")
        (run,) = [Run(folder) for folder in runs.glob("故事*")]
        stopped_at = run.history().progress[-1].step
        assert wait_until(lambda step=stopped_at: last_step() == step)
        if not _:
            press(page, "Resume")
            expect(page.locator("#train-status")).to_contain_text("tokens/s")

    lm, prompt = nanogpt.load(run.folder), "* # <b>&${1}\n    寻€"
    open_tab(page, "generate")
    expect(page.locator("#generate-bars .bars")).not_to_have_count(0)
    type_in(page, "generate-text", prompt)
    type_in(page, "generate-seed", "7")
    press(page, "Generate")
    wait_until(lambda: page.locator("#generate-output .writing").inner_text() == lm.generate(prompt, seed=7))
    expect(page.locator("#generate-output .notice")).to_contain_text("€")

    open_tab(page, "attention")
    page.locator('#attention-grid [data-pick="1.1"]').click()
    for typed in ("hello", "寻寻觅觅", "<b>&${1}"):
        type_in(page, "attention-text", typed)
        expect_plotted(page, "attention-chart", "data[0].z", masked(lm.attention(typed).weights[1, 1]))
        expect(page.locator("#attention-chart .xtick")).to_have_text(list(typed))
    type_in(page, "attention-text", PROSE[:500])
    expect(page.locator("#attention-caption")).to_contain_text("Showing the last")


def test_another_encoding_can_be_picked(page):
    upload(page, "text-upload", "input.txt", CHINESE.encode("gbk"))
    expect(page.locator("#text-summary")).to_contain_text("从前")
    choose(page, "text-encoding", "windows-1251")
    expect(page.locator("#text-summary .preview")).to_contain_text(CHINESE[:4].encode("gbk").decode("cp1251"))
    page.get_by_label("Cut it into subwords too").check()
    expect(page.locator("#text-ids .ids")).to_have_count(2)
    upload(page, "text-upload", "essay.txt", b"%PDF-1.4\n\x00\x01")
    expect(refusal(page)).to_contain_text("its format is PDF")


def test_rename_compare_download_delete_and_upload(page, runs, trained, tmp_path):
    shutil.copytree(trained, runs / "from-the-command-line")
    open_tab(page, "models")
    page.locator('#models-table [data-pick="own/from-the-command-line"]').click()
    expect(page.locator("#models-name input")).to_have_value("run")
    type_in(page, "models-name", NASTY)
    press(page, "Rename")
    expect(page.locator("#models-table")).to_contain_text(NASTY)

    unfold(page, "Compare runs")
    page.locator("#models-compared .remove-all").click()
    for name in ("onerror", "Copy task"):
        page.locator("#models-compared input").click()
        page.get_by_role("option", name=name).click()
    page.keyboard.press("Escape")
    expect(page.locator("#models-curves .legendtext")).to_have_text([NASTY, "Copy task"])
    expect_plotted(
        page, "models-curves", "data[0].y", [each.val_loss for each in Run(trained).history().evaluations]
    )
    expect(page.locator("#models-comparison")).to_contain_text("Dropout")

    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.suggested_filename == "img src=x onerror=alert(1)-${1}%{x}.safetensors"
    content = download.value.path().read_bytes()
    assert_close(load(content), load((trained / "model.safetensors").read_bytes()), rtol=0, atol=0)

    press(page, "Delete")
    expect(page.locator("#models-question")).to_contain_text(NASTY)
    assert (runs / "from-the-command-line").exists()
    press(page, "Yes, delete")
    expect(page.locator("#models-table")).not_to_contain_text(NASTY)
    assert not (runs / "from-the-command-line").exists()

    upload(page, "models-upload", "back again.safetensors", content)
    expect(page.locator("#models-table")).to_contain_text(NASTY)
    press(page, "Write with this model →")
    expect(page.locator("#generate-model input")).to_have_value(NASTY)


def test_switching_language_changes_everything_and_loses_nothing(page):
    open_tab(page, "attention")
    expect(page.locator("#attention-chart")).to_contain_text("masked")
    type_in(page, "attention-text", "my own words")
    page.locator('#attention-grid [data-pick="2.1"]').click()
    expect(page.locator("#attention-title")).to_contain_text("Layer 2, head 1")
    page.get_by_label("简体中文").check()
    expect(page.locator("#attention-title")).to_contain_text("2 号层，1 号头")
    expect(page.locator("#attention-chart")).to_contain_text("被遮住的")
    expect(page.get_by_label("要阅读的文本")).to_have_value("my own words")
    page.get_by_role("tab", name="训练").click()
    expect(page.get_by_role("button", name="开始训练")).to_be_visible()


def test_a_chinese_phone(browser, address):
    page = open_page(browser, address, locale="zh-CN", viewport={"width": 390, "height": 800})
    for tab, figure in {
        "train": "train-chart",
        "generate": "generate-bars",
        "attention": "attention-chart",
    }.items():
        open_tab(page, tab)
        expect(page.locator(f"#{figure} .main-svg").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.get_by_role("tab", name="注意力")).to_be_visible()
    page.context.close()


def test_a_student_joins_on_a_phone(browser, tmp_path):
    with running_app(tmp_path / "runs", "--classroom") as (address, _):
        context, failures = browser.new_context(viewport={"width": 390, "height": 844}, locale="en-US"), []
        page = context.new_page()
        page.on("response", lambda response: response.status >= 400 and failures.append(response.url))
        page.goto(address)
        page.wait_for_selector("#text-ids .ids")
        open_tab(page, "train")
        page.get_by_label("1 minute").check()
        expect(page.locator("#train-plan")).to_contain_text("parameters")
        open_tab(page, "generate")
        expect(page.locator("#generate-output")).to_contain_text("ROMEO:")
        press(page, "Generate")
        expect(page.locator("#generate-output")).to_be_in_viewport(ratio=0.9)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.reload()
        open_tab(page, "train")
        expect(page.get_by_label("1 minute")).to_be_checked()
        context.close()
    assert not failures


def test_train_longer_is_one_click_and_gives_a_better_model(page, runs):
    open_tab(page, "train")
    page.get_by_label("By steps").check()
    type_in(page, "train-steps", "60")
    press(page, "Start training")
    page.get_by_role("button", name="Train longer").dblclick()
    expect(page.locator("#train-status")).to_contain_text("Finished: 240 steps", timeout=60_000)
    first, second = sorted(map(Run, runs.glob("[!.]*")), key=lambda run: run.record.created)
    assert second.history().ending.val_loss < first.history().ending.val_loss - 0.1
