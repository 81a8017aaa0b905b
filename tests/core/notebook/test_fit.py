import signal

import nbclient
import nbformat
import pytest

import nanogpt
from nanogpt.figures.losses import loss_chart
from tests.helpers import CHINESE, PROSE, ROOT, SMALL, refused


def test_fit_trains_at_once_and_again_makes_a_new_run(tmp_path, capsys):
    first, second = (
        nanogpt.fit(PROSE, out=tmp_path / "run", steps=30, seed=seed, **SMALL) for seed in (1, 2)
    )
    assert (first.folder.name, second.folder.name) == ("run", "run-2")
    assert first.val_loss == first.lm.info.val_loss != second.val_loss
    assert "Finished" in capsys.readouterr().out
    assert list(first.plot().data[1].y) == loss_chart(first.record.text, first.history())["data"][1]["y"]
    assert [curve.name for curve in nanogpt.compare(first, second.folder).data] == ["run", "run-2"]
    for result in (first, first.lm, first.lm.attention("the cat"), first.lm.trace("the cat")):
        assert len(repr(result)) < 500


def test_interrupting_saves_and_returns(tmp_path):
    steps, handler = iter(range(10**6)), signal.getsignal(signal.SIGINT)

    def interrupt_soon():
        return next(steps) == 20 and bool(signal.raise_signal(signal.SIGINT))

    run = nanogpt.fit(PROSE, out=tmp_path / "run", steps=10**5, should_stop=interrupt_soon, **SMALL)
    assert (run.ending.reason, run.ending.steps, run.state_file.exists()) == ("stopped", 21, True)
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_string_is_a_text_and_a_mistyped_path_is_not(tmp_path):
    one_line = CHINESE.replace("\n", "")[:150]
    assert nanogpt.prepare(one_line, tmp_path / "data").text().content == one_line
    for path in ("inptu.txt", "folder/" * 20 + "input.txt"):
        with refused("no_such_text"):
            nanogpt.fit(path, out=tmp_path / "run")


@pytest.mark.parametrize("name", ["tour", "tour.zh"])
def test_the_example_notebook_runs(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "docs" / "notebooks" / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)

    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    figures = [
        forms["application/vnd.plotly.v1+json"]
        for forms in shown
        if "application/vnd.plotly.v1+json" in forms
    ]
    assert len(figures) == 5  # two live charts, the plot, the lens and the comparison
    assert figures[0]["data"] == figures[1]["data"]  # the live chart ends as the plot of the whole run
    assert sum(forms.get("text/html", "").startswith("<iframe") for forms in shown) == 3
