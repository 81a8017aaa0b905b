import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import nanogpt
from nanogpt import training
from nanogpt.config import TrainConfig
from nanogpt.data import get_batch
from nanogpt.optim import configure_optimizer, get_lr
from nanogpt.recipe.muon import Muon, orthogonalize
from nanogpt.recipe.presets import make_plan
from nanogpt.runs import monitor, pacing
from nanogpt.runs.events import Evaluated, Progress, Sampled, Started
from nanogpt.runs.folder import Run
from nanogpt.runs.tricks import HurriedOptimizer
from nanogpt.runs.verdicts import verdict
from nanogpt.runs.wrappers import LossScaler, WrappedOptimizer
from nanogpt.speed.cpu import CoreWatcher
from nanogpt.storage.model_file import read_tensors, write_tensors
from nanogpt.support.clock import Clock
from nanogpt.support.device import Machine, describe
from nanogpt.texts.text import Text
from nanogpt.training import Pace, train_loop
from tests.helpers import CHINESE, PROSE, SMALL, assert_same_weights, finish, loud_model, refused

CPU = Machine("cpu", "float32", 2)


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


def test_the_schedule_reaches_the_optimisers(tmp_path, prose, monkeypatch):
    rates, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(
        torch.optim.AdamW, "step", lambda self: (rates.append(self.param_groups[0]["lr"]), step(self))
    )
    finish(prose, tmp_path / "run", preset="tutorial", steps=20, **SMALL)
    assert 0 < rates[0] < rates[1] < rates[2] == pytest.approx(1e-3)
    assert rates[-1] == pytest.approx(1e-4, rel=0.1)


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


def test_the_schedule_follows_the_clock():
    config = TrainConfig(seconds=10, schedule="linear", learning_rate=1)
    assert [get_lr(config, 50, spent) for spent in (0.1, 0.7, 1.0)] == pytest.approx([1, 0.5, 0])


def test_weight_decay_is_for_matrices_only():
    optimizer = configure_optimizer(loud_model(bias=True), TrainConfig())
    decays = {
        (weight.dim(), group["weight_decay"])
        for group in optimizer.param_groups
        for weight in group["params"]
    }
    assert decays == {(2, 0.1), (1, 0.0)}


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_orthogonalizing_evens_out_the_singular_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-4
    strengths = torch.linalg.svdvals(orthogonalize(matrices))
    assert strengths.min() > 0.6
    assert strengths.max() < 1.3
    assert not orthogonalize(torch.zeros(shape)).any()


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
