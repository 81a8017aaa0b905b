"""Models of the student's own."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import nanogpt
from tests import theirs
from tests.helpers import PROSE, SMALL, assert_same_weights, refused


class ReluMLP(nanogpt.MLP):
    def __init__(self, config, name):
        super().__init__(config, name)
        self.gelu = nn.ReLU()


class Myopic(nanogpt.CausalSelfAttention):
    def mask(self, queries, keys, device):
        return super().mask(queries, keys, device).triu(keys - queries - 1)


class WithRelu(nanogpt.CustomGPT):
    mlp = ReluMLP


class WithTheirs(nanogpt.CustomGPT):
    mlp, attention = theirs.MLP, Myopic


class LastOnly(theirs.GPT):
    """As nanoGPT's, which without targets scores only the last position."""

    def forward(self, idx, targets=None):
        logits, loss = super().forward(idx, targets)
        return logits if targets is not None else logits[:, -1:], loss


def fitted(tmp_path, model=None, steps=60, **options):
    return nanogpt.fit(PROSE, out=tmp_path / "run", model=model, steps=steps, **SMALL | options)


@pytest.mark.parametrize("model", [theirs.GPT, LastOnly, WithRelu, WithTheirs])
def test_a_class_trains_and_loads_only_with_itself(tmp_path, model):
    run = fitted(tmp_path, model)
    assert run.val_loss < run.record.text.baselines.frequencies
    assert run.record.model_class == model.__name__
    with refused("needs_class"):
        nanogpt.load(run.folder)
    with refused("other_code"):
        nanogpt.load(run.folder, model=nanogpt.GPT)
    lm = nanogpt.load(run.folder, model=model)
    assert lm.evaluate(PROSE).val_loss == pytest.approx(run.val_loss, abs=1e-5)
    assert run.history().samples[-1].text == lm.sample_text()
    assert len(lm.generate("the", max_new_tokens=50)) == 53  # beyond its context


def test_a_changed_part_keeps_the_trace_and_is_not_bypassed_by_the_fast_kernel(tmp_path):
    lm = fitted(tmp_path, WithTheirs, steps=5).lm
    trace = lm.trace("the cat")
    assert not np.tril(trace["h.1.attn.weights"], -2).any()
    assert trace["h.0.mlp"].shape == (7, 32)
    unrecorded, _ = lm.model(torch.tensor([trace.tokens]))
    np.testing.assert_allclose(unrecorded[0].detach(), trace["lm_head"], atol=1e-5)


@pytest.mark.parametrize(
    ("owner", "name", "patch", "key"),
    [
        (nanogpt.model, "MLP", ReluMLP, "needs_class"),
        (nanogpt.MLP, "forward", lambda self, x, record: self.c_proj(self.c_fc(x).relu()), "other_code"),
    ],
)
def test_a_patched_mlp_does_not_load_as_ours(tmp_path, monkeypatch, owner, name, patch, key):
    with monkeypatch.context() as patched:
        patched.setattr(owner, name, patch)
        assert fitted(tmp_path).lm.generate("the")
    with refused(key):
        nanogpt.load(tmp_path / "run")


def test_a_run_resumes_only_with_its_class(tmp_path):
    whole = fitted(tmp_path, theirs.GPT)
    for event in nanogpt.train(PROSE, tmp_path / "parts", model=theirs.GPT, steps=60, **SMALL):
        if event.step > 20:
            break
    with refused("needs_class"):
        nanogpt.fit(out=tmp_path / "parts", resume=True)
    assert_same_weights(
        whole.folder, nanogpt.fit(out=tmp_path / "parts", resume=True, model=theirs.GPT).folder
    )


def test_their_class_learns_pairs_though_it_knows_no_answer_mask(tmp_path):
    run = nanogpt.fit("reversal", out=tmp_path / "run", model=theirs.GPT, steps=60)
    assert run.val_loss < run.record.text.baselines.frequencies
    with refused("no_named_points"):
        run.lm.trace("abc")


def test_a_mistake_in_a_class_leaves_no_run(tmp_path):
    class LogitsAlone(theirs.GPT):
        def forward(self, idx, targets=None):
            return super().forward(idx)[0]

    with refused("not_logits_and_loss"):
        fitted(tmp_path, LogitsAlone)
    assert not list(tmp_path.iterdir())


def test_a_beginners_mistakes_are_named(tmp_path):
    class Misspelt(nanogpt.CustomGPT):
        attn = Myopic

    def with_fixed_vocabulary(size):
        return lambda config: theirs.GPT(replace(config, vocab_size=size))

    mistakes = [
        ("not_a_class", theirs.GPT(nanogpt.GPTConfig())),
        ("unknown_part", Misspelt),
        ("class_failed", with_fixed_vocabulary(5)),
        ("class_failed", with_fixed_vocabulary(65)),
    ]
    for key, model in mistakes:
        with refused(key):
            fitted(tmp_path, model)
    assert not list(tmp_path.iterdir())


def test_a_run_does_not_resume_with_edited_code(tmp_path, monkeypatch):
    for event in nanogpt.train(PROSE, tmp_path / "run", model=theirs.GPT, steps=200, **SMALL):
        if event.step > 60:
            break
    monkeypatch.setattr(theirs.MLP, "forward", lambda self, x: self.c_proj(self.c_fc(x).relu()))
    with refused("other_code"):
        nanogpt.fit(out=tmp_path / "run", resume=True, model=theirs.GPT)


def test_dropout_that_is_never_switched_off_is_not_taken_for_other_code(tmp_path, monkeypatch):
    monkeypatch.setattr(theirs.MLP, "forward", lambda self, x: nn.functional.dropout(x, 0.3))
    assert nanogpt.load(fitted(tmp_path, theirs.GPT), model=theirs.GPT).generate("the").startswith("the")
