"""A refusal is seen, in place and in the form's words, and the second try works."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_tab
from nanogpt.runs.folder import Run
from tests.browser.actions import choose, plotted, press, refusal, settled, type_in, unfold, upload, written
from tests.helpers import PROSE, wait_until


def test_a_refused_file_and_then_a_good_one(page, trained):
    upload(page, "text-upload", "short.txt", b"too short")
    expect(refusal(page)).to_contain_text("at least 100")
    upload(page, "text-upload", "good.txt", PROSE.encode())
    expect(page.locator("#text-choice input")).to_have_value(f"good.txt · {len(PROSE):,}")
    expect(refusal(page)).to_have_count(0)

    open_tab(page, "models")
    upload(page, "models-upload", "mine.safetensors", b"not a model")
    expect(refusal(page)).to_contain_text("not a whole model file")
    for name in ("mine", "mine (2)"):  # the same file twice gets two names
        upload(page, "models-upload", "mine.safetensors", (trained / "model.safetensors").read_bytes())
        expect(page.locator("#models-model input")).to_have_value(name)


def test_nothing_trains_on_the_text_before_while_a_file_is_on_its_way(page, runs):
    held = []
    page.route("**/gradio_api/upload*", lambda route: held.append(route))
    upload(page, "text-upload", "slow.txt", PROSE.encode())
    expect(page.get_by_text("Uploading")).to_be_visible()
    open_tab(page, "train")
    press(page, "Start training")
    settled(page)
    expect(page.get_by_text("Uploading")).to_be_visible()
    assert not list(runs.glob("[!.]*"))
    held[0].continue_()
    expect(page.locator("#train-text input")).to_have_value(re.compile("slow.txt"))
    expect(page.get_by_text("Uploading")).to_be_hidden()


def test_a_number_that_is_pulled_into_range_counts_for_the_very_next_tap(page):
    open_tab(page, "generate")
    type_in(page, "generate-top_p", "7")
    expect(refusal(page)).to_be_visible()
    press(page, "Generate")
    wait_until(lambda: len(written(page).inner_text()) > 100)


def test_an_oversized_text_is_refused_unsent(page, tmp_path):
    uploads = []
    page.on("request", lambda request: "/upload" in request.url and uploads.append(request))
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(100_000_001)
    page.locator("#text-upload input").set_input_files(tmp_path / "huge.txt")
    expect(refusal(page)).to_have_text("That text is over the limit here, 100 MB.")
    assert not uploads


def test_a_bad_name_is_said_in_either_language_until_it_is_mended(page, runs, trained):
    for name in ("one", "two"):
        Run(shutil.copytree(trained, runs / name)).rename(name)
    open_tab(page, "models")
    choose(page, "models-model", "one")
    expect(page.locator("#models-name input")).to_have_value("one")
    type_in(page, "models-name", "")
    press(page, "Rename")
    expect(refusal(page)).to_contain_text("A name needs")
    page.get_by_label("简体中文").check()
    expect(refusal(page)).to_contain_text("个字符")
    type_in(page, "models-name", "two")
    expect(refusal(page)).to_have_count(0)
    page.keyboard.press("Enter")
    expect(refusal(page)).to_contain_text("已经有名为 two")
    type_in(page, "models-name", "common.clear")  # a key of Gradio's own translations
    page.keyboard.press("Enter")
    expect(page.locator("#models-model input")).to_have_value(re.compile(r"^common\.clear"))


def test_one_more_at_the_output_limit(page):
    open_tab(page, "generate")
    choose(page, "generate-model", "Copy task")
    type_in(page, "generate-max_new_tokens", "3000")
    press(page, "Generate")
    wait_until(lambda: len(written(page).inner_text()) > 3010)
    expect(page.locator("#generate-caption")).to_contain_text("What may come next")
    text = written(page).inner_text()
    press(page, "One more")
    expect(refusal(page)).to_contain_text("limited to 3,000 tokens")
    assert written(page).inner_text() == text


@pytest.mark.parametrize("width", [1366, 390])
def test_the_form_is_refused_in_its_own_words(page, width):
    page.set_viewport_size({"width": width, "height": 768})
    open_tab(page, "train")
    unfold(page, "Advanced")
    expect(page.locator("#settings")).to_contain_text("Head start")
    expect(page.locator("#settings")).not_to_contain_text("Threads")
    type_in(page, "train-settings-n_embd", "1")
    expect(refusal(page)).to_contain_text("Width must be a number from 2")
    page.locator("#train-settings-seed input").scroll_into_view_if_needed()
    expect(refusal(page)).to_be_in_viewport()
    type_in(page, "train-settings-n_embd", "1,024")
    expect(page.locator("#train-plan")).to_contain_text("width 1024")
    expect(refusal(page)).to_have_count(0)
    page.get_by_label("简体中文").check()
    expect(page.locator("#train-settings-causal_mask input")).to_have_value("(开)")


def test_a_number_may_pass_through_nonsense_while_it_is_typed(page):
    open_tab(page, "generate")
    box = page.locator("#generate-top_p input[type=number]")
    box.fill("7")
    expect(refusal(page)).to_contain_text("Top-p must be")
    box.fill("")
    box.press_sequentially("0.5", delay=80)
    expect(box).to_have_value("0.5")
    expect(refusal(page)).to_have_count(0)
    assert wait_until(lambda: plotted(page, "generate-bars", "data[1].y.length"))


def test_removing_a_text_asks_first(page):
    upload(page, "text-upload", "mine.txt", PROSE.encode())
    press(page, "Remove this text")
    press(page, "Keep it")
    press(page, "Remove this text")
    expect(page.locator("#text-removing")).to_contain_text("Remove “mine.txt")
    press(page, "Yes, remove")
    expect(page.locator("#text-choice input")).to_have_value("Shakespeare")


def cut_off(path):
    path.write_bytes(path.read_bytes()[:30])


@pytest.mark.parametrize("file", ["meta.json", "vocab.json"])
def test_a_damaged_text_spoils_only_itself(page, runs, file):
    upload(page, "text-upload", "mine.txt", PROSE.encode())
    expect(page.locator("#text-summary")).to_contain_text(f"{len(PROSE):,}")
    cut_off(next(runs.glob(f".texts/*/data/{file}")))
    cut_off(next(runs.glob(f".builtin/shakespeare*spread*/{file}")))
    page.reload()
    expect(refusal(page)).to_contain_text(f"{file} is damaged")
    expect(page.get_by_role("button", name="Remove this text")).to_be_visible()
    choose(page, "text-choice", "Shakespeare")
    expect(page.locator("#text-ids .ids")).to_be_visible()


def test_a_damaged_run_spoils_only_itself(page, runs, trained):
    good, bad = (Run(shutil.copytree(trained, runs / name)) for name in ("good", "bad"))
    bad.record_file.write_text(
        bad.record_file.read_text().replace('"created": ', '"created": "noon", "was": ')
    )
    shutil.copy(good.snapshot_file(0), good.folder / "snapshots" / "0 (1).safetensors")
    cut_off(good.data_folder / "vocab.json")
    open_tab(page, "attention")
    choose(page, "attention-model", "run")
    page.get_by_label("Over training").check()
    expect(page.locator("#attention-reading")).to_contain_text("at step 150")
    open_tab(page, "models")
    page.get_by_role("button", name="bad ⚠ damaged").click()
    expect(refusal(page)).to_contain_text("run.json is damaged")
    press(page, "Delete")
    press(page, "Yes, delete")
    expect(page.locator("#models-model input")).to_have_value("run")
    assert not bad.folder.exists()


def test_a_choice_holds_even_if_it_cannot_be_stored(page, runs):
    (runs / ".choices.json").mkdir()  # so that writing it fails, as on a full disk
    open_tab(page, "generate")
    choose(page, "generate-model", "Tang poems")
    expect(written(page)).to_have_text("春风")
    open_tab(page, "attention")
    settled(page)
    (runs / ".choices.json").rmdir()
    expect(page.locator("#attention-model input")).to_have_value("Tang poems")
