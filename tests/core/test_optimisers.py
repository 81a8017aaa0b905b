import pytest
import torch

from nanogpt.config import TrainConfig
from nanogpt.optim import configure_optimizer, get_lr
from nanogpt.recipe.muon import Muon, orthogonalize
from nanogpt.runs.folder import Run
from nanogpt.runs.wrappers import LossScaler, WrappedOptimizer
from tests.helpers import SMALL, finish, loud_model


def test_the_schedule_follows_the_clock():
    config = TrainConfig(seconds=10, schedule="linear", learning_rate=1)
    assert [get_lr(config, 50, spent) for spent in (0.1, 0.7, 1.0)] == pytest.approx([1, 0.5, 0])


def test_the_schedule_reaches_the_optimisers(tmp_path, prose, monkeypatch):
    rates, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(
        torch.optim.AdamW, "step", lambda self: (rates.append(self.param_groups[0]["lr"]), step(self))
    )
    finish(prose, tmp_path / "run", preset="tutorial", steps=20, **SMALL)
    assert 0 < rates[0] < rates[1] < rates[2] == pytest.approx(1e-3)
    assert rates[-1] == pytest.approx(1e-4, rel=0.1)


def test_weight_decay_is_for_matrices_only():
    optimizer = configure_optimizer(loud_model(bias=True), TrainConfig())
    decays = {
        (weight.dim(), group["weight_decay"])
        for group in optimizer.param_groups
        for weight in group["params"]
    }
    assert decays == {(2, 0.1), (1, 0.0)}


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_gradients_are_clipped_before_the_step(tmp_path, prose, monkeypatch, precision):
    norms, step = [], torch.optim.AdamW.step

    def measured(self):
        gradients = [weight.grad for group in self.param_groups for weight in group["params"]]
        norms.append(torch.nn.utils.get_total_norm(gradients).item())
        step(self)

    monkeypatch.setattr(torch.optim.AdamW, "step", measured)
    for clip in (0, 0.01):
        finish(
            prose,
            tmp_path / str(clip),
            preset="tutorial",
            steps=1,
            grad_clip=clip,
            precision=precision,
            **SMALL,
        )
    assert 0.3 < norms[0] < 10  # in float16 too, whose gradients travel 65,536 times as large
    assert norms[1] == pytest.approx(0.01, rel=0.01)


def test_an_overflow_in_float16_skips_its_step_and_lowers_the_scale():
    model = loud_model()
    scaler, before = LossScaler(model, {"scale": 1e38}), model.lm_head.weight.clone()
    optimizer = WrappedOptimizer([configure_optimizer(model, TrainConfig())], 0, scaler)
    with torch.autocast("cpu", torch.float16):
        _, loss = model(torch.tensor([[1, 2]]), torch.tensor([[2, 3]]))
    scaler.scale_gradients_of(loss)
    loss.backward()
    optimizer.step()
    assert (scaler.scale, optimizer.steps_taken) == (5e37, 1)
    assert torch.equal(model.lm_head.weight, before)


def test_muon_decays_its_weights():
    matrix = torch.nn.Parameter(torch.ones(4, 4))
    matrix.grad = torch.zeros(4, 4)
    Muon([matrix], lr=0.1, decay=0.5, dtype=torch.float32).step()
    torch.testing.assert_close(matrix.data, torch.full((4, 4), 0.95))


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_orthogonalizing_evens_out_the_singular_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    strengths = torch.linalg.svdvals(orthogonalize(matrices))
    assert strengths.min() > 0.6
    assert strengths.max() < 1.3
    assert not orthogonalize(torch.zeros(shape)).any()


@pytest.mark.parametrize("architecture", ["classic", "modern"])
def test_the_optimiser_does_not_change_the_initial_weights(tmp_path, prose, architecture):
    variants = {
        "muon": {"optimizer": "muon"},
        "adamw": {"optimizer": "adamw"},
        "plain": {"head_start": False},
    }
    for name, options in variants.items():
        finish(prose, tmp_path / name, steps=1, architecture=architecture, **SMALL | options)
    muon, adamw, plain = (Run(tmp_path / name).snapshot_file(0).read_bytes() for name in variants)
    assert muon == adamw
    assert (muon == plain) == (architecture == "modern")
    run = Run(tmp_path / "muon")
    assert run.history().evaluations[0].val_loss == pytest.approx(run.record.text.baselines.guessing, abs=0.1)
