import re

import numpy as np
import pytest

import nanogpt
from nanogpt.analysis.copying import copied
from nanogpt.attention import label_heads
from nanogpt.runs.folder import Run
from nanogpt.support import builtin
from nanogpt.texts.reading import open_text
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import PROSE, loud_model, refused


def test_weights_are_the_softmax_of_the_masked_scores(trained):
    seen = nanogpt.load(trained).attention("hello")
    assert seen.labels == list("hello")
    assert seen.weights.shape == (2, 2, 5, 5)
    odds = np.tril(np.exp(seen.scores))
    np.testing.assert_allclose(seen.weights, odds / odds.sum(-1, keepdims=True), atol=1e-6)
    assert not np.triu(seen.weights, 1).any()


def test_a_long_text_gets_a_window_on_its_end(trained):
    seen = nanogpt.load(trained).attention(PROSE[:500])
    assert ("".join(seen.labels), seen.skipped) == (PROSE[468:500], 468)


def test_texts_with_little_to_show(trained):
    lm = nanogpt.load(trained)
    assert lm.attention("a").weights.tolist() == [[[[1.0]]] * 2] * 2
    with refused("nothing_known"):
        lm.attention("你好")
    with refused("nothing_typed"):
        lm.attention("")
    with refused("no_such_head"):
        lm.attention("the", silenced=[(2, 0)])


def test_copying_rests_on_the_induction_heads():
    lm = nanogpt.load("copy")
    induction = [head for head, label in label_heads(lm).items() if label.kind == "induction"]
    text = "\nlumberjack lumberja"
    whole, without = lm.attention(text), lm.attention(text, silenced=induction)
    assert whole.weights[induction[0]][-1].argmax() == text.index("c")
    assert lm.tokenizer.decode(whole.predicted[-1, :1]) == "c"
    assert without.loss > whole.loss + 0.5


def test_random_heads_get_no_special_name():
    lm = nanogpt.LanguageModel(loud_model(block_size=64), CharTokenizer("abcdefghijk"))
    assert {label.kind for label in label_heads(lm).values()} <= {"broad"}


def test_copied_stretches_are_found_exactly():
    training = np.random.default_rng(0).integers(50, size=200_000)
    written = [50, *training[65_530:65_551], 51, *training[100:119], 52]
    assert copied(written, training, 20).tolist() == [False] + [True] * 21 + [False] * 21


@pytest.mark.parametrize("name", builtin.MODELS)
def test_built_in_models_come_from_the_built_in_texts(name):
    run = Run(builtin.asset("models", name))
    assert run.record.text.fingerprint == open_text(builtin.MODELS[name]).fingerprint()
    assert run.history().finished
    assert len(run.snapshot_steps()) == 8


def test_tang_writes_in_metre():
    couplets = nanogpt.load("tang").generate(max_new_tokens=3000, seed=0).split()[:-1]
    regular = [re.fullmatch(r"\w{5}，\w{5}。|\w{7}，\w{7}。", couplet) is not None for couplet in couplets]
    assert np.mean(regular) >= 0.95


def test_a_prompt_of_verse_begins_its_line():
    lm = nanogpt.load("tang")
    couplets = [lm.generate("床前明月光，", max_new_tokens=8, seed=seed).split()[0] for seed in range(20)]
    assert sum(len(couplet) == 12 for couplet in couplets) >= 19
    assert len(nanogpt.load("shakespeare").read("To be").tokens) == 5


def test_shakespeare_writes_real_words():
    known = set(re.findall(r"[a-z]+", open_text("shakespeare").content.lower()))
    written = re.findall(r"[a-z]+", nanogpt.load("shakespeare").generate(max_new_tokens=4000, seed=0).lower())
    assert np.mean([word in known for word in written]) >= 0.92
