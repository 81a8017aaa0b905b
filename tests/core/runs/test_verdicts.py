import pytest

import nanogpt
from nanogpt.runs.folder import Run
from nanogpt.texts.reading import open_text
from nanogpt.texts.text import Text
from tests.helpers import PROSE, SMALL, finish

PLAYS, POEMS = (open_text(name).content for name in ("shakespeare", "tang"))


def assert_last_sample_is_the_kept_models(folder):
    lm, sample = nanogpt.load(folder), Run(folder).history().samples[-1]
    assert (sample.step, sample.text) == (lm.info.step, lm.sample_text())


def test_a_repeated_text_is_not_praised(tmp_path):
    assert finish(Text("", PROSE[:1000] * 10), tmp_path / "run", steps=60, **SMALL).verdict == "repeated"


@pytest.mark.parametrize("text", [PLAYS[:50_000], POEMS[:2000]], ids=["english", "tiny chinese"])
@pytest.mark.parametrize("preset", ["auto", "toy"])
def test_a_learning_rate_too_small_learns_nothing(tmp_path, text, preset):
    ending = finish(Text("", text), tmp_path / "run", preset=preset, steps=40, learning_rate=1e-6, **SMALL)
    assert ending.verdict == "not_learned"


def test_a_tiny_text_keeps_the_last_model_which_recites(tmp_path):
    ending = finish(Text("", POEMS[:600]), tmp_path / "run", seconds=3000, device="cpu")
    assert (ending.verdict, ending.best_step) == ("reciting", ending.steps)
    assert nanogpt.load(tmp_path / "run").generate(POEMS[:18], max_new_tokens=10, temperature=0) in POEMS
    assert_last_sample_is_the_kept_models(tmp_path / "run")


@pytest.mark.parametrize("preset", ["auto", "tutorial"])
def test_a_small_text_ends_a_long_budget_early_and_keeps_its_best_model(tmp_path, preset):
    options = SMALL | {"warmup_steps": 5, "learning_rate": 0.01, "weight_decay": 0, "dropout": 0}
    ending = finish(Text("", PLAYS[:3500]), tmp_path / "run", seconds=3000, preset=preset, **options)
    assert (ending.reason, ending.verdict) == ("memorising", "too_little_text")
    losses = [evaluation.val_loss for evaluation in Run(tmp_path / "run").history().evaluations]
    assert ending.val_loss <= min(losses) + 1e-5
    assert_last_sample_is_the_kept_models(tmp_path / "run")


def test_the_last_sample_after_a_stop_or_a_blow_up(tmp_path, prose):
    next(event for event in nanogpt.train(prose, tmp_path / "a", steps=99, **SMALL) if event.step == 13)
    finish(prose, tmp_path / "b", steps=99, learning_rate=1e6, **SMALL)
    for folder in "ab":
        assert_last_sample_is_the_kept_models(tmp_path / folder)
