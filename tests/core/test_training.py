import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import nanogpt
from nanogpt import training
from nanogpt.config import TrainConfig
from nanogpt.data import get_batch
from nanogpt.optim import configure_optimizer
from nanogpt.runs import monitor, pacing
from nanogpt.runs.events import Evaluated, Progress, Sampled, Started
from nanogpt.runs.folder import Run
from nanogpt.runs.tricks import HurriedOptimizer
from nanogpt.runs.verdicts import verdict
from nanogpt.speed.cpu import CoreWatcher
from nanogpt.storage.model_file import read_tensors, write_tensors
from nanogpt.support.clock import Clock
from nanogpt.support.device import describe
from nanogpt.texts.text import Text
from nanogpt.training import Pace, train_loop
from tests.helpers import CHINESE, PROSE, SMALL, assert_same_weights, finish, refused


def stop_at(step, *arguments, **options):
    for event in nanogpt.train(*arguments, **options):
        if event.step >= step:
            break


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_learns_and_reports(trained):
    run = Run(trained)
    history = run.history()
    assert history.ending.val_loss < run.record.text.baselines.pairs
    assert history.ending.val_loss == pytest.approx(nanogpt.load(trained).evaluate(Text("", PROSE)).val_loss)
    assert history.samples[0].step == 0
    assert history.samples[-1].step == history.progress[-1].step == 150
    assert verdict(run.record, history) == "improving"


@pytest.mark.parametrize("preset", ["auto", "tutorial", "toy"])
def test_stopping_and_resuming_gives_the_same_weights(tmp_path, prose, preset):
    options = SMALL | {"steps": 20, "dropout": 0.2, "preset": preset, "seed": 5}
    finish(prose, tmp_path / "whole", **options)
    stop_at(10, prose, tmp_path / "parts", **options)
    torch.rand(3)  # the caller's own random numbers are none of training's business
    events = list(nanogpt.train(out=tmp_path / "parts", resume=True, device="cpu"))
    assert (events[0].step, events[-1].steps) == (10, 20)
    assert_same_weights(tmp_path / "whole", tmp_path / "parts")


def test_watching_does_not_disturb_training(tmp_path, prose, monkeypatch):
    options = SMALL | {"steps": 30, "dropout": 0.2}
    finish(prose, tmp_path / "usual", **options)
    monkeypatch.setattr(monitor, "SAMPLING_SHARE", 1e9)
    monkeypatch.setattr(pacing, "EVALUATIONS", 30)
    state = torch.get_rng_state()
    events = list(nanogpt.train(prose, tmp_path / "watched", **options))
    assert sum(isinstance(event, Sampled) for event in events) > 10
    assert torch.equal(state, torch.get_rng_state())
    assert_same_weights(tmp_path / "usual", tmp_path / "watched")


def test_accumulation_changes_nothing_but_memory(tmp_path, prose):
    for parts in (1, 4):
        finish(prose, tmp_path / str(parts), preset="reference", steps=5, accumulation=parts, **SMALL)
    assert_same_weights(tmp_path / "1", tmp_path / "4", tolerance=1e-4)


@pytest.mark.parametrize("step", [0, 1])
def test_the_earliest_stop_leaves_a_model_and_can_resume(tmp_path, prose, step):
    stop_at(step, prose, tmp_path / "run", steps=6, **SMALL)
    assert len(nanogpt.load(tmp_path / "run").generate(max_new_tokens=5)) == 5
    assert finish(out=tmp_path / "run", resume=True).steps == 6


def test_a_run_by_the_clock_ends_by_the_clock(tmp_path):
    ending = finish("shakespeare", tmp_path / "run", seconds=0.5)
    assert ending.reason == "completed"
    assert ending.seconds >= 0.5


def test_a_run_ends_at_the_step_that_uses_up_its_seconds(tmp_path, prose, monkeypatch):
    batches = []
    monkeypatch.setattr(training, "get_batch", lambda *arguments: batches.append(0) or get_batch(*arguments))
    monkeypatch.setattr(Clock, "now", lambda _: len(batches) / 4)  # each step takes a quarter of a second
    assert finish(prose, tmp_path / "run", seconds=5, **SMALL).steps == 20


def test_the_loop_works_on_its_own():
    model, data = (
        nanogpt.GPT(nanogpt.GPTConfig(4, n_layer=1, n_embd=16, block_size=8)),
        np.tile([0, 1, 2, 3], 50),
    )
    config = TrainConfig(steps=100, learning_rate=0.01)
    steps = list(train_loop(model, configure_optimizer(model, config), data, data, config, Pace()))
    assert [step.number for step in steps] == list(range(1, 101))
    assert steps[-1].val_loss < 0.1 < 1 < steps[0].loss


def test_a_run_by_the_clock_leaves_a_busy_core_alone(tmp_path, prose, monkeypatch):
    threads = []
    monkeypatch.setattr(CoreWatcher, "INTERVAL", 0)
    monkeypatch.setattr("psutil.cpu_times", lambda percpu: [])  # no core has been idle
    monkeypatch.setattr("time.process_time", lambda: 0.0)
    monkeypatch.setattr(
        "nanogpt.runs.state.TrainingState.use_threads", lambda _, count: threads.append(count)
    )
    finish(prose, tmp_path / "run", seconds=0.5, threads=2, **SMALL)
    assert (threads[0], threads[-1]) == (2, 1)


