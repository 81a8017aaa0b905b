"""Attention as pictures: rows are the tokens that look, columns the tokens that they look at."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from nanogpt.attention import Attention, Head
from nanogpt.figures.labels import label_room, token_label
from nanogpt.figures.style import CUT, MARK, MUTED, PAPER, RAMP, SIGNED, Figure, figure, token_axis
from nanogpt.support.messages import say

THUMBNAIL = 32  # pixels a side, at most
SMALLEST_LABEL, SMALLEST_CELL = 9, 6.8  # pixels; of smaller cells, only every second or third is labelled

_WEIGHTS = {"colorscale": RAMP, "zmin": 0, "zmax": 1}
_SCALE = {"thickness": 10, "outlinewidth": 0, "xpad": 4}
_UNDERNEATH = _SCALE | {"orientation": "h", "len": 0.3, "y": 0, "yanchor": "top", "ypad": 4, "tickangle": 0}


def heatmap(
    seen: Attention, head: Head, query: int | None = None, language: str = "en", side: int = 520
) -> Figure:
    """One head's weights, with the row of `query` outlined."""
    scale = _SCALE | {"len": 0.5, "tickvals": [0, 0.5, 1]}
    cells = _cells(_masked(seen, seen.weights[head]), "weight", language) | _WEIGHTS | {"colorbar": scale}
    outline = {"type": "rect", "x0": -0.5, "x1": len(seen.tokens) - 0.5, "line": {"color": MARK, "width": 2}}
    return figure(
        [cells, *_mask(seen, say("chart.masked", language))],
        say("attention.how_to_read", language),
        meta={"pick": "row", "square": 1},
        height=side,
        showlegend=False,
        shapes=[] if query is None else [outline | {"y0": query - 0.5, "y1": query + 0.5}],
        **_axes(seen, "", side, say("chart.key", language), say("chart.query", language)),
    )


def three_steps(seen: Attention, head: Head, language: str = "en") -> Figure:
    """The scores, the scores under the mask, and their softmax."""
    scores = seen.scores[head]
    reach = float(np.abs(scores).max())
    signed = {"colorscale": SIGNED, "zmin": -reach, "zmax": reach}
    raw = _cells(scores, "score", language) | signed | {"colorbar": _UNDERNEATH | {"x": 0.3, "len": 0.45}}
    masked = _cells(_masked(seen, scores), "score", language) | signed | {"showscale": False}
    weights = _cells(_masked(seen, seen.weights[head]), "weight", language) | _WEIGHTS
    steps = {
        "scores": [raw],
        "mask": [masked, *_mask(seen, say("chart.minus_infinity", language))],
        "softmax": [
            weights | {"colorbar": _UNDERNEATH | {"x": 0.84, "tickvals": [0, 0.5, 1]}},
            *_mask(seen, say("chart.zero", language)),
        ],
    }
    traces: list[dict[str, Any]] = []
    axes: dict[str, Any] = {}
    for number, (step, parts) in zip(("", "2", "3"), steps.items(), strict=True):
        traces += [part | {"xaxis": f"x{number}", "yaxis": f"y{number}"} for part in parts]
        picture = _axes(seen, number, 340, say(f"chart.step_{step}", language), None)
        axes |= picture | {"annotations": axes.get("annotations", []) + picture["annotations"]}
    return figure(
        traces,
        say("attention.how_to_read_steps", language),
        meta={"pick": "row", "square": 3},
        height=410,
        showlegend=False,
        grid={"rows": 1, "columns": 3, "pattern": "independent", "xgap": 0.12, "ygap": 0.2},
        **axes,
    )


