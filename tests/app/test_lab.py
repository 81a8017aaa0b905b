import os
import re
import shutil
import string
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from benchmarks.harness import ROOT
from demo.jobs.process import work
from demo.jobs.queue import Jobs
from demo.server import loaded, network, upkeep
from demo.server.limits import limits_for
from demo.server.visitors import Visitor
from demo.store import library, orders, texts, transfers
from demo.store.orders import Order
from demo.widgets.numbers import read_number
from nanogpt.figures.losses import MOST_POINTS, loss_chart
from nanogpt.runs.events import History, Progress
from nanogpt.runs.folder import Run
from nanogpt.support.device import Machine
from nanogpt.support.messages import catalogue
from tests.helpers import PROSE, refused, wait_until

TEN_SECONDS = Order(texts.DEFAULT, settings={"seconds": 10})


class HeldWorker:
    """Works on each run until it is let go."""

    def __init__(self):
        self.folders, self.release = [], threading.Semaphore(0)

    def work(self, folder, time_limit, needed):
        self.folders.append(folder)
        self.release.acquire()


def test_the_queue_is_fair_and_can_be_left(lab):
    worker = HeldWorker()
    jobs = lab.jobs = Jobs([worker], most_jobs=4, most_seconds=60)
    visitors = [Visitor(lab, f"{number:032x}", "en") for number in range(5)]
    runs = [orders.place(visitor, TEN_SECONDS)[0] for visitor in visitors[:4]]
    with refused("one_at_a_time"):
        orders.place(visitors[1], TEN_SECONDS)
    with refused("limit.queue"):
        orders.place(visitors[4], TEN_SECONDS)
    with refused("still_training"):
        library.delete(visitors[1], library.find(visitors[1], library.id_of(runs[1])))
    wait_until(lambda: worker.folders)
    place, wait = jobs.place(jobs.job_of(visitors[3].folder))
    assert (place, 23 <= wait <= 34.5) == (3, True)
    jobs.cancel(visitors[1].folder)
    assert jobs.place(jobs.job_of(visitors[3].folder))[0] == 2
    worker.release.release(3)
    wait_until(lambda: not jobs.job_of(visitors[3].folder))
    assert worker.folders == [str(runs[index].folder) for index in (0, 2, 3)]


def test_a_refused_order_gives_up_its_place(visitor):
    with refused("limit.seconds"):
        orders.place(visitor, Order(texts.DEFAULT, settings={"seconds": 999}))
    assert orders.place(visitor, TEN_SECONDS)[0].record.training.threads == 1


@pytest.mark.parametrize(
    "machine",
    [
        Machine("cpu", "float32", 2),
        Machine("cpu", "bfloat16", 64),
        Machine("cuda", "float16", 1, 1e13),
        Machine("cuda", "bfloat16", 1, 2.6e14),
    ],
    ids=str,
)
@pytest.mark.parametrize(("tokens", "vocabulary"), [(5_000_000, 100), (2_400_000, 7000), (5000, 60)])
@pytest.mark.parametrize("seconds", [10, 60])
def test_the_default_run_is_within_the_shared_limits(
    visitor, monkeypatch, machine, tokens, vocabulary, seconds
):
    visitor.lab.machine, visitor.lab.limits = machine, limits_for(True, machine.device)
    text = replace(
        texts.open_dataset(visitor, texts.DEFAULT).info, train_tokens=tokens, vocab_size=vocabulary
    )
    monkeypatch.setattr(
        texts, "open_dataset", lambda *_: SimpleNamespace(info=text, settings={}, agrees_with=lambda _: True)
    )
    assert orders.preview(visitor, Order("any", settings={"seconds": seconds})).seconds == seconds


def test_a_fine_tuned_run_names_its_base_and_keeps_its_tokenizer(visitor):
    order = replace(TEN_SECONDS, base_id="builtin/copy")
    with refused("fixed_by_base"):
        orders.preview(visitor, replace(order, settings={"tokenizer": "bpe"}))
    assert orders.place(visitor, order)[0].record.init_from == visitor.say("builtin.copy")


@pytest.mark.parametrize("limit", ["visitor_mb", "total_mb"])
def test_disk_limits(visitor, limit):
    visitor.lab.limits = replace(visitor.lab.limits, **{limit: 0.06})
    texts.add_pasted(visitor, PROSE)
    with refused(f"limit.{limit}"):
        texts.add_pasted(visitor, PROSE)


def test_deleting_is_all_or_nothing_when_a_file_is_open_elsewhere(visitor, trained, monkeypatch):
    def as_on_windows(path, **options):
        if os.path.basename(path) == "train.bin":  # noqa: PTH119
            raise PermissionError(13, "in use", path)
        unlink(path, **options)

    for name in ("one", "two"):
        shutil.copytree(trained, visitor.folder / name)
    unlink = os.unlink
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", as_on_windows)
        library.delete(visitor, library.find(visitor, "own/one"))
    assert [entry.id for entry in library.entries(visitor) if entry.own] == ["own/two"]
    library.delete(visitor, library.find(visitor, "own/two"))
    assert not list(visitor.folder.iterdir())


