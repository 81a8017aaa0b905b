"""Each experiment, trained as the page trains it. benchmarks/teaching.py tries five seeds on two texts."""

import pytest

from demo.jobs.process import work
from demo.store import library, texts, trials
from demo.tabs.experiments.tab import ExperimentsTab, State
from demo.widgets.tab import Chosen, Page
from nanogpt.runs.experiments import EXPERIMENTS
from nanogpt.support.messages import say
from tests.helpers import PROSE, refused


def conducted(visitor, state):
    page, jobs = Page(visitor, Chosen("", "", None)), visitor.lab.jobs
    ExperimentsTab().start(page, state)
    for run in jobs.job_of(visitor.folder).runs:
        assert work(str(run.folder), 600, "cpu") is None
    jobs.cancel(visitor.folder)
    return dict(ExperimentsTab().render(page, state))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_lesson_holds(visitor, name):
    view = conducted(visitor, State(experiment=name, guesses={name: "alike"}))
    losses = trials.results_of(visitor, trials.latest(visitor, name))
    assert EXPERIMENTS[name].holds(losses)
    assert say(f"experiment.{name}.so", **losses) in view["status"]
    assert say(f"experiment.{name}.so", "zh", **losses)
    assert "Not what you guessed" in view["status"]
    assert not EXPERIMENTS[name].holds(dict.fromkeys(losses, 0.7))
    assert ("copied" in view["twins"]) == (name == "little")


def test_a_result_that_does_not_bear_the_lesson_out_is_not_claimed_to(visitor, monkeypatch):
    monkeypatch.setitem(vars(EXPERIMENTS["attention"]), "steps", 3)
    state = State(experiment="attention", corpus="builtin/names")
    assert "does not show the usual result" in conducted(visitor, state)["status"]


def test_a_result_is_shown_only_beside_the_text_that_it_is_on(visitor, monkeypatch):
    monkeypatch.setitem(vars(EXPERIMENTS["mask"]), "steps", 3)
    state, page = State(), Page(visitor, Chosen("", "", None))
    conducted(visitor, state)
    visitor.language = "zh"
    assert "twins" in dict(ExperimentsTab().render(page, state))
    state.corpus = texts.add_pasted(visitor, PROSE[:2000])
    assert "twins" not in dict(ExperimentsTab().render(page, state))
    with refused("short_for_experiments"):
        conducted(visitor, state)


@pytest.mark.parametrize("shared", [False, True])
def test_a_new_trial_replaces_the_last_but_not_what_was_kept(visitor, monkeypatch, shared):
    visitor.lab.shared = shared
    monkeypatch.setitem(vars(EXPERIMENTS["residuals"]), "steps", 3)
    state = State(experiment="residuals")
    conducted(visitor, state)
    first = trials.latest(visitor, "residuals")
    assert not any(entry.own for entry in library.entries(visitor))
    (kept,) = {trials.keep(visitor, first, "no_residuals") for _ in range(2)}

    state.corpus = texts.add_pasted(visitor, PROSE[:2000])
    with refused("short_for_experiments"):
        conducted(visitor, state)
    assert trials.latest(visitor, "residuals") == first
    state.corpus = None
    conducted(visitor, state)
    assert (trials.latest(visitor, "residuals").seed, first.folder.exists()) == (2, shared)
    assert library.open_model(visitor, library.find(visitor, kept)).config.without == "residuals"
