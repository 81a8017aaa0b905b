"""What users stored with format version 1 opens whole. No change may break this, or alter `version-1/`."""

import json
import shutil
from pathlib import Path

import pytest

import nanogpt
from demo.jobs.queue import Jobs
from demo.server.lab import Lab
from demo.server.limits import Limits
from demo.server.visitors import Visitor
from demo.store import library, texts
from nanogpt.runs.folder import Run
from nanogpt.support.device import Machine
from tests.helpers import SMALL, finish

STORED = Path(__file__).parent / "version-1"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
TEXT = (STORED / "input.txt").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_gives_the_same_numbers(name):
    lm, expected = nanogpt.load(f"runs/{name}/model.safetensors"), EXPECTED[name]
    assert lm.generate("the", max_new_tokens=12, temperature=0) == expected["greedy"]
    assert lm.attention("the end").weights[1, 1, -1] == pytest.approx(expected["weights"], abs=1e-5)
    assert lm.evaluate("input.txt").val_loss == pytest.approx(expected["val_loss"], abs=1e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stopped_run_resumes_to_the_same_loss(name):
    events = list(nanogpt.train("input.txt", f"runs/{name}", resume=True, device="cpu"))
    assert (events[0].step, events[-1].steps) == (6, 12)
    # Dropout draws other random numbers with another version of torch.
    tolerance = 0.05 if Run(f"runs/{name}").record.model.dropout else 1e-3
    assert events[-1].val_loss == pytest.approx(EXPECTED[name]["resumed_val_loss"], abs=tolerance)
    assert [progress.step for progress in Run(f"runs/{name}").history().progress] == list(range(1, 13))


def test_a_run_that_never_took_a_step_resumes():
    assert finish(out="runs/unstarted", resume=True, device="cpu").steps == 12


def test_a_finished_run_has_its_history_and_snapshots_and_can_be_fine_tuned():
    run = Run("runs/finished")
    assert run.history().finished
    assert [nanogpt.load(run.snapshot_file(step)).info.step for step in run.snapshot_steps()] == [0, 1, 2]
    assert finish("input.txt", "tuned", init_from=run.folder, steps=2).steps == 2


@pytest.mark.parametrize(("name", "settings"), [("char", {}), ("bpe", {"tokenizer": "bpe", "bpe_size": 270})])
def test_a_prepared_text_reads_back_and_trains_as_it_is(name, settings):
    assert nanogpt.prepare("input.txt", f"prepared/{name}", **settings).text().content == TEXT
    assert finish(f"prepared/{name}", "new", steps=2, **SMALL).steps == 2
    assert Path("new/data/val.bin").read_bytes() == Path(f"prepared/{name}/val.bin").read_bytes()


def test_the_page_finds_everything():
    lab = Lab(Path("runs").resolve(), False, Limits(), Jobs([], 60, 60), Machine("cpu", "float32", 1))
    owner = Visitor(lab, None, "en")
    names = {entry.name for entry in library.entries(owner) if entry.own}
    assert names == {*EXPECTED, "finished", "unstarted", "uploaded"}
    assert library.find(owner, library.last_chosen(owner)).name == "uploaded"
    assert texts.open_dataset(owner, texts.last_chosen(owner)).text().content == TEXT
