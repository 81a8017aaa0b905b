from dataclasses import replace

import pytest

import nanogpt
from nanogpt.config import TrainConfig
from nanogpt.recipe.presets import make_plan
from nanogpt.runs.folder import Run
from nanogpt.support.device import Machine

CPU = Machine("cpu", "float32", 2)


def test_the_presets(trained):
    text = replace(Run(trained).record.text, vocab_size=65, train_tokens=10**6)
    plans = {name: make_plan(text, CPU, name, {}) for name in nanogpt.config.PRESETS}
    assert 50_000 <= plans["toy"][0].parameters <= 80_000
    assert 14e6 < plans["tutorial-large"][0].parameters < 16e6
    assert plans["tutorial"][1] == TrainConfig(steps=500, batch_size=16, warmup_steps=50, threads=2)
    assert plans["reference"][1] == TrainConfig(
        steps=2000, batch_size=12, warmup_steps=100, beta2=0.99, threads=2
    )
    assert plans["auto"][1].seconds == 60


@pytest.mark.parametrize(
    "machine", [CPU, Machine("cpu", "bfloat16", 16), Machine("cuda", "bfloat16", 1, 2e14)]
)
@pytest.mark.parametrize("vocab_size", [27, 5000])
@pytest.mark.parametrize("tokens", [90, 4500, 10**6, 10**8])
def test_auto_grows_with_the_budget_and_always_has_attention_to_show(trained, machine, vocab_size, tokens):
    text = replace(Run(trained).record.text, vocab_size=vocab_size, train_tokens=tokens)
    models = [make_plan(text, machine, "auto", {"seconds": seconds})[0] for seconds in (3, 10, 60, 300, 3600)]
    sizes = [model.parameters for model in models]
    assert sizes == sorted(sizes)
    assert all(model.n_layer >= 2 and model.n_head >= 2 for model in models)
