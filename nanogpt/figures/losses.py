"""Loss curves. Losses are drawn per character, so that runs with different tokens compare fairly."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from nanogpt.figures.labels import plain
from nanogpt.figures.style import ACCENT, INK, MARK, MUTED, PAPER, Figure, axis, figure
from nanogpt.runs.events import Finished, History
from nanogpt.runs.folder import RunRecord
from nanogpt.support.messages import say
from nanogpt.texts.dataset import TextInfo

MOST_POINTS = 300
PLUNGE = 30  # steps
COLOURS = (ACCENT, "#ea580c", "#0d9488", "#db2777", "#ca8a04", MUTED)
RATE = "#0d9488"
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross")


def loss_chart(
    text: TextInfo, history: History, language: str = "en", key: str = "", recites: bool = False
) -> Figure:
    """One run over the losses that need no network, and its learning rate. The zoom lasts as `key` does."""
    scale = text.tokens_per_character
    traces = [
        _training(say("chart.train", language), text, history, {"color": MUTED, "width": 1.5}),
        _validation(say("chart.validation", language), text, history, "step", ACCENT, "circle"),
    ]
    if history.evaluations:
        best = (
            history.evaluations[-1] if recites else min(history.evaluations, key=lambda each: each.val_loss)
        )
        step, loss = best.step, best.val_loss
        if isinstance(history.ending, Finished):
            step, loss = history.ending.best_step, history.ending.val_loss
        star = {"symbol": "star", "size": 17, "color": MARK, "line": {"color": INK, "width": 1}}
        traces.append(
            _curve(say("chart.best", language), [step], [loss * scale], mode="markers", marker=star)
        )
    traces.append(_learning_rate(say("setting.learning_rate", language), history))

    levels = {name: loss * scale for name, loss in vars(text.baselines).items()}
    if history.evaluations and history.evaluations[0].val_loss < text.baselines.pairs:
        levels = {"pairs": levels["pairs"]}  # a fine-tuned model starts below them all, and needs the room
    lines, notes = _baselines(
        language, levels, history.evaluations[-1].val_loss * scale if history.finished else 0
    )
    empty = not history.evaluations
    under = {"xref": "paper", "yref": "paper", "x": 1, "y": 0.15, "xanchor": "right", "yanchor": "bottom"}
    under |= {"text": say("setting.learning_rate", language), "font": {"color": RATE}, "showarrow": False}
    return figure(
        traces,
        say("train.how_to_read", language),
        height=400,
        meta={"keep_zoom": key},
        showlegend=True,
        shapes=lines,
        annotations=notes if empty else [*notes, under],
        xaxis=axis(
            say("axis.step", language), anchor="y2", showgrid=False, **({"range": [0, 100]} if empty else {})
        ),
        yaxis2=axis(
            domain=[0, 0.15],
            rangemode="tozero",
            nticks=3,
            showticklabels=not empty,
            fixedrange=True,
            tickfont={"color": RATE, "size": 11},  # or they read as more of the loss's scale
        ),
        yaxis=axis(
            say("chart.loss", language),
            domain=[0.22, 1],
            showgrid=False,
            **({"range": [0, 1.1 * levels["guessing"]]} if empty else {}),
        ),
    )


def _baselines(language: str, levels: dict[str, float], final: float) -> tuple[list[Any], list[Any]]:
    """Lines and their names. The names go to the legend if they would lie on each other, or on the curve."""
    heights = sorted(levels.values())
    room = 0.09 * (heights[-1] - final)  # a line of words, on a scale from the top line to the curve's end
    crowded = final > heights[0] or any(above - below < room for below, above in pairwise(heights))
    lines, notes = [], []
    for (name, y), dash in zip(levels.items(), ("dash", "dashdot", "dot"), strict=False):
        words, style = say(f"chart.{name}", language, loss=y), {"color": MUTED, "width": 1, "dash": dash}
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "layer": "below"}
        lines.append(across | {"line": style, "name": words, "showlegend": crowded})
        place = {"xref": "paper", "x": 0.93, "y": y, "xanchor": "right", "yanchor": "bottom"}
        notes.append(place | {"text": words, "font": {"color": MUTED, "size": 13}, "showarrow": False})
    return lines, [] if crowded else notes


def comparison_chart(
    runs: Sequence[tuple[str, RunRecord, History]], by: str = "step", language: str = "en"
) -> Figure:
    """The validation curves of named runs, against steps or seconds."""
    styles = zip(cycle(COLOURS), cycle(SYMBOLS))
    traces = [
        _validation(plain(name), record.text, history, by, *next(styles)) for name, record, history in runs
    ]
    texts = [record.text for _, record, _ in runs]
    caveat = None
    if len({text.fingerprint for text in texts}) > 1:
        caveat = "compare.texts_differ"
    elif len({(text.split, text.shuffled) for text in texts}) > 1:
        caveat = "compare.splits_differ"
    # In the figure itself, so that a saved picture says it too.
    corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "showarrow": False, "bgcolor": PAPER}
    return figure(
        traces,
        say("chart.validation", language),
        annotations=[corner | {"text": say(caveat, language), "bordercolor": MARK}] if caveat else [],
        height=380,
        showlegend=True,
        xaxis=axis(say(f"axis.{by}", language)),
        yaxis=axis(say("chart.validation_loss", language)),
    )


def twins_chart(
    text: TextInfo, twins: Sequence[tuple[str, RunRecord, History]], language: str = "en"
) -> Figure:
    """Validation in full and training dotted, over what the character before would give alone."""
    traces = []
    for (name, record, history), colour, symbol in zip(twins, COLOURS, SYMBOLS, strict=False):
        dotted = {"color": colour, "width": 2, "dash": "dot"}
        traces.append(_validation(name, record.text, history, "step", colour, symbol))
        traces.append(_training(name, record.text, history, dotted) | {"showlegend": False})
    pairs = text.baselines.pairs * text.tokens_per_character
    lines, _ = _baselines(language, {"pairs": pairs}, final=math.inf)  # named in the legend
    # The first plunge is left out of the scale, or it would squeeze the differences together.
    later = [
        pairs,
        *(y for trace in traces for x, y in zip(trace["x"], trace["y"], strict=True) if x > PLUNGE),
    ]
    margin = max(0.2, 0.1 * (max(later) - min(later)))
    return figure(
        traces,
        say("chart.validation", language),
        height=370,
        showlegend=True,
        shapes=lines,
        xaxis=axis(say("axis.step", language), showgrid=False, **({} if later[1:] else {"range": [0, 100]})),
        yaxis=axis(
            say("chart.loss", language), showgrid=False, range=[min(later) - margin, max(later) + 2 * margin]
        ),
    )


def _training(name: str, text: TextInfo, history: History, line: dict[str, Any]) -> dict[str, Any]:
    steps = [progress.step for progress in history.progress]
    losses = [progress.train_loss * text.tokens_per_character for progress in history.progress]
    return _curve(name, *_thinned(steps, losses), mode="lines", line=line)


def _learning_rate(name: str, history: History) -> dict[str, Any]:
    steps = [progress.step for progress in history.progress]
    rates = [progress.learning_rate for progress in history.progress]
    look: dict[str, Any] = {
        "mode": "lines",
        "line": {"color": RATE, "width": 2},
        "showlegend": False,
        "yaxis": "y2",
    }
    return _curve(name, *_thinned(steps, rates), hovertemplate="%{x:,}: %{y:.3~g}", **look)


def _validation(
    name: str, text: TextInfo, history: History, by: str, colour: str, symbol: str
) -> dict[str, Any]:
    places = [getattr(evaluation, by) for evaluation in history.evaluations]
    losses = [evaluation.val_loss * text.tokens_per_character for evaluation in history.evaluations]
    style: dict[str, Any] = {"line": {"color": colour, "width": 3}, "marker": {"symbol": symbol, "size": 7}}
    return _curve(name, *_thinned(places, losses), mode="lines+markers", **style)


def _curve(name: str, x: list[float], y: list[float], **style: Any) -> dict[str, Any]:
    return {"type": "scatter", "name": name, "x": x, "y": y, "hovertemplate": "%{x:,}: %{y:.3f}", **style}


def _thinned(x: Sequence[float], y: Sequence[float]) -> tuple[list[float], list[float]]:
    """Average neighbours, so that a run of any length is a bounded number of points."""
    if len(x) <= MOST_POINTS:
        return list(x), _short(y)
    starts = np.linspace(0, len(x), MOST_POINTS + 1).astype(int)
    means = np.add.reduceat(np.array(y), starts[:-1]) / np.diff(starts)
    return [x[end - 1] for end in starts[1:]], _short(means)


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]
