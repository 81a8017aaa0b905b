"""Choosing a device, with stand-ins for the hardware."""

from dataclasses import replace

import pytest
import torch

from nanogpt.recipe.presets import make_plan
from nanogpt.runs.folder import Run
from nanogpt.support.device import Machine, pick_device, unsupported_gpu
from tests.helpers import SMALL_FLAGS, environment, refused, start

BUILDS = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def hardware(monkeypatch):
    def install(cuda=None, mps=False, processes=1):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda is not None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda is not None))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILDS)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: cuda)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Some Card")
        monkeypatch.setattr(torch.mps, "device_count", lambda: int(mps))
        for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
            monkeypatch.setenv(name, str(processes))

    return install


@pytest.mark.parametrize("capability", [(6, 0), (6, 1), (7, 0)])
def test_a_card_that_torch_was_not_built_for_is_passed_over(hardware, capability):
    hardware(cuda=capability)
    assert (pick_device("auto").type, unsupported_gpu()) == ("cpu", "Some Card")
    with refused("unsupported_gpu"):
        pick_device("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (12, 0), (13, 0)])
def test_other_cards_are_used(hardware, capability):
    hardware(cuda=capability)
    assert pick_device("auto").type == "cuda"


def test_apple_silicon_trains_small_models_on_its_cpu(hardware):
    hardware(mps=True)
    assert [pick_device("auto", size).type for size in (830_000, 15_000_000)] == ["cpu", "mps"]
    assert pick_device("mps").type == "mps"


@pytest.mark.parametrize("preset", ["auto", "tutorial"])
def test_mps_is_given_no_more_work_than_the_cpu(trained, preset):
    text = replace(Run(trained).record.text, train_tokens=10**7)
    on_cpu, on_mps = (make_plan(text, Machine(device, "float32", 4), preset, {}) for device in ("cpu", "mps"))
    assert on_mps == on_cpu


@pytest.mark.parametrize(
    ("machine", "name", "key"),
    [({"mps": True}, "mps", "mps_alone"), ({"cuda": (8, 6)}, "cuda", "too_few_gpus")],
)
def test_two_processes_do_not_share_one_gpu(hardware, machine, name, key):
    hardware(processes=2, **machine)
    assert pick_device("auto", 10**8).type == "cpu"
    with refused(key):
        pick_device(name)


def test_compiling_without_a_compiler_is_one_line_and_leaves_no_folder(tmp_path):
    bare = environment(CXX=str(tmp_path / "none"), TORCHINDUCTOR_CACHE_DIR=str(tmp_path / "cache"))
    arguments = ["train", "names", "--compile", "--steps", 2, "--out", tmp_path / "run", *SMALL_FLAGS]
    with start("-m", "nanogpt", *arguments, env=bare) as process:
        errors = process.communicate()[1]
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert "C++ compiler" in errors
    assert not (tmp_path / "run").exists()
