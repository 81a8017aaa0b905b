"""Loss curves. Losses are drawn per character, so that runs with different tokens compare fairly."""

from collections.abc import Sequence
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
COLOURS = (ACCENT, "#ea580c", "#0d9488", "#db2777", "#ca8a04", MUTED)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross")


def loss_chart(
    text: TextInfo, history: History, language: str = "en", key: str = "", recites: bool = False
) -> Figure:
    """One run, over the losses that need no network. The zoom is kept for as long as `key` is."""
    scale = text.tokens_per_character
    steps, losses = _thinned(
        [p.step for p in history.progress], [p.train_loss * scale for p in history.progress]
    )
    traces = [
        _curve(
            say("chart.train", language), steps, losses, mode="lines", line={"color": MUTED, "width": 1.5}
        ),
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

    levels = {name: loss * scale for name, loss in vars(text.baselines).items()}
    if history.evaluations and history.evaluations[0].val_loss < text.baselines.pairs:
        levels = {"pairs": levels["pairs"]}  # a fine-tuned model starts below them all, and needs the room
    lines, notes = _baselines(
        language, levels, history.evaluations[-1].val_loss * scale if history.finished else 0
    )
    empty = not history.evaluations
    return figure(
        traces,
        say("train.how_to_read", language),
        height=350,
        meta={"keep_zoom": key},
        showlegend=True,
        shapes=lines,
        annotations=notes,
        xaxis=axis(say("axis.step", language), showgrid=False, **({"range": [0, 100]} if empty else {})),
        yaxis=axis(
            say("chart.loss", language),
            showgrid=False,
            **({"range": [0, 1.1 * levels["guessing"]]} if empty else {}),
        ),
    )


def _baselines(language: str, levels: dict[str, float], final: float) -> tuple[list[Any], list[Any]]:
    """Lines and their names. The names go to the legend if they would lie on each other, or on the curve."""
    heights = sorted(levels.values())
    crowded = final > heights[0] or any(above < 1.07 * below for below, above in pairwise(heights))
    lines, notes = [], []
    for (name, y), dash in zip(levels.items(), ("dash", "dashdot", "dot"), strict=False):
        words, style = say(f"chart.{name}", language, loss=y), {"color": MUTED, "width": 1, "dash": dash}
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "layer": "below"}
        lines.append(across | {"line": style, "name": words, "showlegend": crowded})
        place = {"xref": "paper", "x": 0.93, "y": y, "xanchor": "right", "yanchor": "bottom"}
        notes.append(place | {"text": words, "font": {"color": MUTED, "size": 13}, "showarrow": False})
    return lines, [] if crowded else notes


def comparison_chart(
    runs: Sequence[tuple[str, RunRecord, History]], by: str = "step", language: str = "en", height: int = 380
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
        height=height,
        showlegend=True,
        xaxis=axis(say(f"axis.{by}", language)),
        yaxis=axis(say("chart.validation_loss", language)),
    )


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
        return list(x), [round(value, 4) for value in y]
    starts = np.linspace(0, len(x), MOST_POINTS + 1).astype(int)
    means = np.add.reduceat(np.array(y), starts[:-1]) / np.diff(starts)
    return [x[end - 1] for end in starts[1:]], means.round(4).tolist()