def test_an_uneven_batch_is_refused_before_there_is_a_folder(tmp_path, prose):
    with refused("uneven_batch"):
        finish(prose, tmp_path / "run", preset="toy", accumulation=3)
    assert finish(prose, tmp_path / "run", preset="toy", accumulation=2, steps=1).steps == 1


def test_a_huge_learning_rate_stops_the_run(tmp_path, prose):
    ending = finish(prose, tmp_path / "run", steps=100, learning_rate=1e6, **SMALL)
    assert (ending.reason, ending.best_step) == ("diverged", 0)
    assert ending.steps < 5
    assert nanogpt.load(tmp_path / "run").evaluate(prose).loss < 4


def test_a_nan_keeps_the_last_good_model(tmp_path, prose, monkeypatch):
    step = HurriedOptimizer.step

    def poisoned(self):
        step(self)
        if self.steps_taken == 5:
            self.param_groups[0]["params"][0].data.fill_(math.nan)

    monkeypatch.setattr(HurriedOptimizer, "step", poisoned)
    ending = finish(prose, tmp_path / "run", steps=10, **SMALL)
    assert (ending.reason, ending.best_step) == ("diverged", 4)
    assert math.isfinite(nanogpt.load(tmp_path / "run").evaluate(prose).loss)


def test_very_short_texts(tmp_path):
    assert finish(Text("short", PROSE[:500]), tmp_path / "run", preset="tutorial", steps=2).steps == 2
    with refused("text_too_short"):
        finish(Text("shorter", PROSE[:50]), tmp_path / "none")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_twenty_thousand_characters(tmp_path):
    text = Text("many", "".join(map(chr, range(0x4E00, 0x4E00 + 20_000))))
    assert finish(text, tmp_path / "run", steps=2).steps == 2


def test_a_run_too_large_for_memory_is_refused(tmp_path, prose):
    with refused("too_large"):
        finish(prose, tmp_path / "run", n_layer=96, n_embd=8192, steps=1)


def test_an_existing_run_is_never_harmed(tmp_path, prose):
    stop_at(3, prose, tmp_path / "run", steps=10, **SMALL)
    before = contents(tmp_path)
    attempts = {
        "run_exists": {"text": "names"},
        "other_text": {"text": "names", "resume": True},
        "resume_differs": {"resume": True, "n_layer": 3},
        "unknown_setting": {"resume": True, "layers": 3},
    }
    for key, options in attempts.items():
        with refused(key):
            finish(out=tmp_path / "run", **options)
    with refused("folder_in_use"):
        finish(prose, tmp_path)
    assert contents(tmp_path) == before
    assert finish(prose, tmp_path / "run", resume=True, steps=10, **SMALL).steps == 10
    with refused("run_finished"):
        finish(out=tmp_path / "run", resume=True)


def test_fine_tuning_keeps_what_was_learned_and_gains_characters(tmp_path, trained):
    events = list(
        nanogpt.train(
            Text("mixed", CHINESE + PROSE), tmp_path / "run", init_from=trained, split="last", steps=30
        )
    )
    first = next(event for event in events if isinstance(event, Evaluated))
    before, after = nanogpt.load(trained).tokenizer, nanogpt.load(tmp_path / "run").tokenizer
    assert first.val_loss < Run(trained).history().ending.val_loss + 0.5
    assert after.characters.startswith(before.characters)
    assert not after.unknown(CHINESE)
    with refused("fixed_by_base"):
        finish("names", tmp_path / "other", init_from=trained, n_layer=5)


def test_subword_runs_also_report_loss_per_character(tmp_path, prose):
    ending = finish(prose, tmp_path / "run", tokenizer="bpe", bpe_size=300, steps=20, **SMALL)
    assert ending.val_loss_per_character < ending.val_loss / 2
    assert nanogpt.load(tmp_path / "run").generate("the 猫", seed=0).startswith("the 猫")


def test_bfloat16_trains(tmp_path, prose):
    events = list(nanogpt.train(prose, tmp_path / "run", steps=12, precision="bfloat16", **SMALL))
    losses = [event.train_loss for event in events if isinstance(event, Progress)]
    assert isinstance(events[0], Started)
    assert losses[-1] < losses[0] - 0.3


def test_the_working_folder_can_be_the_run_folder(tmp_path, prose, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert finish(prose, ".", steps=2, **SMALL).steps == 2
    assert nanogpt.load(".").info.step == 2
    assert not list(tmp_path.rglob("*.partial"))


def test_a_run_from_a_gpu_takes_on_the_precision_of_the_cpu(tmp_path, prose):
    next(event for event in nanogpt.train(prose, tmp_path / "run", steps=20, **SMALL) if event.step == 2)
    run = Run(tmp_path / "run")
    tensors, notes = read_tensors(run.state_file)
    write_tensors(run.state_file, tensors, notes | {"device": "cuda"})
    run.write_record(replace(run.record, training=replace(run.record.training, precision="float16")))
    assert finish(out=run.folder, resume=True, device="cpu").steps == 20
    assert Run(run.folder).record.training.precision == describe(torch.device("cpu")).precision
