import re
import shutil

import numpy as np
from playwright.sync_api import expect

import nanogpt
from benchmarks.browser import open_tab
from nanogpt.config import SamplingConfig
from nanogpt.runs.folder import Run
from nanogpt.sampling import Context, candidates, sample
from nanogpt.support.builtin import asset
from tests.browser.actions import choose, expect_plotted, masked, plotted, press, settled, type_in
from tests.helpers import PROSE

COPYING = "\nlumberjack lumberja"


def test_the_bars_are_the_distribution_and_can_be_clicked(page):
    lm = nanogpt.load("shakespeare")
    open_tab(page, "generate")
    expect(page.locator("#generate-output")).to_contain_text("ROMEO:")
    type_in(page, "generate-text", "My good ")
    type_in(page, "generate-top_k", "3")
    type_in(page, "generate-temperature", "1.5")
    logits = Context(lm.model, lm.tokenizer.encode("My good ")).next_logits()
    ids, probabilities = candidates(logits, SamplingConfig(temperature=1.5, top_k=3))
    expect_plotted(page, "generate-bars", "data[0].y", probabilities)
    assert len(plotted(page, "generate-bars", "data[1].y")) == 11  # cut, and still shown

    output = page.locator("#generate-output .writing")
    page.locator("#generate-bars .point").nth(1).click(force=True)
    expect(output).to_have_text("My good " + lm.tokenizer.decode(ids[1:2]))
    press(page, "Undo")
    expect(output).to_have_text("My good ")
    type_in(page, "generate-seed", "3")
    for count in (1, 2):
        press(page, "One more")
        expect(output).to_have_text(
            lm.generate("My good ", max_new_tokens=count, temperature=1.5, top_k=3, seed=3)
        )

    page.get_by_label("By probability").check()
    expect(output.locator("[class^=shade]").first).to_be_visible()
    written = output.inner_text()
    press(page, "See its attention →")
    expect(page.locator("#attention-text textarea")).to_have_value(written)


def test_stop_keeps_what_was_written_and_copying_is_marked(page, runs, trained):
    Run(shutil.copytree(trained, runs / "parrot")).rename("parrot")
    open_tab(page, "generate")
    choose(page, "generate-model", "parrot")
    expect(page.locator("#generate-output")).not_to_contain_text("ROMEO:")
    type_in(page, "generate-max_new_tokens", "3000")
    type_in(page, "generate-temperature", "0.5")
    type_in(page, "generate-seed", "1")
    press(page, "Generate")
    page.wait_for_function("document.querySelector('#generate-output .writing').textContent.length > 20")
    page.get_by_label("Copied stretches").dispatch_event("click")  # while it is writing
    page.wait_for_function("document.querySelector('#generate-output .writing').textContent.length > 200")
    page.locator("#tab-generate button", has_text="Stop").dispatch_event("click")
    expect(page.locator("#generate-output")).to_contain_text("Marked")
    assert len(page.locator("#generate-output .writing").inner_text()) < 3000
    assert page.locator("#generate-output .copied").first.inner_text()[:20] in PROSE


