import numpy as np
import pytest
import torch

import nanogpt
from nanogpt.runs.one_step import one_step
from nanogpt.storage.model_file import weights_of
from nanogpt.support import builtin
from tests.helpers import loud_model


def test_it_is_one_step_of_adamw_on_a_copy():
    model = loud_model(dropout=0.5, bias=True)
    kept = {name: weight.clone() for name, weight in weights_of(model).items()}
    step = one_step(model, np.arange(200) * 7 % 11, lr=0.01, seed=3)
    torch.testing.assert_close(weights_of(model), kept, rtol=0, atol=0)
    np.testing.assert_array_equal(step.x[:, 1:], step.y[:, :-1])

    _, loss = model(torch.from_numpy(step.x), torch.from_numpy(step.y))
    loss.backward()
    assert step.losses_before.mean() == pytest.approx(loss.item())
    for name, weight in model.named_parameters():
        update = step.updates[name.removeprefix("transformer.")]
        assert update.gradient_norm == pytest.approx(weight.grad.norm().item(), rel=1e-3)
        assert update.decays == (weight.dim() == 2)
        shrunk = update.before * (1 - 0.01 * 0.1 * update.decays)
        moved = 0.01 * update.gradient / (np.abs(update.gradient) + 1e-8)
        np.testing.assert_allclose(update.after, shrunk - moved, atol=1e-5)


@pytest.mark.parametrize(("name", "text"), builtin.MODELS.items())
def test_a_small_step_helps_and_a_large_one_harms(name, text):
    lm = nanogpt.load(name)
    tokens = lm.tokenizer.encode_array(builtin.asset("texts", f"{text}.txt").read_text("utf-8")[:50_000])
    for seed in range(5):
        small, large = (one_step(lm.model, tokens, lr, seed) for lr in (0.0001, 0.3))
        assert small.losses_after.mean() < small.losses_before.mean() < large.losses_after.mean()
