"""Texts as people have them, on the page."""

import json
import re

from playwright.sync_api import expect

from benchmarks.browser import open_tab
from nanogpt.texts.reading import open_text
from tests.browser.actions import choose, plotted, press, refusal, type_in, unfold, upload
from tests.helpers import CHINESE, SMALL, finish


def test_a_damaged_file_is_kept_until_its_encoding_is_picked(page):
    raw = CHINESE.encode("gbk")
    upload(page, "text-upload", "故事.txt", raw[:500] + raw[501:])
    expect(page.locator("#text-summary")).to_contain_text("The encoding of 故事.txt is unclear")
    open_tab(page, "train")
    expect(refusal(page)).to_contain_text("has not been read yet")
    page.reload()
    open_tab(page, "text")
    likeliest = page.locator(".options button").first
    expect(likeliest).to_contain_text("从前有一座山")
    likeliest.click()
    expect(page.locator("#text-summary .preview")).to_contain_text("从前有一座山")
    expect(page.locator("#text-summary")).to_contain_text("Damaged characters: 1.")
    expect(page.locator("#text-choice input")).to_have_value(re.compile("故事.txt · 1,"))


def test_a_field_is_picked_and_a_sorted_list_is_shuffled_unless_unticked(page):
    names = sorted(open_text("names").content.split())[:500]
    records = "".join(json.dumps({"country": "US", "given": name}) + "\n" for name in names)
    upload(page, "text-upload", "people.jsonl", records.encode())
    page.locator('.options [data-pick="given"]').click()
    expect(page.locator("#text-summary")).to_contain_text("its lines were shuffled")
    expect(page.locator("#text-summary .preview")).not_to_contain_text("\n".join(names[:3]))
    page.get_by_label("Shuffle the list").uncheck()
    expect(page.locator("#text-summary .preview")).to_contain_text("\n".join(names[:3]))
    expect(page.locator("#text-summary")).not_to_contain_text("shuffled")


def test_each_line_takes_its_own_direction(page):
    open_tab(page, "generate")
    expect(page.locator("#generate-output")).to_contain_text("ROMEO:")
    type_in(page, "generate-text", "دخل قطار.\nA train.")
    prompt = page.locator("#generate-output .writing b", has_text="A train")
    arabic, english = prompt.evaluate("b => [...b.getClientRects()].filter(r => r.width).map(r => r.left)")[
        -2:
    ]
    assert arabic > english + 400


def test_invisible_characters_have_upright_labels(page):
    open_tab(page, "attention")
    choose(page, "attention-model", "Untrained")
    expect(page.locator("#attention-text textarea")).to_have_value("hello")
    type_in(page, "attention-text", "寻寻 👩\u200d🌾❤\ufe0fि")
    expect(page.locator("#attention-chart .xtick")).to_have_text([*"寻寻␣👩‿🌾❤⬚", "◌ि"])
    assert plotted(page, "attention-chart", "layout.xaxis.tickangle") == 0


def test_a_chart_of_runs_on_different_splits_says_so(page, runs):
    for split in ("spread", "last"):
        finish("names", runs / f"split-{split}", split=split, steps=3, **SMALL)
    open_tab(page, "models")
    unfold(page, "Compare runs")
    expect(page.locator("#models-curves")).to_contain_text("Different validation splits")


def test_another_field_can_be_chosen_after_the_first(page):
    rows = [f"{n},Title of {n},The comment on number {n} is long\n" for n in range(40)]
    upload(page, "text-upload", "reviews.csv", "".join(["id,title,comment\n", *rows]).encode())
    page.locator('#text-summary [data-pick="title"]').click()
    press(page, "another field")
    page.locator('#text-summary [data-pick="comment"]').click()
    expect(page.locator("#text-summary .preview")).to_contain_text("The comment on number")
