"""The trace, and what is worked out from it."""

import numpy as np
import pytest
import torch

import nanogpt
from nanogpt.analysis.embeddings import commonest, flat_map, nearest, similarities, spaced
from nanogpt.analysis.lens import attribute, logit_lens
from nanogpt.analysis.neurons import favourite_passages, survey
from nanogpt.runs.folder import Run
from nanogpt.support import builtin
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import loud_model, refused

KINDS = [
    {},
    {"bias": True, "position": "sinusoidal"},
    {"architecture": "modern"},
    {"architecture": "modern", "bias": True, "without": "attention"},
]


def loud(**settings):
    return nanogpt.LanguageModel(loud_model(**settings), CharTokenizer("abcdefghijk"))


def tokens_of(lm, text):
    return lm.tokenizer.encode_array(builtin.asset("texts", f"{text}.txt").read_text("utf-8"))


def test_a_trace_has_the_passs_values_by_name():
    lm = nanogpt.load("classic")
    trace = lm.trace("To be")
    assert (trace["h.0.mlp"].shape, trace["h.3.attn.q"].shape) == ((5, 128), (4, 5, 32))
    np.testing.assert_allclose(trace["h.1"], trace["h.0"] + trace["h.1.attn"] + trace["h.1.mlp"], atol=1e-5)
    seen = lm.attention("To be")
    np.testing.assert_array_equal(trace["h.2.attn.weights"], seen.weights[2])
    assert trace.losses().mean() == pytest.approx(seen.loss)
    assert trace.labels == list("To be")
    assert len(repr(trace)) < 100


def test_changing_a_trace_does_not_change_the_model():
    lm = loud()
    before = lm.trace("abc")["lm_head"]
    for values in lm.trace("abc").values():
        values[:] = 0
    np.testing.assert_array_equal(lm.trace("abc")["lm_head"], before)


def test_a_trace_says_what_it_left_out():
    trace = loud().trace("a" * 20 + "?b")
    assert (len(trace.tokens), trace.skipped, trace.unknown) == (12, 9, "?")
    with refused("nothing_known"):
        loud().trace("?")


@pytest.mark.parametrize("settings", KINDS, ids=str)
def test_the_lens_ends_at_the_models_own_guess(settings):
    lm = loud(**settings)
    trace = lm.trace("badge")
    guesses = logit_lens(lm.model, trace, 3)
    np.testing.assert_allclose(guesses[-1], trace.probabilities(3), atol=1e-5)
    del lm.model.transformer.h[1:]
    np.testing.assert_allclose(guesses[1], lm.trace("badge").probabilities(3), atol=1e-5)


@pytest.mark.parametrize("settings", KINDS, ids=str)
def test_the_parts_add_up_to_the_logit(settings):
    lm = loud(**settings)
    trace = lm.trace("badge")
    parts = attribute(lm.model, trace, 3, token=5)
    assert sum(map(np.sum, vars(parts).values())) == pytest.approx(trace["lm_head"][3, 5], abs=1e-4)


def test_the_induction_head_is_the_head_that_pushes_a_copied_letter():
    lm = nanogpt.load("copy")
    trace = lm.trace("lumberjack lum")
    parts = attribute(lm.model, trace, -1, lm.tokenizer.encode("b")[0])
    strongest = divmod(int(parts.heads.argmax()), 2)
    assert nanogpt.attention.label_heads(lm)[strongest].kind == "induction"


def test_the_compass_points_gather_on_the_map_as_the_model_trains():
    run, lm = Run(builtin.asset("models", "tang")), nanogpt.load("tang")
    east, *others = lm.tokenizer.encode("东西南北")
    assert set(nearest(similarities(lm.model, east), east, 3)) == set(others)

    tokens = list(dict.fromkeys([*commonest(tokens_of(lm, "tang"), lm.tokenizer.vocab_size, 200), *others]))
    final = flat_map(lm.model, tokens)
    first = flat_map(nanogpt.load(run.snapshot_file(0)).model, tokens, like=final)

    def ranks(points):
        order = np.linalg.norm(points - points[tokens.index(east)], axis=1).argsort().argsort()
        return [order[tokens.index(other)] for other in others]

    assert max(ranks(spaced(final))) < 10
    assert np.mean(ranks(spaced(first))) > 30  # though it started from the final map


def test_a_neurons_first_passage_is_where_it_fires_most():
    lm = nanogpt.load("copy")
    found = survey(lm.model, tokens_of(lm, "copy")[:3000])
    passages, firing = favourite_passages(lm.model, found, layer=1, neuron=7)
    recorder = nanogpt.recorder.Recorder()
    lm.model(torch.from_numpy(found.windows), record=recorder)
    everywhere = recorder.values["h.1.mlp.gelu"][..., 7].detach().numpy()
    np.testing.assert_allclose(firing.max(axis=1), np.sort(everywhere.max(axis=1))[::-1][:7], atol=1e-5)
    np.testing.assert_array_equal(passages[0], found.windows[everywhere.max(axis=1).argmax()])
