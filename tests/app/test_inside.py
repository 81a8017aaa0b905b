"""What the Inside tab draws, against the trace."""

import html
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import nanogpt
from demo.store import library, transfers
from demo.tabs.inside import stage, step, walk
from demo.tabs.inside.scene import State
from demo.tabs.inside.tab import VIEWS, InsideTab
from demo.widgets.tab import Chosen, Page
from nanogpt.checkpoint import Checkpoint
from nanogpt.runs.folder import Run
from nanogpt.storage.model_file import write_checkpoint
from nanogpt.support import builtin
from nanogpt.texts.subwords import SubwordTokenizer
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import PROSE, ROOT, finish, loud_model, refused

TEXT = "To be, or not"
PLACE = len(TEXT) - 2


def shown(visitor, model="builtin/classic", corpus="builtin/shakespeare", **fields):
    page = Page(visitor, Chosen(corpus, model, None))
    return dict(InsideTab().render(page, State(**{"text": TEXT} | fields)))


def uploaded(visitor, tmp_path, tokenizer, **settings):
    model = loud_model(vocab_size=tokenizer.vocab_size, **settings)
    write_checkpoint(tmp_path / "model.safetensors", Checkpoint(model, tokenizer))
    return transfers.add_upload(visitor, tmp_path / "model.safetensors").id


def bars(view):
    """The heights in each plot of bars. A long vector is drawn as a positive and a negative half."""
    plots = defaultdict(int)
    for trace in view["chart"]["data"]:
        if trace["type"] == "bar" or "fill" in trace:
            plots[trace["yaxis"]] += np.array(trace["y"])
    return list(plots.values())


def assert_close(plotted, traced):
    np.testing.assert_allclose(plotted, traced, atol=2e-4 * np.abs(traced).max())


@pytest.mark.parametrize(
    ("name", "points"),
    {
        "embedding": ["wte"],
        "position": ["wte", "wpe", "drop"],
        "ln_1": ["h.0", "h.1.ln_1"],
        "qkv": ["h.1.ln_1", "h.1.attn.q", "h.1.attn.k", "h.1.attn.v"],
        "merge": ["h.1.attn.merged", "h.1.attn"],
        "add_attention": ["h.0", "h.1.attn", "h.1.mid"],
        "ln_2": ["h.1.mid", "h.1.ln_2"],
        "up": ["h.1.ln_2", "h.1.mlp.c_fc"],
        "gelu": ["h.1.mlp.c_fc", "h.1.mlp.gelu"],
        "down": ["h.1.mlp.gelu", "h.1.mlp"],
        "add_mlp": ["h.1.mid", "h.1.mlp", "h.1"],
        "ln_f": ["h.3", "ln_f"],
    }.items(),
)
def test_a_stage_plots_the_traces_own_values(visitor, name, points):
    trace = nanogpt.load("classic").trace(TEXT)
    for plotted, point in zip(bars(shown(visitor, stage=name, layer=1)), points, strict=True):
        assert_close(plotted, trace[point][..., PLACE, :].ravel())


@pytest.mark.parametrize("model", ["classic", "shakespeare"])
def test_the_sums_inside_attention_come_out(visitor, model):
    trace = nanogpt.load(model).trace(TEXT)
    scores, weights, result = (trace[f"h.1.attn.{name}"][2, PLACE] for name in ("scores", "weights", "heads"))
    score, softmax, mix = (
        shown(visitor, f"builtin/{model}", stage=name, layer=1, head=2)
        for name in ("score", "weights", "mix")
    )
    q, k, products = bars(score)
    assert_close(products, q * k)
    assert products.sum() / len(q) ** 0.5 == pytest.approx(scores[weights.argmax()], abs=0.01)
    assert f": {scores[weights.argmax()]:.2f}<" in score["below"]
    for plotted, traced in zip(bars(softmax), (scores, weights), strict=True):
        assert_close(plotted, traced)
    assert_close(bars(mix)[0], result)
    np.testing.assert_allclose(np.sum(mix["chart"]["data"][0]["z"], axis=0), result, atol=1e-3)