def thumbnail(weights: np.ndarray) -> str:
    """One head as a tiny PNG whose opacity is the weight, so that it suits a light or a dark page."""
    block = math.ceil(len(weights) / THUMBNAIL)
    padded = np.pad(weights, (0, -len(weights) % block))
    side = len(padded) // block
    strongest = padded.reshape(side, block, side, block).max((1, 3))  # a mean would fade a thin stripe
    pixels = np.empty((side, side, 4), dtype=np.uint8)
    pixels[..., :3], pixels[..., 3] = (99, 102, 241), 255 * np.sqrt(strongest.clip(0, 1))
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _masked(seen: Attention, cells: np.ndarray) -> np.ndarray:
    """A masked cell has no value at all, so it can never be mistaken for a small one."""
    return np.where(np.tri(len(cells), dtype=bool), cells, np.nan) if seen.causal_mask else cells


def _cells(values: np.ndarray, quantity: str, language: str) -> dict[str, Any]:
    hover = say(f"chart.hover_{quantity}", language, query="%{y}", key="%{x}", value="%{z:.3f}")
    return {
        "type": "heatmap",
        "z": values.astype(np.float64).round(4).tolist(),
        "hoverongaps": False,
        "hovertemplate": f"{hover}<extra></extra>",
    }


def _mask(seen: Attention, caption: str) -> list[dict[str, Any]]:
    """A hatched staircase over the future, with its name on it. Without the mask, only its edge."""
    count = len(seen.tokens)
    if count < 2:
        return []
    edges = np.repeat(np.arange(count) - 0.5, 2)
    x, y = [*(edges[:-1] + 1)[:-1], count - 0.5, count - 0.5, 0.5], [*edges[1:-1], count - 1.5, -0.5, -0.5]
    quiet = {"type": "scatter", "hoverinfo": "skip"}
    if not seen.causal_mask:
        return [quiet | {"x": x[:-3], "y": y[:-3], "mode": "lines", "line": {"color": MARK, "width": 1.5}}]
    hatching = {"shape": "/", "size": 9, "solidity": 0.12, "fgcolor": CUT, "bgcolor": PAPER}
    stairs = quiet | {
        "x": x,
        "y": y,
        "mode": "lines",
        "fill": "toself",
        "fillpattern": hatching,
        "line": {"color": CUT, "width": 1},
    }
    words = {"text": [caption], "textfont": {"color": MUTED, "size": 16}}
    return [stairs, quiet | words | {"x": [count * 0.72 - 0.5], "y": [count * 0.24 - 0.5], "mode": "text"}]


def _axes(seen: Attention, number: str, side: int, x_title: str, y_title: str | None) -> dict[str, Any]:
    """One picture's axes and their titles, and the margins that they need."""
    labels = [token_label(label) for label in seen.labels]
    cell, last = (side - 80) / len(labels), len(labels) - 0.5
    size = min(20, max(SMALLEST_LABEL, 0.95 * cell))
    room = label_room(labels, size)
    ticks = token_axis(labels, size, constrain="domain") | {"dtick": math.ceil(SMALLEST_CELL / cell)}
    top = {
        "range": [-0.5, last],
        "side": "top",
        "constraintoward": "left",
        "tickangle": -90 if room > size else 0,
    }
    left = {"range": [last, -0.5], "constraintoward": "top", "scaleanchor": f"x{number}"}

    # Not the axes' own titles: to place those, Plotly measures every label on each redraw.
    title = {
        "xref": f"x{number} domain",
        "yref": f"y{number} domain",
        "showarrow": False,
        "font": {"size": 16},
    }
    titles = [title | {"text": x_title, "x": 0.5, "y": 1, "yanchor": "bottom", "yshift": room + 10}]
    margin = {"l": room + 10, "r": 4, "t": room + 44, "b": 44}  # one of three has its scale underneath
    if y_title:
        titles.append(
            title
            | {"text": y_title, "x": 0, "y": 0.5, "xanchor": "right", "xshift": -room - 8, "textangle": -90}
        )
        margin |= {"l": room + 40, "r": 50, "b": 4}
    return {
        "margin": margin,
        "annotations": titles,
        f"xaxis{number}": ticks | top,
        f"yaxis{number}": ticks | left,
    }
