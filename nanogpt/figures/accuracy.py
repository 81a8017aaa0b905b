"""Accuracy curves: the share of questions answered rightly, unseen ones in full and training ones dotted."""

from collections.abc import Sequence
from typing import Any

from nanogpt.figures.labels import plain
from nanogpt.figures.losses import COLOURS, SYMBOLS
from nanogpt.figures.style import MUTED, Figure, axis, figure
from nanogpt.runs.events import History
from nanogpt.support.messages import say


def accuracy_chart(runs: Sequence[tuple[str, History]], language: str = "en", height: int = 400) -> Figure:
    """The legend names the runs, or for a single one, its two curves."""
    traces: list[Any] = []
    for (name, history), colour, symbol in zip(runs, COLOURS, SYMBOLS, strict=False):
        points, alone = history.evaluations, len(runs) == 1
        curve = {"type": "scatter", "x": [each.step for each in points], "hovertemplate": "%{x:,}: %{y:.1%}"}
        unseen = {
            "name": say("chart.unseen", language) if alone else plain(name),
            "y": [each.accuracy for each in points],
            "mode": "lines+markers",
            "line": {"color": colour, "width": 3},
            "marker": {"symbol": symbol, "size": 7},
        }
        seen = {
            "name": say("chart.seen", language),
            "y": [each.train_accuracy for each in points],
            "mode": "lines",
            "line": {"color": MUTED if alone else colour, "width": 2, "dash": "dot"},
            "showlegend": alone,
        }
        traces += [curve | unseen, curve | seen]
    empty = not any(history.evaluations for _, history in runs)
    return figure(
        traces,
        say("chart.accuracy", language),
        height=height,
        showlegend=True,
        margin={"l": 66, "r": 10, "t": 30, "b": 46},
        xaxis=axis(say("axis.step", language), showgrid=False, **({"range": [0, 100]} if empty else {})),
        yaxis=axis(say("chart.accuracy", language), range=[-0.03, 1.03], tickformat=".0%"),
    )
