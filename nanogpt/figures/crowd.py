"""A whole class's curves in one figure. A legend of thirty would crowd it out, so names show on hover."""

from collections.abc import Sequence

from nanogpt.figures.labels import plain
from nanogpt.figures.losses import PLUNGE
from nanogpt.figures.style import Figure, axis, figure
from nanogpt.runs.events import History
from nanogpt.support.messages import say
from nanogpt.texts.dataset import TextInfo


def colour_of(number: int) -> str:
    """By the golden angle, so that however many there are, those close in number are far apart."""
    return f"hsl({(245 + 137.5 * number) % 360:.0f}, 70%, {(50, 38, 60)[number % 3]}%)"


def crowd_chart(runs: Sequence[tuple[str, str, TextInfo, History]], language: str = "en") -> Figure:
    """Each run has a name and a colour. All are on one text, and are judged by its loss or its accuracy."""
    by_accuracy = runs[0][2].has_right_answers
    traces, later, ends = [], [], []
    for name, colour, text, history in runs:
        steps = [each.step for each in history.evaluations]
        values = [
            round((each.accuracy or 0) if by_accuracy else each.val_loss * text.tokens_per_character, 4)
            for each in history.evaluations
        ]
        later += [value for step, value in zip(steps, values, strict=True) if step > PLUNGE]
        ends += values[-1:] if steps[-1:] != [0] else []
        head = {"size": [0] * (len(steps) - 1) + [9], "opacity": 1}  # a dot shows how far it has come
        look = {"mode": "lines+markers", "line": {"color": colour, "width": 2}, "marker": head}
        hover = {"hovertemplate": plain(name) + "<br>%{x:,}: %{y:.3f}<extra></extra>"}
        traces.append({"type": "scatter", "name": plain(name), "x": steps, "y": values, **look, **hover})

    title = say("chart.accuracy" if by_accuracy else "chart.loss", language)
    # The first plunge is left out of the scale, or it would squeeze the differences together.
    scale = {}
    if later:
        top = max(min(max(later), 2 * min(later) + 1), *ends)  # but nobody's latest point is
        scale = {"range": [min(later + ends) - 0.1, top + 0.1]}
    return figure(
        traces,
        title,
        height=270,
        showlegend=False,
        margin={"l": 66, "r": 10, "t": 10, "b": 46},
        xaxis=axis(say("axis.step", language), showgrid=False, rangemode="tozero"),
        yaxis=axis(title, range=[-0.03, 1.03], tickformat=".0%") if by_accuracy else axis(title, **scale),
    )
