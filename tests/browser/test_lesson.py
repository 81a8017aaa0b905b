"""Every step of the lesson, in both languages: do what it says, and see what it says will be seen."""

import html
import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import nanogpt
from benchmarks.browser import open_page
from benchmarks.harness import running_app
from demo.lesson.steps import steps_in
from nanogpt.support.messages import LANGUAGES, say
from tests.browser.actions import plotted, press, settled, type_in, written
from tests.helpers import wait_until

CHECKS = []


def step(check):
    CHECKS.append(check)


class Learner:
    """A page, and the language that it is in."""

    def __init__(self, page, language):
        self.page, self.language, self.english = page, language, language == "en"

    def press(self, key):
        press(self.page, say(key, self.language))
        settled(self.page)

    def text(self, name):
        settled(self.page)
        return self.page.locator(f"#{name}").inner_text()

    def numbers(self, name):
        return [float(n.replace(",", "")) for n in re.findall(r"\d[\d,]*\.?\d*", self.text(name))]

    def data(self, chart="inside-chart"):
        settled(self.page)
        self.page.wait_for_timeout(400)  # for Plotly
        return wait_until(lambda: plotted(self.page, chart, "data"))

    def slide(self, name, value):
        self.page.locator(f"#{name} input[type=range]").fill(str(value))

    def pick(self, panel, value):
        self.page.locator(f'#{panel} [data-pick="{value}"]').click()

    def generate(self):
        self.press("generate.go")
        return written(self.page).inner_text()

    def experiment(self):
        self.page.locator("#experiments-guess button").first.click()
        self.press("experiments.start")
        expect(self.page.locator("#experiments-twins header").first).to_be_visible(timeout=240_000)
        assert say("experiments.unclear", self.language) not in self.text("experiments-status")

    def scores(self):
        cards = self.page.locator("#experiments-twins header span").all_inner_texts()
        return [float(re.search(r"[\d.]+", card)[0]) for card in cards]


@step
def ids(me):
    assert me.numbers("text-summary")[1] == (63 if me.english else 2993)
    chips = [chip.split("\n") for chip in me.page.locator("#text-ids .ids span").all_inner_texts()]
    by_id = [name for name, _ in sorted(chips, key=lambda chip: int(chip[1])) if name != "␣"]
    assert by_id == sorted(by_id)


@step
def subwords(me):
    characters, subwords = (row.locator("span").count() for row in me.page.locator("#text-ids .ids").all())
    assert subwords < characters / 2


@step
def split(me):
    total, _, train, val = me.numbers("text-summary")[:4]
    assert (train + val, round(val / total, 2)) == (total, 0.1)


@step
def training(me):
    me.press("train.start")
    expect(me.page.locator("#train-samples .verdict")).to_be_visible(timeout=90_000)
    curve = me.data("train-chart")[1]["y"]
    guessing, frequencies, _ = (line["y0"] for line in plotted(me.page, "train-chart", "layout.shapes"))
    assert curve[0] == pytest.approx(guessing, abs=0.05)
    assert curve[-1] < frequencies
    assert me.page.locator("#train-samples .writing").count() >= 2


@step
def writing(me):
    expect(me.page.locator("#generate-model input")).to_have_value(re.compile(" 1$"))  # the one just trained
    before = written(me.page).inner_text()
    me.page.locator("#generate-bars .point").first.click(force=True)
    wait_until(lambda: len(written(me.page).inner_text()) == len(before) + 1)
    me.generate()
    wait_until(lambda: len(written(me.page).inner_text()) > 250)


@step
def temperature(me):
    def variety():
        me.generate()
        expect(me.page.locator("#generate-bars .point").first).to_be_visible()
        text = written(me.page).inner_text()
        return len({text[at : at + 8] for at in range(len(text))}) / len(text)

    assert variety() < 0.5
    type_in(me.page, "generate-temperature", "2")
    assert variety() > 0.95


@step
def top_k(me):
    kept, cut = me.data("generate-bars")
    assert (len(kept["y"]), sum(kept["y"])) == (3, pytest.approx(1, abs=0.01))
    assert len(cut["y"]) > 3


@step
def embedding(me):
    assert len(me.data()[1]["y"]) == 128
    assert "self.wte(idx)" in me.text("inside-below")


