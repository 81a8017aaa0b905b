"""Questions and answers on the page."""

from playwright.sync_api import expect

from benchmarks.browser import open_tab
from tests.browser.actions import choose, plotted, press, refusal, type_in, upload, written
from tests.helpers import wait_until

SUMS = [(f"{a}+{b}", a + b) for a in range(30) for b in range(30)]


def train(page, steps):
    page.get_by_label("By steps").check()
    type_in(page, "train-steps", str(steps))
    press(page, "Start training")
    expect(page.locator("#train-status")).to_contain_text("Finished", timeout=90_000)


def test_a_spreadsheet_goes_from_upload_to_an_accuracy_and_an_answer(page):
    rows = "Sum;Result\r\n" + "".join(f"{question};{answer}\r\n" for question, answer in SUMS)
    upload(page, "text-upload", "sums.csv", (rows + "7+<b>;\r\n").encode("utf-8-sig"))
    expect(refusal(page)).to_contain_text("Row 902 of sums.csv")
    upload(page, "text-upload", "sums.csv", rows.encode("utf-8-sig"))
    expect(page.locator("#text-summary td")).to_contain_text(["0+0", "0", "0+1", "1"])
    expect(page.locator("#text-ids .counted")).to_contain_text(["0", "∎"])

    press(page, "Next: train on this text →")
    train(page, 120)  # too few to get them all
    accuracy = wait_until(lambda: plotted(page, "train-accuracy", "data[0].y"))
    expect(page.locator("#train-accuracy .main-svg").first).to_be_in_viewport()
    assert accuracy[0] == 0 < accuracy[-1]
    expect(page.locator("#train-samples .verdict")).to_contain_text("unseen")

    press(page, "Write with this model →")
    expect(page.locator("#generate-mistakes td").first).to_be_visible()
    question, its, right = (page.locator("#generate-mistakes td").nth(cell).inner_text() for cell in range(3))
    type_in(page, "generate-text", question)
    press(page, "Answer")
    expect(written(page)).to_have_text(f"{question} ⇒ {its}∎")
    expect(page.locator("#generate-output")).to_contain_text(
        f"never saw this question. ✗ The right answer is “{right}”"
    )
    page.locator('[data-pick="inside:0"]').click()
    expect(page.locator("#inside-tokens")).to_contain_text(f"{question}⇒")
    page.get_by_label("One step of learning").check()
    expect(page.locator("#inside-sentence")).to_contain_text("Only the answers are targets")


def test_lines_with_a_separator_are_offered_as_pairs(page):
    upload(
        page,
        "text-upload",
        "sums.txt",
        "".join(f"{question}={answer}\n" for question, answer in SUMS).encode(),
    )
    page.get_by_role("button", name="Yes, read them as pairs").dblclick()
    expect(page.locator("#text-choice input")).to_have_value("sums.txt · 900 pairs")
    expect(refusal(page)).to_have_count(0)


def test_a_list_says_how_many_of_the_written_lines_are_new(page):
    choose(page, "text-choice", "First names")
    open_tab(page, "train")
    train(page, 300)
    press(page, "Write with this model →")
    type_in(page, "generate-text", "")
    type_in(page, "generate-seed", "1")
    press(page, "Generate")
    expect(page.locator("#generate-output")).to_contain_text("New lines:")
    page.get_by_label("Copied stretches").check()
    expect(page.locator("#generate-output .copied").first).to_be_attached()


def test_a_header_that_looks_like_a_pair_can_be_named_as_one(page):
    upload(
        page,
        "text-upload",
        "animals.csv",
        b"Latin,Ours\nfelis,cat\ncanis,dog\nbos,ox\nmus,mouse\navis,bird\n",
    )
    expect(page.locator("#text-summary td").first).to_have_text("Latin")
    press(page, "the first row is a header")
    expect(page.locator("#text-summary td").first).to_have_text("felis")
    press(page, "the first row is a pair too")
    expect(page.locator("#text-summary td").first).to_have_text("Latin")