def test_the_last_stages_lead_from_the_vector_to_the_loss(visitor):
    trace = nanogpt.load("classic").trace(TEXT)
    logits = shown(visitor, stage="logits")
    vector, scores = bars(logits)
    np.testing.assert_allclose(np.array(logits["chart"]["data"][1]["z"]) @ vector, scores, atol=0.01)
    assert_close(bars(shown(visitor, stage="softmax"))[1], np.sort(trace.probabilities(PLACE))[::-1][:8])
    loss = shown(visitor, stage="loss")
    assert_close(bars(loss)[0], trace.losses())
    assert f"= {-np.log(trace.probabilities(PLACE)[trace.tokens[-1]]):.2f}" in loss["sentence"]


def test_the_slider_goes_back_to_the_random_start(visitor):
    first = nanogpt.load(Run(builtin.asset("models", "classic")).snapshot_file(0))
    assert_close(bars(shown(visitor, moment=0))[0], first.trace(TEXT)["wte"][PLACE])
    assert "Mean loss: 4.1" in shown(visitor, moment=0, stage="loss")["below"]


def test_the_map_gives_the_mlp_two_thirds(visitor):
    shares = re.findall(r"<small>(\d+)%</small>", shown(visitor)["diagram"])
    assert shares == ["4", "32", "63"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"position": "sinusoidal", "bias": True},
        {"position": "none", "causal_mask": False},
        {"architecture": "modern", "without": "residuals"},
        {
            "n_layer": 1,
            "n_head": 1,
            "n_embd": 2,
            "block_size": 1,
            "position": "rotary",
            "without": "attention",
        },
    ],
    ids=str,
)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_view_of_every_kind_of_model_quotes_its_source(
    visitor, tmp_path, settings, language, monkeypatch
):
    def lines_of(function, *fragments):
        """The real one shows a whole function if its lines have been rewritten."""
        assert all(any(each in line.code for line in stage._source_of(function)) for each in fragments)
        return stage.lines_of(function, *fragments)

    for module in (walk, walk.heads, step):
        monkeypatch.setattr(module, "lines_of", lines_of)
    visitor.language = language
    model = uploaded(visitor, tmp_path, SubwordTokenizer.from_text(PROSE, 280), **settings)
    config = library.open_model(visitor, library.find(visitor, model)).config
    views = [{"stage": name} for name in walk.stages_of(config)]
    views += [{"view": "step", "phase": name} for name in step.PHASES]
    for fields in views:
        for text in ("a", "the 猫 sat <b>"):
            listing = shown(visitor, model, text=text, layer=9, head=9, **fields)["below"]
            quoted = re.findall(r"<small>(\w+\.py):(\d+)</small><code>(.*?)</code>", listing)
            assert quoted
            for file, number, code in quoted:
                line = Path(ROOT, "nanogpt", file).read_text("utf-8").splitlines()[int(number) - 1]
                assert html.unescape(re.sub("</?i>", "", code)).strip() == line.strip()
    for view in VIEWS:
        assert shown(visitor, model, view=view, text="the cat", neuron=10**6)["title"]


def test_a_model_without_its_text_asks_for_one_that_it_can_read(visitor, tmp_path):
    model = uploaded(visitor, tmp_path, nanogpt.load("tang").tokenizer)
    with refused("foreign_text"):
        shown(visitor, model, view="step")
    assert "Tang poems" in shown(visitor, model, "builtin/tang", view="step")["sentence"]


def test_tokens_stay_text(visitor, tmp_path):
    model = uploaded(visitor, tmp_path, CharTokenizer("".join(map(chr, range(10, 127)))))
    view = shown(visitor, model, text="a<b", stage="score")
    assert "“&lt;”" in view["sentence"]
    assert "“&lt;”" in view["chart"]["layout"]["annotations"][0]["text"]


def test_the_shared_limits_hold(visitor):
    with refused("limit.prompt"):
        shown(visitor, text="a" * 2001)
    assert "last 64 tokens" in shown(visitor, text="a" * 2000)["tokens"]


def test_every_view_suits_a_model_of_pairs(visitor, tmp_path):
    finish("reversal", tmp_path / "run", steps=3)
    model = transfers.add_upload(visitor, Run(tmp_path / "run").model_file).id
    with refused("foreign_text"):
        shown(visitor, model, view="step")
    views = [{"view": view} for view in VIEWS] + [{"view": "step", "phase": name} for name in step.PHASES]
    for fields in views:
        assert "nan" not in shown(visitor, model, "builtin/reversal", text="abc", **fields)["sentence"]
    assert len(bars(shown(visitor, model, text="abc=cb", stage="loss"))[0]) == 2  # the answer's tokens alone
