"""The speed tricks give the plain model's gradients, or where they sample, the same on average."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import nanogpt
from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.recipe import shortlist
from nanogpt.recipe.short_windows import cut_up, short_window
from nanogpt.runs.folder import Run
from nanogpt.speed import kernels
from nanogpt.speed.halves import loss_in_halves
from nanogpt.support.builtin import asset
from tests.helpers import assert_same_weights, finish, loud_model

TWO_THREADS = {"threads": 2, "precision": "float32", "device": "cpu"}


@pytest.mark.parametrize("settings", [{}, {"architecture": "modern"}, {"without": "residuals"}], ids=str)
def test_two_halves_have_the_whole_batchs_loss_and_gradients(settings):
    whole = loud_model(**settings)
    halved, (x, y) = deepcopy(whole), torch.randint(11, (2, 5, 12))
    y[:2, :9] = -1  # as in pairs, so that the halves count unequally
    losses = whole(x, y)[1], loss_in_halves(lambda x, y, _: halved(x, y)[1], x, y, list(halved.parameters()))
    for loss in losses:
        (loss / 3).backward()
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*([weight.grad for weight in each.parameters()] for each in (whole, halved)))


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="this torch has no oneDNN")
@pytest.mark.parametrize("outputs", [8, 40])
def test_the_other_linear_kernel_is_the_same_function(outputs):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((3, 5, 16), (outputs, 16), (outputs,))]
    results = [function(*inputs) for function in (F.linear, kernels._OneDnnLinear.apply)]
    torch.testing.assert_close(*results)
    gradients = [torch.autograd.grad(result.sin().sum(), inputs) for result in results]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_shortlists_loss_is_near_the_true_one():
    lm = nanogpt.load("tang")
    tokens = lm.tokenizer.encode_array(asset("texts", "tang.txt").read_text("utf-8"))
    window = torch.from_numpy(tokens[:513].astype(np.int64))
    x, y = window[:-1].view(8, 64), window[1:].view(8, 64)
    sampled = shortlist.Shortlist(tokens, lm.tokenizer.vocab_size)
    losses = [sampled.loss(lm.model, x, y, np.random.default_rng(seed)).item() for seed in range(20)]
    assert np.mean(losses) == pytest.approx(lm.model(x, y)[1].item(), abs=0.1)
    assert len(set(losses)) == 20


def test_short_windows_keep_each_token_with_its_target_and_end_whole():
    assert short_window(nanogpt.GPTConfig(architecture="modern")) == 64
    assert short_window(nanogpt.GPTConfig()) == 256  # learned positions would never learn their later rows
    assert short_window(nanogpt.GPTConfig(architecture="modern", block_size=50)) == 50
    batch = torch.arange(512).view(2, 256)
    assert cut_up(batch, 64, step=1, fraction=0.5)[5].tolist() == list(range(320, 384))
    assert cut_up(batch, 64, step=16, fraction=0.5) is cut_up(batch, 64, step=1, fraction=0.95) is batch


def test_with_every_trick_a_resumed_run_is_the_same_and_its_loss_is_exact(tmp_path):
    options = TWO_THREADS | {"steps": 24, "block_size": 128, "batch_size": 4}
    ending = finish("tang", tmp_path / "whole", **options)
    for event in nanogpt.train("tang", tmp_path / "parts", **options):
        if event.step >= 10:
            break
    finish(out=tmp_path / "parts", resume=True, device="cpu")
    assert_same_weights(tmp_path / "whole", tmp_path / "parts")
    run = Run(tmp_path / "whole")
    assert ending.val_loss == pytest.approx(
        estimate_loss(nanogpt.load(run).model, run.dataset().val), abs=1e-4
    )
    assert ending.val_loss < run.record.text.baselines.guessing - 1


def test_two_threads_train_as_one_does(tmp_path, prose):
    for threads in (1, 2):
        finish(prose, tmp_path / str(threads), steps=3, **TWO_THREADS | {"threads": threads})
    assert_same_weights(tmp_path / "1", tmp_path / "2", tolerance=2e-3)