@step
def position(me):
    seen = []
    for place in (3, 17):
        me.pick("inside-tokens", f"token:{place}")
        seen.append([trace["y"] for trace in me.data()[1:]])
    (one, _, first_sum), (other, _, second_sum) = seen
    assert one == other and first_sum != second_sum


@step
def layer_norm(me):
    before, after = (np.std(trace["y"]) for trace in me.data())
    assert abs(math.log(after)) < abs(math.log(before))


@step
def qkv(me):
    assert "self.c_attn(x)" in me.text("inside-below")
    assert "4 × 32" in me.text("inside-diagram")


@step
def score(me):
    query, key, products = (np.array(trace["y"]) for trace in me.data())
    np.testing.assert_allclose(query * key, products, rtol=0.02, atol=0.02)
    me.pick("inside-choices", "key:0")
    assert me.data()[1]["y"] != list(key)


@step
def mask(me):
    weights = np.array(me.data("attention-chart")[4]["z"], dtype=float)
    assert np.isnan(weights[np.triu_indices(len(weights), 1)]).all()
    np.testing.assert_allclose(np.nansum(weights, axis=1), 1, atol=0.01)


@step
def mix(me):
    rows, total = me.data()[0]["z"], me.data()[-1]["y"]
    np.testing.assert_allclose(np.sum(rows, axis=0), total, atol=0.01)
    yield
    me.press("inside.forward")
    assert say("stage.merge", me.language) in me.text("inside-title")


@step
def residual(me):
    stream, added, total = (np.array(trace["y"]) for trace in me.data())
    np.testing.assert_allclose(stream + added, total, atol=0.01)
    assert me.page.locator("#inside-diagram .residual").count() == 2


@step
def mlp(me):
    (dots,) = (trace for trace in me.data() if trace.get("mode") == "markers")
    before, after = np.array(dots["x"]), np.array(dots["y"])
    assert len(before) == 512
    assert abs(after[before < 0]).max() < 0.18


@step
def logits(me):
    assert "self.lm_head.weight = self.transformer.wte.weight" in me.text("inside-below")


@step
def loss(me):
    text, losses = "To be, or not to be", me.data()[-1]["y"]
    starts = [at for at in range(1, len(text)) if text[at - 1] == " "]  # losses[n] is for text[n + 1]
    assert all(losses[at] < losses[at - 1] for at in starts)


@step
def untrained(me):
    assert np.mean(me.data()[-1]["y"]) == pytest.approx(math.log(63), abs=0.15)
    me.slide("inside-moment", 7)
    assert np.mean(me.data()[-1]["y"]) < 2


@step
def batch(me):
    x, y = (trace["text"] for trace in me.data())
    assert [row[1:] for row in x] == [row[:-1] for row in y]


@step
def gradient(me):
    assert "828,416" in me.text("inside-sentence")
    assert ".backward()" in me.text("inside-below")
    assert float(me.page.locator("#inside-diagram .part small").nth(1).inner_text()) > 0  # the embedding's


@step
def update(me):
    _, gradients, changes = (np.array(trace["y"]) for trace in me.data())
    assert (gradients * changes <= 0).mean() > 0.95
    marks = [part.split("\n") for part in me.page.locator("#inside-diagram .part").all_inner_texts()]
    norms = {say(f"part.{name}", me.language) for name in ("ln_1", "ln_2", "ln_f")}
    assert {part[-1] for part in marks if part[0] in norms} == {say("part.stays", me.language)}


@step
def step_size(me):
    before, after, *_ = me.numbers("inside-sentence")
    assert after < before
    me.slide("inside-rate", 10)
    before, after, *_ = me.numbers("inside-sentence")
    assert after > 2 * before


@step
def schedule(me):
    _, validation, star, rate = me.data("train-chart")
    assert rate["x"][int(np.argmax(rate["y"]))] == pytest.approx(500, abs=60)
    assert (rate["x"][-1], rate["y"][-1] < max(rate["y"]) / 5) == (5000, True)
    assert star["y"][0] < min(validation["y"]) + 0.05


@step
def no_mask(me):
    me.experiment()
    masked, unmasked = me.scores()
    assert unmasked < 0.25 < masked