def test_only_long_absent_visitors_lose_their_work(lab, visitor):
    absent = Visitor(lab, "b" * 32, "en")
    for each in (visitor, absent):
        texts.add_pasted(each, PROSE)
        os.utime(each.folder, (0, 0))
    Visitor(lab, "a" * 32, "en")  # comes back
    upkeep.sweep(lab)
    assert (visitor.folder.exists(), absent.folder.exists()) == (True, False)


def test_loaded_models_are_shared_and_bounded(visitor, monkeypatch):
    monkeypatch.setattr(loaded, "MOST_MODELS", 2)
    copy, *others = (library.find(visitor, f"builtin/{name}") for name in ("copy", "tang", "shakespeare"))
    first = library.open_model(visitor, copy)
    assert library.open_model(visitor, copy) is first
    for entry in others:
        library.open_model(visitor, entry)
    assert library.open_model(visitor, copy) is not first


def test_a_long_run_is_a_bounded_chart(trained):
    history = History([Progress(step, step, 1 / step, 0, 0, 0, 0) for step in range(1, 50_001)])
    curve = loss_chart(Run(trained).record.text, history)["data"][0]
    assert (len(curve["x"]), curve["x"][-1]) == (MOST_POINTS, 50_000)


@pytest.mark.parametrize(
    ("variables", "host", "share", "shared"),
    [
        ({}, None, False, False),
        ({}, "localhost", False, False),
        ({}, "[::1]", False, False),
        ({}, "0.0.0.0", False, True),
        ({}, "my-laptop.local", False, True),
        ({}, None, True, True),
        ({"GRADIO_SERVER_NAME": "0.0.0.0"}, None, False, True),
        ({"GRADIO_SHARE": "True"}, None, False, True),
        ({"SPACE_ID": "someone/lab"}, "127.0.0.1", False, True),
    ],
)
def test_shared_mode_is_on_whenever_others_can_reach_the_app(monkeypatch, variables, host, share, shared):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (
        network.others_can_reach(network.choose_host(host, False), network.wants_share_link(share)) == shared
    )


@pytest.mark.parametrize(
    ("written", "number"),
    [("1,000", 1000), ("12,345.5", 12345.5), ("0,001", 0.001), ("１０", 10), (" 1e-3", 0.001), ("", None)],
)
def test_numbers_as_people_type_them(written, number):
    assert read_number("steps", written) == number


@pytest.mark.parametrize(
    "settings", [{"tokenizer": "bpe"}, {"tokenizer": "bpe", "block_size": 250}, {"split": "last"}]
)
def test_the_plan_is_what_is_built(visitor, settings):
    order = Order(texts.add_pasted(visitor, PROSE[:2500]), settings=settings | {"seconds": 10})
    plan, (run,) = orders.preview(visitor, order), orders.place(visitor, order)
    assert plan.model == run.record.model


def test_the_class_is_sent_to_the_real_network(monkeypatch):
    interfaces = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.23"}
    entries = {name: [SimpleNamespace(family=2, address=address)] for name, address in interfaces.items()}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: entries)
    monkeypatch.setattr("psutil.net_if_stats", lambda: dict.fromkeys(interfaces, SimpleNamespace(isup=True)))
    assert network.address_for_class(network.choose_host(None, classroom=True)) == "192.168.1.23"


def test_both_languages_say_everything_with_the_same_values():
    def blanks(language):
        parse = string.Formatter().parse
        return {
            key: {name for _, name, _, _ in parse(words) if name}
            for key, words in catalogue(language).items()
        }

    assert blanks("en") == blanks("zh")


def test_every_key_in_the_code_has_its_words():
    source = "".join(
        path.read_text("utf-8") for folder in ("nanogpt", "demo") for path in (ROOT / folder).rglob("*.py")
    )
    keys = {*re.findall(r'\bsay\(\s*"([\w.]+)"', source)}
    keys |= {f"error.{key}" for key in re.findall(r'UserError\(\s*"([\w.]+)"', source)}
    assert len(keys) > 100
    assert not keys - catalogue("en").keys()


def test_a_shared_page_never_opens_what_torch_saved(visitor, tmp_path, monkeypatch):
    torch.save({}, tmp_path / "model.safetensors")
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("it was opened"))
    with refused("pickled_model") as caught:
        transfers.add_upload(visitor, tmp_path / "model.safetensors")
    assert "python -m nanogpt import" in visitor.explain(caught.value)


@pytest.mark.parametrize(("seconds", "longer", "goes_on"), [(10, 40, False), (25, 50, False), (60, 60, True)])
def test_training_longer_keeps_the_order_and_the_limits(visitor, seconds, longer, goes_on):
    text = texts.add_pasted(visitor, PROSE)
    (run,) = orders.place(
        visitor, Order(text, settings={"seconds": seconds, "n_layer": 3, "tokenizer": "bpe"})
    )
    work(str(run.folder), 0, "cpu")
    visitor.lab.jobs.cancel(visitor.folder)
    texts.remove(visitor, text)
    (new,) = orders.place(visitor, orders.longer(visitor, run))
    record = new.record
    assert (record.training.seconds, record.model.n_layer, bool(record.init_from)) == (longer, 3, goes_on)
    assert record.text == run.record.text