def test_exploring_an_induction_head(page, tmp_path):
    lm = nanogpt.load("copy")
    seen = lm.attention(COPYING)
    open_tab(page, "attention")
    choose(page, "attention-model", "Copy task")
    expect(page.locator("#attention-title")).to_contain_text("induction")
    head = tuple(map(int, re.findall(r"\d+", page.locator("#attention-title h3").inner_text())[:2]))
    expect_plotted(page, "attention-chart", "data[0].z", masked(seen.weights[head]))

    page.locator('#attention-reading [data-pick="14"]').click()
    expect(page.locator("#attention-reading .query")).to_have_text("m")
    lit = page.locator(".lit button").evaluate_all(
        "all => all.map(b => +b.style.getPropertyValue('--weight'))"
    )
    np.testing.assert_allclose(lit, seen.weights[head][14], atol=1e-3)
    expect(page.locator(".prediction b").first).to_have_text("b")
    area = page.locator("#attention-chart .nsewdrag")
    cell = area.bounding_box()["width"] / len(COPYING)
    area.hover(position={"x": 4.5 * cell, "y": 14.5 * cell}, force=True)
    expect(page.locator("#attention-chart .hovertext")).to_have_text(
        f"m looks at b: {round(float(seen.weights[head][14, 4]), 4):.3f}"
    )

    page.get_by_label("Switch this head off").check()
    expect(page.locator("#attention-reading")).to_contain_text(f"{lm.attention(COPYING, [head]).loss:.2f}")
    expect(page.locator("#attention-reading")).to_contain_text(f"{seen.loss:.2f}")
    page.get_by_label("Switch this head off").uncheck()
    expect(page.locator("#attention-grid .off")).to_have_count(0)

    page.get_by_label("Three steps").check()
    for trace, cells in {
        0: seen.scores[head],
        1: masked(seen.scores[head]),
        4: masked(seen.weights[head]),
    }.items():
        expect_plotted(page, "attention-chart", f"data[{trace}].z", cells)
    for kind, opening in {"PNG": b"\x89PNG", "SVG": b"<svg"}.items():
        with page.expect_download() as download:
            page.locator(f"#attention-chart .modebar-btn[data-title={kind}]").click(force=True)
        assert download.value.path().read_bytes().startswith(opening)

    page.get_by_label("Over training").check()
    page.locator("#attention-moment input[type=range]").fill("0")
    untrained = nanogpt.load(Run(asset("models", "copy")).snapshot_file(0))
    expect_plotted(page, "attention-chart", "data[0].z", masked(untrained.attention(COPYING).weights[head]))
    expect(page.locator("#attention-reading")).to_contain_text("at step 0")


def test_the_saved_explorer_works_offline_and_keeps_text_as_text(page, tmp_path):
    typed = "</script><b>$x"
    open_tab(page, "attention")
    choose(page, "attention-model", "Untrained")
    expect(page.locator("#attention-text textarea")).to_have_value("hello")
    type_in(page, "attention-text", typed)
    page.locator('#attention-grid [data-pick="1.2"]').click()
    expect(page.locator("#attention-title")).to_contain_text("Layer 1, head 2")
    expect(page.locator("#attention-chart .xtick")).to_have_text(list(typed))
    settled(page)
    page.wait_for_timeout(500)  # the chart is drawn after its title
    on_the_page = np.array(plotted(page, "attention-chart", "data[0].z"), dtype=float)
    page.locator('#attention-grid [data-pick="0.0"]').click()
    with page.expect_download() as download:
        press(page, "Save as one HTML file")
    download.value.save_as(tmp_path / "explorer.html")

    page.goto((tmp_path / "explorer.html").as_uri())
    page.locator('#grid [data-pick="1.2"]').click()
    expect(page.locator("#heatmap .xtick")).to_have_text(list(typed))
    np.testing.assert_allclose(np.array(page.evaluate("heatmap.data[0].z"), dtype=float), on_the_page)


def test_choosing_by_keyboard_and_generating_from_there(page):
    lm = nanogpt.load("shakespeare")
    open_tab(page, "generate")
    output = page.locator("#generate-output .writing")
    expect(output).to_contain_text("ROMEO:")
    page.locator("#generate-model input").focus()
    page.keyboard.press("Tab", delay=100)
    expect(page.get_by_role("listbox")).to_have_count(0)

    ids, _ = candidates(Context(lm.model, lm.read("ROMEO:\n").tokens).next_logits(), SamplingConfig())
    expect_plotted(page, "generate-bars", "data[0].customdata", ids[:14])
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.locator("#generate-bars .chart[tabindex]").press(key)
    chosen = "ROMEO:\n" + lm.tokenizer.decode(ids[2:3])
    expect(output).to_have_text(chosen)
    type_in(page, "generate-max_new_tokens", "20")
    for seed in (1, 2):
        type_in(page, "generate-seed", str(seed))
        press(page, "Generate")
        context = lm.context(lm.read("ROMEO:\n"), ids[2:3].tolist())
        written = [choice.token for choice in sample(context, SamplingConfig(max_new_tokens=20, seed=seed))]
        expect(output).to_have_text(chosen + lm.tokenizer.decode(written))
    press(page, "Clear")
    expect(output).to_have_text("ROMEO:")

    open_tab(page, "attention")
    page.locator('.heads [tabindex="0"]').press("ArrowRight")
    expect(page.locator("#attention-title")).to_contain_text("Layer 0, head 1")
    for token in ("b", "␣"):
        page.locator(".lit .query").press("ArrowLeft")
        expect(page.locator(".lit .query")).to_have_text(token)