@step
def no_attention(me):
    me.experiment()
    me.data("experiments-curves")
    whole, without = me.scores()
    assert whole < without > plotted(me.page, "experiments-curves", "layout.shapes[0].y0") - 0.1


@step
def memorising(me):
    me.experiment()
    *_, validation, training = (trace["y"] for trace in me.data("experiments-curves"))
    assert training[-1] < 0.5 and validation[-1] > min(validation) + 1
    expect(me.page.locator("#experiments-twins .copied").first).to_be_visible()


@step
def embeddings(me):
    def nearest():
        settled(me.page)
        return set(me.page.locator("#inside-side b").all_inner_texts()[:3])

    kin = set("eoi" if me.english else "西北南")
    assert len(nearest() & kin) < 2
    me.slide("inside-moment", 7)
    assert nearest() == kin


@step
def induction(me):
    me.pick("attention-reading", 14)
    settled(me.page)
    assert me.page.locator("#attention-reading .strong").all_inner_texts() == ["b"]
    expect(me.page.locator("#attention-reading .prediction b").first).to_have_text("b")
    yield
    me.page.get_by_label(say("attention.switch_off", me.language)).check()
    losses = [nanogpt.load("copy").attention("\nlumberjack lumberja", off).loss for off in ([], [(1, 0)])]
    assert losses[1] > losses[0] + 0.3
    assert all(f"{loss:.2f}" in me.text("attention-reading") for loss in losses)


@step
def rule(me):
    me.experiment()
    unseen, longer = me.scores()
    assert unseen > 90 > 10 > longer


@step
def ways_of_writing(me):
    me.experiment()
    plain, *others = me.scores()
    assert plain + 25 < min(others)


@step
def grokking(me):
    me.experiment()
    unseen, seen = (np.array(trace["y"]) > 0.8 for trace in me.data("experiments-curves"))
    assert seen.argmax() < unseen.argmax()


@step
def chat(me):
    me.experiment()
    base, tuned = me.scores()
    assert base < 10 and tuned > 70
    type_in(me.page, "experiments-request", "Zz" if me.english else "春风")
    expect(me.page.locator("#experiments-twins .writing").last).to_contain_text(
        "Zz" if me.english else "春风"
    )


@step
def saving(me):
    with me.page.expect_download() as download:
        me.press("models.download")
    assert nanogpt.load(download.value.path()).info.text == ("shakespeare" if me.english else "tang")


@pytest.fixture(scope="module")
def classroom(tmp_path_factory):
    """Shared, so that the second language need not train the same twins again."""
    with running_app(tmp_path_factory.mktemp("lesson") / "runs", "--classroom") as (address, _):
        yield address


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_step_shows_what_it_says(browser, classroom, language):
    page = open_page(browser, classroom, locale=language)
    me, lesson = Learner(page, language), page.locator("aside.lesson")
    expect(lesson).to_have_count(0)
    me.press("lesson.open")
    lesson.locator("li button").first.click()
    for each, check in zip(steps_in(language), CHECKS, strict=True):
        expect(lesson.locator("h3")).to_have_text(each.title)
        expect(lesson.locator(".to-notice")).to_have_count(0)
        press(page, each.button)
        expect(lesson.locator(".to-notice")).to_be_visible()
        expect(lesson.locator("details p:visible")).to_have_count(0)
        assert bool(each.result) == (each.link["tab"] == "experiments")
        settled(page)
        expect(page.locator("#{tab}-{at}".format(**each.link))).to_be_in_viewport()
        tab = page.locator(f"#tab-{each.link['tab']}")
        # A check that yields goes on to change the view, after the words in bold have been found in it.
        rest = check(me) or iter(())
        next(rest, None)
        for words in re.findall(r"<strong>(.*?)</strong>", each.notice + each.result):
            if words != say("experiments.start", language):  # which has been pressed, and now says Again
                expect(tab, each.title).to_contain_text(html.unescape(words), use_inner_text=True)
        next(rest, None)
        expect(page.locator("p.refusal")).to_have_count(0)
        assert tab.bounding_box()["x"] + tab.bounding_box()["width"] <= lesson.bounding_box()["x"]
        lesson.locator(".next").click()
    expect(lesson.locator("li")).to_have_count(len(CHECKS))
    page.context.close()
