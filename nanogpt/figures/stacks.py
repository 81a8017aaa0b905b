"""Numbers from inside a model, as pictures that stand one above another: vectors, tables and bars."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nanogpt.figures.labels import label_room
from nanogpt.figures.style import (
    ACCENT,
    CUT,
    INK,
    MARK,
    MUTED,
    NEGATIVE,
    RAMP,
    SIGNED,
    Figure,
    axis,
    figure,
    token_axis,
)

TITLE_ROOM, LABEL_SIZE = 32, 16  # pixels
MOST_BARS = 200
MOST_WRITTEN = 16  # bars; more have no room for their values
_OUTLINE = {"type": "rect", "line": {"color": MARK, "width": 3}}


@dataclass(frozen=True)
class Plot:
    """One picture of a stack. Its title and labels are as Plotly takes them: see labels.plain."""

    title: str
    traces: list[dict[str, Any]]
    xaxis: dict[str, Any]
    yaxis: dict[str, Any]
    shapes: list[dict[str, Any]] = field(default_factory=list)
    share: float = 1.0  # of the height, against the others
    left: float = 44  # pixels for labels
    below: float = 0


def vector(title: str, values: np.ndarray, reach: float = 0, heads: int = 1, head: int | None = None) -> Plot:
    """A bar for each number, on a scale of ±`reach`. It may be cut into heads, with one outlined."""
    reach = reach or reach_of(values)
    size = len(values) // heads
    across = {"xref": "x", "yref": "y domain", "y0": 0, "y1": 1}
    cut = across | {"type": "line", "line": {"color": MUTED, "width": 1, "dash": "dot"}}
    shapes = [cut | {"x0": at - 0.5, "x1": at - 0.5} for at in range(size, len(values), size)]
    if head is not None:
        shapes.append(across | _OUTLINE | {"x0": head * size - 0.5, "x1": (head + 1) * size - 0.5})
    end = float(f"{reach:.2g}")
    return Plot(
        title,
        [_bars(values, "[%{x}] = %{y:.3g}")] if len(values) <= MOST_BARS else _skylines(values),
        axis(visible=False, range=[-0.5, len(values) - 0.5]),
        axis(range=[-1.08 * reach, 1.08 * reach], tickvals=[-end, 0, end], tickformat=".2~g"),
        shapes,
    )


def vectors(titled: dict[str, np.ndarray]) -> list[Plot]:
    """Several on one scale, so that their sizes can be compared."""
    reach = reach_of(*titled.values())
    return [vector(title, values, reach) for title, values in titled.items()]


def reach_of(*arrays: np.ndarray) -> float:
    return max(float(np.abs(array).max()) for array in arrays) or 1.0


def token_bars(title: str, labels: list[str], values: np.ndarray, marked: int | None, form: str) -> Plot:
    """A bar for each token. `form` is how a value is written, such as .0%."""
    bars = _bars(values, f"%{{x}}: %{{y:{form}}}")
    if len(values) <= MOST_WRITTEN:
        bars |= {"texttemplate": f"%{{y:{form}}}", "textposition": "outside", "textfont": {"color": INK}}
    low, high = min(0.0, float(values.min())), max(0.0, float(values.max()))
    spare = 0.25 * (high - low or 1)
    outline = _OUTLINE | {"xref": "x", "yref": "y domain", "y0": 0, "y1": 1}
    xaxis, below = _columns(labels)
    return Plot(
        title,
        [bars],
        xaxis,
        axis(range=[low - spare if low else 0, high + spare if high else 0], tickformat=form, nticks=4),
        [] if marked is None else [outline | {"x0": marked - 0.5, "x1": marked + 0.5}],
        share=1.5,
        below=below,
    )


def table(
    title: str,
    values: np.ndarray,
    rows: list[str],
    marked: int | None = None,
    columns: list[str] | None = None,
    texts: Sequence[Sequence[str]] | None = None,
    most: float | None = None,
) -> Plot:
    """Signed values in two hues, or with `most`, values from 0 to that in one. `texts` stand in the cells."""
    reach = reach_of(values)
    colours = {"colorscale": SIGNED, "zmin": -reach, "zmax": reach}
    if most is not None:
        colours = {"colorscale": RAMP, "zmin": 0, "zmax": most}
    cells = {"type": "heatmap", "z": _rounded(values), "ygap": 2, "hovertemplate": "%{z:.3g}<extra></extra>"}
    if texts is not None:
        lines = [re.sub("</?b>", "", line) for row in texts for text in row for line in text.split("<br>")]
        widest = {"ems": label_room(lines, 1)}  # by which the page shrinks the words to fit their cells
        cells |= {
            "text": texts,
            "texttemplate": "%{text}",
            "textfont": {"size": 16},
            "meta": widest,
            "xgap": 2,
        }
    xaxis, below = _columns(columns) if columns else (axis(visible=False), 0)
    outline = _OUTLINE | {"xref": "x domain", "yref": "y", "x0": 0, "x1": 1}
    return Plot(
        title,
        [cells | colours | {"showscale": bool(values.any())}],
        xaxis | {"range": [-0.5, values.shape[1] - 0.5]},
        token_axis(rows, LABEL_SIZE - 2, ticklabelstandoff=4, range=[len(rows) - 0.5, -0.5]),
        [] if marked is None else [outline | {"y0": marked - 0.5, "y1": marked + 0.5}],
        share=max(1.0, len(rows) / 3),
        left=label_room(rows, LABEL_SIZE - 2) + 10,
        below=below,
    )


def rotations(title: str, before: np.ndarray, after: np.ndarray, labels: list[str]) -> Plot:
    """Pairs of numbers, [pair, 2], as the hands of clocks: grey before the turn, and in colour after."""
    centres = 2.6 * np.arange(len(labels))

    def hands(pairs: np.ndarray, colour: str) -> dict[str, Any]:
        tips = pairs / np.linalg.norm(pairs, axis=1, keepdims=True).clip(min=1e-12)
        x = [point for at, tip in zip(centres, tips, strict=True) for point in (at, at + tip[0], None)]
        y = [point for tip in tips for point in (0, float(tip[1]), None)]
        look = {
            "line": {"color": colour, "width": 4},
            "marker": {"size": [0, 11, 0] * len(tips), "opacity": 1},
        }
        return {"type": "scatter", "mode": "lines+markers", "x": x, "y": y, "hoverinfo": "skip", **look}

    face = {"type": "circle", "xref": "x", "yref": "y", "y0": -1, "y1": 1, "line": {"color": CUT, "width": 1}}
    return Plot(
        title,
        [hands(before, CUT), hands(after, ACCENT)],
        axis(tickvals=centres, ticktext=labels, tickangle=0, showgrid=False, range=[-1.3, centres[-1] + 1.3]),
        axis(visible=False, range=[-1.1, 1.1], scaleanchor="x"),
        [face | {"x0": at - 1, "x1": at + 1} for at in centres],
        share=2,
        below=20,
    )


def surprise(title: str, marked: list[float]) -> Plot:
    """The curve of -ln p, with these losses marked on it."""
    losses = np.linspace(0, 1.1 * max([5.0, *marked]), 60)
    curve = {"x": np.exp(-losses), "y": losses, "mode": "lines", "line": {"color": ACCENT, "width": 3}}
    point = {
        "x": np.exp(np.negative(marked)),
        "y": marked,
        "mode": "markers",
        "marker": {"color": MARK, "size": 16},
    }
    hover = {
        "type": "scatter",
        "hovertemplate": "−ln(%{x:.3g}) = %{y:.2f}<extra></extra>",
        "cliponaxis": False,
    }
    xaxis = axis(range=[-0.02, 1.02], tickformat=".0%")
    return Plot(title, [curve | hover, point | hover], xaxis, axis(nticks=4), share=1.5, below=20)


def dots(title: str, inputs: np.ndarray, outputs: np.ndarray) -> Plot:
    """A function, drawn by what it did to each of these numbers."""
    look = {"type": "scatter", "mode": "markers", "marker": {"color": ACCENT, "size": 5}}
    points = {
        "x": _rounded(inputs),
        "y": _rounded(outputs),
        "hovertemplate": "%{x:.2f} → %{y:.2f}<extra></extra>",
    }
    through_zero: dict[str, Any] = {"zeroline": True, "zerolinecolor": MUTED}
    return Plot(
        title, [look | points], axis(**through_zero), axis(nticks=4, **through_zero), share=1.4, below=20
    )


def stack(plots: Sequence[Plot], description: str, height: int = 370) -> Figure:
    free = height - 6 - sum(TITLE_ROOM + plot.below for plot in plots)
    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"annotations": [], "shapes": []}
    top = float(height)
    for number, plot in enumerate(plots, start=1):
        n = "" if number == 1 else number
        top -= TITLE_ROOM
        bottom = top - free * plot.share / sum(each.share for each in plots)
        domain = [bottom / height, top / height]
        scale = {
            "thickness": 8,
            "outlinewidth": 0,
            "xpad": 3,
            "ypad": 0,
            "nticks": 5,
            "tickfont": {"size": 11},
        }
        scale |= {"y": domain[0], "yanchor": "bottom", "len": domain[1] - domain[0], "x": 1}
        for trace in plot.traces:
            own_scale = {"colorbar": scale} if trace["type"] == "heatmap" else {}
            traces.append(trace | own_scale | {"xaxis": f"x{n}", "yaxis": f"y{n}"})
        layout[f"xaxis{n}"] = plot.xaxis | {"anchor": f"y{n}", "fixedrange": True}
        layout[f"yaxis{n}"] = (
            {"tickfont": {"size": 11}} | plot.yaxis | {"anchor": f"x{n}", "fixedrange": True}
        )
        layout[f"yaxis{n}"]["domain"] = domain
        if "scaleanchor" in plot.yaxis:
            layout[f"yaxis{n}"]["scaleanchor"] = f"x{n}"
        for shape in plot.shapes:
            own = {"xref": shape["xref"].replace("x", f"x{n}"), "yref": shape["yref"].replace("y", f"y{n}")}
            layout["shapes"].append(shape | own)
        place = {
            "xref": "paper",
            "yref": "paper",
            "x": 0,
            "y": domain[1],
            "xanchor": "left",
            "yanchor": "bottom",
        }
        layout["annotations"].append(
            place | {"text": plot.title, "font": {"size": 15}, "showarrow": False, "yshift": 3}
        )
        top = bottom - plot.below

    left = max(plot.left for plot in plots)
    for title in layout["annotations"]:
        title["xshift"] = -left  # from the very edge, for a phone's sake
    margin = {"l": left, "r": 48 if any("colorbar" in trace for trace in traces) else 6, "t": 0, "b": 0}
    meta = {"stack": True}
    return figure(traces, description, meta, height=height, margin=margin, showlegend=False, **layout)


def _bars(values: np.ndarray, hover: str) -> dict[str, Any]:
    hues = {
        "color": (values >= 0).astype(int),
        "colorscale": [[0, NEGATIVE], [1, ACCENT]],
        "cmin": 0,
        "cmax": 1,
    }
    return {
        "type": "bar",
        "y": _rounded(values),
        "marker": hues | {"line": {"width": 0}},
        "constraintext": "none",
        "cliponaxis": False,
        "hovertemplate": f"{hover}<extra></extra>",
    }


def _skylines(values: np.ndarray) -> list[dict[str, Any]]:
    """Many bars side by side as two filled outlines, which are much quicker to draw."""
    numbers = _rounded(values)
    look = {"type": "scatter", "mode": "lines", "fill": "tozeroy", "customdata": numbers}
    look["hovertemplate"] = "[%{x}] = %{customdata:.3g}<extra></extra>"
    halves = {ACCENT: np.clip(numbers, 0, None), NEGATIVE: np.clip(numbers, None, 0)}
    line = {"shape": "hvh", "width": 0.3, "simplify": False}
    return [
        look | {"y": half.tolist(), "fillcolor": hue, "line": line | {"color": hue}}
        for hue, half in halves.items()
    ]


def _columns(labels: list[str]) -> tuple[dict[str, Any], float]:
    """An axis of labels, slanted if they are long, and the pixels that it takes."""
    room = label_room(labels, LABEL_SIZE)
    slanted = room > 2 * LABEL_SIZE and room * len(labels) > 460
    xaxis = token_axis(labels, LABEL_SIZE, tickangle=-35 if slanted else 0, range=[-0.5, len(labels) - 0.5])
    return xaxis, 22 + (0.55 * room if slanted else 0)


def _rounded(values: np.ndarray) -> list[Any]:
    """To five figures of the largest, which keeps a reply short."""
    return values.astype(np.float64).round(4 - int(np.log10(reach_of(values)) // 1)).tolist()
