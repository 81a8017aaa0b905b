"""Kills, full disks and bad files: a clear message each time, and the last good model survives."""

import errno
import json
import os
import pickle
import shutil

import pytest
import safetensors.torch
import torch

import nanogpt
from nanogpt.checkpoint import Checkpoint
from nanogpt.runs.folder import Run
from nanogpt.storage.model_file import HEADER_KEY, read_tensors, write_checkpoint
from tests.helpers import SMALL, assert_same_weights, finish, refused, start

# Trains until the given write, and dies in the middle of it with no chance to tidy up.
DIES_WRITING = """
import os, sys, itertools, nanogpt
from nanogpt.runs import monitor
monitor.SAVE_SECONDS = monitor.SAVE_PATIENCE = 0
writes = itertools.count()
def die(descriptor):
    if next(writes) == int(sys.argv[3]):
        os.ftruncate(descriptor, 100)
        os._exit(9)
os.fsync = die
list(nanogpt.train(sys.argv[1], sys.argv[2], **{options}))
"""


@pytest.mark.parametrize("write", [4, 30])
def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path, prose, write):
    options = SMALL | {"steps": 40, "dropout": 0.2}
    with start("-c", DIES_WRITING.format(options=options), prose, tmp_path / "killed", write) as victim:
        finish(prose, tmp_path / "whole", **options)
        assert victim.wait() == 9
    run = Run(tmp_path / "killed")
    with run.log_file.open("ab") as log:
        log.write(b'{"event": "progr')
    events = list(nanogpt.train(out=run.folder, resume=True, device="cpu"))
    assert (events[0].step > 0) == (write == 30)
    assert_same_weights(tmp_path / "whole", run.folder)
    assert [progress.step for progress in run.history().progress] == list(range(1, 41))
    assert not list(run.folder.rglob("*.partial"))


def test_what_a_kill_leaves_behind_does_no_harm(tmp_path, prose):
    with start("-c", DIES_WRITING.format(options=SMALL), prose, tmp_path / "run", 0) as victim:
        assert victim.wait() == 9
    assert list(tmp_path.glob("*.partial"))
    (tmp_path / ".mine.partial").touch()
    next(nanogpt.train(prose, tmp_path / "run", steps=3, **SMALL))
    assert [path.name for path in tmp_path.glob("*.partial")] == [".mine.partial"]
    Run(tmp_path / "run").stop_file.touch()
    assert finish(out=tmp_path / "run", resume=True).reason == "completed"


@pytest.mark.parametrize("name", ["data/meta.json", "data/vocab.json", "data/train.bin", "run.json"])
def test_a_file_that_is_cut_off_is_named(tmp_path, prose, name):
    next(nanogpt.train(prose, tmp_path / "run", steps=3, **SMALL))
    (tmp_path / "run" / name).write_bytes((tmp_path / "run" / name).read_bytes()[:30])
    with refused("damaged") as caught:
        finish(out=tmp_path / "run", resume=True)
    assert name in str(caught.value)


def test_a_full_disk(tmp_path, prose, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with refused("disk_full"):
        for event in nanogpt.train(prose, tmp_path / "run", steps=40, **SMALL):
            if event.step == 20:
                monkeypatch.setattr(os, "fsync", no_space)
    assert nanogpt.load(tmp_path / "run").info.step > 10
    assert not list(tmp_path.rglob("*.partial"))
    monkeypatch.undo()
    assert finish(out=tmp_path / "run", resume=True).steps == 40


def test_running_out_of_memory(tmp_path, prose, monkeypatch):
    monkeypatch.setattr("nanogpt.training.get_batch", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with refused("out_of_memory"):
        finish(prose, tmp_path / "run", steps=5, **SMALL)
    assert Run(tmp_path / "run").history().ending.error == "out_of_memory"
    assert nanogpt.load(tmp_path / "run").info.step == 0


def test_two_trainers_on_one_run(tmp_path, prose):
    first = nanogpt.train(prose, tmp_path / "run", steps=5, **SMALL)
    next(first)
    assert Run(tmp_path / "run").is_training()
    with start("-m", "nanogpt", "train", "--resume", "--out", tmp_path / "run") as second:
        assert "another process" in second.communicate()[1]
    assert list(first)[-1].steps == 5
    assert not Run(tmp_path / "run").is_training()


def rewritten(trained, change):
    weights, record = read_tensors(trained / "model.safetensors")
    change(weights, record)
    return safetensors.torch.save(weights, {HEADER_KEY: json.dumps(record)})


BAD_FILES = {
    "cut off": ("damaged_model", lambda run: (run / "model.safetensors").read_bytes()[:-50]),
    "empty": ("damaged_model", lambda _: b""),
    "pickle": ("pickled_model", lambda _: pickle.dumps({"weights": [1.0]})),
    "foreign": ("foreign_model", lambda _: safetensors.torch.save({"w": torch.ones(2)})),
    "newer": ("newer_format", lambda run: rewritten(run, lambda _, r: r.update(version=99))),
    "huge": (
        "damaged_model",
        lambda run: rewritten(run, lambda _, r: r["config"].update(n_embd=8192, n_layer=96)),
    ),
    "vocabulary": (
        "damaged_model",
        lambda run: rewritten(run, lambda _, r: r["tokenizer"].update(characters="ab")),
    ),
    "nan": ("damaged_model", lambda run: rewritten(run, lambda w, _: w["lm_head.bias"].fill_(torch.nan))),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_model_files(tmp_path, trained, kind):
    key, content = BAD_FILES[kind]
    (tmp_path / "bad.safetensors").write_bytes(content(trained))
    with refused(key):
        nanogpt.load(tmp_path / "bad.safetensors")


def test_a_newer_or_damaged_run_folder(tmp_path, trained):
    folder = shutil.copytree(trained, tmp_path / "run")
    for key, content in {"newer_format": '{"version": 99}', "damaged": '{"vers'}.items():
        (folder / "run.json").write_text(content)
        with refused(key):
            finish(out=folder, resume=True)


def test_a_compiled_model_loads_plainly(tmp_path, trained):
    lm = nanogpt.load(trained)
    write_checkpoint(
        tmp_path / "one.safetensors",
        Checkpoint(torch.compile(lm.model, backend="eager"), lm.tokenizer, lm.info),
    )
    assert nanogpt.load(tmp_path / "one.safetensors").generate(seed=1) == lm.generate(seed=1)
