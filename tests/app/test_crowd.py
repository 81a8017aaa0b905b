"""No visitor can stall the rest, and work that many ask for is done once."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

from demo.jobs.batching import Row
from demo.jobs.chores import Chores
from demo.jobs.process import work
from demo.jobs.queue import GRACE, Jobs
from demo.jobs.writers import Press, Writers
from demo.server import classroom, upkeep
from demo.server.memo import Memo
from demo.server.visitors import Visitor
from demo.store import library, orders, texts, transfers, trials
from demo.store.entries import public_entry
from demo.store.orders import Order
from nanogpt.config import SamplingConfig
from nanogpt.runs.experiments import EXPERIMENTS
from nanogpt.runs.folder import Run
from nanogpt.sampling import Context, sample
from tests.helpers import PROSE, loud_model, refused, wait_until


def visitors(lab, count):
    return [Visitor(lab, f"{number:032x}", "en") for number in range(count)]


@pytest.mark.parametrize("settings", [{}, {"architecture": "modern"}, {"causal_mask": False}], ids=str)
def test_a_batch_writes_what_each_would_write_alone(settings):
    models, writers = [loud_model(seed, **settings) for seed in (0, 1)], Writers(most_rows=4, threads=1)
    rows, alone = [], []
    for number in range(14):
        start = partial(
            Context, models[number % 2], [1, 2, 3] * (number // 2 + 1), end=7 if number == 5 else None
        )
        sampling = SamplingConfig(max_new_tokens=5 + 4 * number, temperature=2 + number, seed=number)
        alone.append([choice.token for choice in sample(start(), sampling)])
        rows.append(Row(start(), sampling))
    for number, row in enumerate(rows):
        writers.add(Press(row, number, 0))
    assert all(row.done.wait(60) for row in rows)
    assert [[choice.token for choice in row.choices] for row in rows] == alone


def test_a_model_that_fails_ends_only_its_own_texts():
    broken, writers = loud_model(), Writers(most_rows=4, threads=1)
    broken.lm_head.weight.data.fill_(float("nan"))
    rows = [Row(Context(model, [1]), SamplingConfig()) for model in (broken, loud_model())]
    for row in rows:
        writers.add(Press(row, row, 0))
    assert all(row.done.wait(60) for row in rows)
    assert [(row.error is None, len(row.choices)) for row in rows] == [(False, 0), (True, 300)]


def test_chores_are_polite_limited_and_do_not_wait_for_another_visitors(lab, tmp_path):
    chores = lab.chores = Chores(most_seconds=60)
    slow, other = visitors(lab, 2)
    process = psutil.Process(other.chore(os.getpid))
    assert process.pid != os.getpid() and process.nice() > psutil.Process().nice()
    with refused("text_too_short"):
        texts.add_pasted(other, "short")

    gate = tmp_path / "gate"
    wait = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)"
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(slow.chore, exec, wait, {}) for _ in range(3)]
        assert texts.open_dataset(other, texts.add_pasted(other, PROSE)).info.characters == len(PROSE)
        assert not any(each.done() for each in waiting)
        gate.touch()

    chores.most_seconds = 0.5
    with refused("limit.chore"):
        slow.chore(time.sleep, 60)
    chores.most_seconds = 60
    assert slow.chore(abs, -1) == 1


def test_subwords_are_not_learned_in_the_server(lab, visitor, monkeypatch):
    lab.chores = Chores(most_seconds=60)
    monkeypatch.setattr("nanogpt.texts.preparing.write_dataset", lambda *_: pytest.fail("in the server"))
    order = Order(texts.add_pasted(visitor, PROSE), settings={"tokenizer": "bpe", "seconds": 1})
    assert orders.place(visitor, order)[0].dataset().settings["tokenizer"] == "bpe"


def test_the_last_evaluation_of_a_costly_model_reads_a_sample(lab, monkeypatch):
    shapes = {"n_layer": 2, "n_embd": 64}, {"n_layer": 8, "n_embd": 192, "block_size": 256}
    usual, costly = (
        orders.place(visitor, Order(texts.DEFAULT, settings={"seconds": 0.1, **shape}))[0]
        for visitor, shape in zip(visitors(lab, 2), shapes, strict=True)
    )
    limit = costly.record.training.eval_tokens
    assert limit < costly.record.text.val_tokens / 4 < usual.record.training.eval_tokens / 4
    asked = []
    monkeypatch.setattr(
        "nanogpt.runs.judging.estimate_loss", lambda _, __, tokens: asked.append(tokens) or 1.0
    )
    assert work(str(costly.folder), 60, "cpu") is None
    assert max(asked) == limit


def test_one_question_is_answered_once_and_holds_up_no_other():
    memo, asked, gate = Memo(4), [], threading.Event()
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(memo, "slow", lambda: asked.append(1) or gate.wait(60)) for _ in range(5)]
        assert memo("quick", abs, -2) == 2
        gate.set()
    assert ([each.result() for each in answers], asked) == ([True] * 5, [1])


def test_a_class_trains_one_trial_and_only_the_last_to_stop_ends_it(lab, monkeypatch):
    monkeypatch.setitem(vars(EXPERIMENTS["mask"]), "steps", 3)
    *together, late, apart = visitors(lab, 5)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda visitor: trials.start(visitor, "mask", texts.DEFAULT), together))
    (job,) = {lab.jobs.job_of(visitor.folder) for visitor in together}
    lab.jobs.cancel(together[0].folder)
    assert (lab.jobs.job_of(together[0].folder), job.cancelled) == (None, False)
    for run in job.runs:
        work(str(run.folder), 60, "cpu")
    for visitor in together:
        lab.jobs.cancel(visitor.folder)
    assert job.cancelled

    trials.start(late, "mask", texts.DEFAULT)
    assert (trials.latest(late, "mask"), lab.jobs.job_of(late.folder)) == (
        trials.latest(together[1], "mask"),
        None,
    )
    trials.start(
        apart, "mask", texts.add_pasted(apart, texts.open_dataset(apart, texts.DEFAULT).text().content)
    )
    assert trials.latest(apart, "mask").folder.is_relative_to(apart.folder)


def test_on_a_machine_too_slow_for_the_time_limit_a_run_is_paused_but_an_experiment_ends(
    lab, visitor, monkeypatch
):
    monkeypatch.setitem(vars(EXPERIMENTS["mask"]), "steps", 3)
    worker = SimpleNamespace(work=lambda folder, time_limit, needed: work(folder, time_limit, "cpu"))
    lab.jobs = Jobs([worker], most_jobs=4, most_seconds=-GRACE)  # the time is up at once
    (run,) = orders.place(visitor, Order(texts.DEFAULT, settings={"steps": 3}))
    wait_until(lambda: not lab.jobs.job_of(visitor.folder))
    assert run.history().ending.reason == "stopped"
    trials.start(visitor, "mask", texts.DEFAULT)
    wait_until(lambda: not lab.jobs.job_of(visitor.folder))
    assert all(twin.history().finished for twin in trials.latest(visitor, "mask").runs.values())


def test_the_teacher_goes_to_the_front_of_the_queue(lab, visitor):
    lab.classroom = classroom.Classroom(lab.folder / ".class", "key")
    teacher = Visitor(lab, "b" * 32, "en", "key")
    for each in (visitor, teacher):
        orders.place(each, Order(texts.DEFAULT, settings={"seconds": 10}))
    assert lab.jobs._next() is lab.jobs.job_of(teacher.folder)


def test_work_is_kept_for_as_long_as_was_promised(lab, visitor, monkeypatch):
    lab.limits = replace(lab.limits, keep_days=30)
    texts.add_pasted(visitor, PROSE)
    Visitor(lab, "a" * 32, "en")
    lab.limits, now = replace(lab.limits, keep_days=1), time.time()  # started again without the flag
    for days, is_kept in ((29, True), (31, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * upkeep.DAY)
        upkeep.sweep(lab)
        assert visitor.folder.exists() == is_kept


def test_the_key_outlasts_a_restart_and_a_space_has_none_unless_it_is_given(tmp_path, monkeypatch):
    assert classroom.open_classroom(tmp_path) == classroom.open_classroom(tmp_path)
    assert not classroom.open_classroom(tmp_path).accepts("")
    monkeypatch.setenv("SPACE_ID", "someone/lab")
    assert classroom.open_classroom(tmp_path) is None
    monkeypatch.setenv(classroom.KEY_VARIABLE, "teacher")
    with refused("short_key"):
        classroom.open_classroom(tmp_path)


def test_an_uploaded_model_can_be_published(visitor, trained):
    upload = transfers.add_upload(visitor, Run(trained).model_file)
    entry = public_entry(str(upload.file.parent))
    assert (entry.name, library.open_model(visitor, entry).config) == ("model", Run(trained).record.model)
