import pytest
import torch

import nanogpt
from nanogpt.runs.creation import create_run
from nanogpt.runs.folder import Run
from nanogpt.runs.pacing import Follower
from nanogpt.runs.ranks import Ranks
from nanogpt.runs.state import TrainingState
from nanogpt.support.device import describe
from tests.helpers import SMALL, finish

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
ON_GPU = SMALL | {"device": "cuda"}


@pytest.mark.parametrize(
    "options", [{}, {"precision": "float16"}, {"preset": "tutorial"}, {"compile": True}], ids=str
)
def test_a_gpu_model_learns_and_loads_on_a_cpu(tmp_path, prose, options):
    ending = finish(prose, tmp_path / "run", steps=300, dropout=0.1, **ON_GPU | options)
    assert ending.val_loss < Run(tmp_path / "run").record.text.baselines.pairs + 0.3
    on_cpu, on_gpu = nanogpt.load(tmp_path / "run"), nanogpt.load(tmp_path / "run", device="cuda")
    assert on_cpu.evaluate(prose).val_loss == pytest.approx(ending.val_loss, abs=1e-3)
    assert on_cpu.generate("the", max_new_tokens=50, seed=1) == on_gpu.generate(
        "the", max_new_tokens=50, seed=1
    )


def test_a_gpu_run_resumes_on_a_cpu(tmp_path, prose):
    for event in nanogpt.train(prose, tmp_path / "run", steps=20, **ON_GPU):
        if event.step == 10:
            break
    assert finish(out=tmp_path / "run", resume=True, device="cpu").steps == 20


@pytest.mark.parametrize("preset", ["auto", "tutorial"])
def test_a_step_never_waits_for_the_gpu(tmp_path, prose, preset):
    device = torch.device("cuda")
    run = create_run(
        prose, tmp_path / "run", describe(device), preset=preset, steps=9, dropout=0.1, precision="bfloat16"
    )
    loop = TrainingState(run, device, Ranks()).loop(Follower())
    next(loop)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = next(loop).loss
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
