"""Attention as pictures: rows are the tokens that look, columns the tokens that they look at."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from demo.charts.style import (
    ACCENT,
    CUT,
    DEEP,
    FAINT,
    INK,
    MUTED,
    PAPER,
    axis,
    figure,
    label_room,
    token_label,
)
from demo.visitors import Visitor
from nanogpt.attention import Attention

RAMP = [[0, FAINT], [0.5, ACCENT], [1, DEEP]]
THUMBNAIL = 32  # pixels a side, at most


def heatmap(
    visitor: Visitor, seen: Attention, layer: int, head: int, query: int | None = None, side: int = 520
) -> str:
    weights = _masked(seen, seen.weights[layer, head])
    traces = [_cells(visitor, weights, "weight") | {"zmin": 0, "zmax": 1, "colorbar": _COLOUR_BAR}]
    count = len(seen.tokens)
    outline = {"type": "rect", "x0": -0.5, "x1": count - 0.5, "line": {"color": "#f59e0b", "width": 2}}
    return figure(
        [*traces, *_mask(visitor, seen, "masked")],
        visitor.say("attention.how_to_read"),
        meta={"pick": "y", "square": 1},
        height=side,
        showlegend=False,
        shapes=[] if query is None else [outline | {"y0": query - 0.5, "y1": query + 0.5}],
        **_axes(seen, "", side, visitor.say("chart.key"), visitor.say("chart.query")),
    )


def three_steps(visitor: Visitor, seen: Attention, layer: int, head: int) -> str:
    scores = seen.scores[layer, head]
    same_scale = {"zmin": float(scores.min()), "zmax": float(scores.max()), "showscale": False}
    steps = [
        ("scores", [_cells(visitor, scores, "score") | same_scale]),
        (
            "mask",
            [
                _cells(visitor, _masked(seen, scores), "score") | same_scale,
                *_mask(visitor, seen, "minus_infinity"),
            ],
        ),
        (
            "softmax",
            [
                _cells(visitor, _masked(seen, seen.weights[layer, head]), "weight")
                | {"zmin": 0, "zmax": 1, "showscale": False},
                *_mask(visitor, seen, "zero"),
            ],
        ),
    ]
    traces: list[dict[str, Any]] = []
    axes: dict[str, Any] = {}
    for number, (step, parts) in zip(("", "2", "3"), steps, strict=True):
        traces += [part | {"xaxis": f"x{number}", "yaxis": f"y{number}"} for part in parts]
        axes |= _axes(seen, number, 340, visitor.say(f"chart.step_{step}"), None)
    return figure(
        traces,
        visitor.say("attention.how_to_read_steps"),
        meta={"pick": "y", "square": 3},
        height=370,
        showlegend=False,
        grid={"rows": 1, "columns": 3, "pattern": "independent", "xgap": 0.12, "ygap": 0.2},
        **axes,
    )


def thumbnail(weights: np.ndarray) -> str:
    """One head as a tiny PNG whose opacity is the weight, so that it suits a light or a dark page."""
    block = -(-len(weights) // THUMBNAIL)
    padded = np.pad(weights, (0, -len(weights) % block))
    side = len(padded) // block
    strongest = padded.reshape(side, block, side, block).max((1, 3))  # a mean would fade a thin stripe
    pixels = np.empty((side, side, 4), dtype=np.uint8)
    pixels[..., :3], pixels[..., 3] = (99, 102, 241), 255 * np.sqrt(strongest.clip(0, 1))
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


_COLOUR_BAR = {"thickness": 10, "len": 0.5, "outlinewidth": 0, "tickvals": [0, 0.5, 1], "xpad": 4}


def _masked(seen: Attention, cells: np.ndarray) -> np.ndarray:
    """A masked cell has no value at all, so it can never be mistaken for a small one."""
    return np.where(np.tri(len(cells), dtype=bool), cells, np.nan) if seen.causal_mask else cells


def _cells(visitor: Visitor, values: np.ndarray, quantity: str) -> dict[str, Any]:
    return {
        "type": "heatmap",
        "z": values.astype(np.float64).round(4).tolist(),
        "colorscale": RAMP,
        "hoverongaps": False,
        "hovertemplate": visitor.say(f"chart.hover_{quantity}", query="%{y}", key="%{x}", value="%{z:.3f}")
        + "<extra></extra>",
    }


def _mask(visitor: Visitor, seen: Attention, caption: str) -> list[dict[str, Any]]:
    """A hatched staircase over the future, with its name on it. Without the mask, only its edge."""
    count = len(seen.tokens)
    if count < 2:
        return []
    edges = np.repeat(np.arange(count) - 0.5, 2)
    x, y = [*(edges[:-1] + 1)[:-1], count - 0.5, count - 0.5, 0.5], [*edges[1:-1], count - 1.5, -0.5, -0.5]
    quiet = {"type": "scatter", "hoverinfo": "skip"}
    if not seen.causal_mask:
        return [
            quiet | {"x": x[:-3], "y": y[:-3], "mode": "lines", "line": {"color": "#f59e0b", "width": 1.5}}
        ]
    hatching = {"shape": "/", "size": 9, "solidity": 0.12, "fgcolor": CUT, "bgcolor": PAPER}
    stairs = quiet | {
        "x": x,
        "y": y,
        "mode": "lines",
        "fill": "toself",
        "fillpattern": hatching,
        "line": {"color": CUT, "width": 1},
    }
    words = {"text": [visitor.say(f"chart.{caption}")], "textfont": {"color": MUTED, "size": 16}}
    return [stairs, quiet | words | {"x": [count * 0.72 - 0.5], "y": [count * 0.24 - 0.5], "mode": "text"}]


def _axes(seen: Attention, number: str, side: int, x_title: str, y_title: str | None) -> dict[str, Any]:
    """One picture's axes, and the margins that their labels need."""
    count, labels = len(seen.tokens), [token_label(label) for label in seen.labels]
    size = min(20, max(6, 0.95 * (side - 80) / count))
    room = label_room(labels, size)
    # Positions are numbers with names: as categories, the two l's of "hello" would merge.
    ticks: dict[str, Any] = {"tickvals": list(range(count)), "ticktext": labels, "ticks": ""}
    ticks |= {"showgrid": False, "constrain": "domain", "tickfont": {"size": size, "color": INK}}
    ticks["ticklabeloverflow"] = "allow"  # or Plotly measures every label on each redraw
    top: dict[str, Any] = {"side": "top", "tickangle": -90 if room > size else 0, "constraintoward": "left"}
    left: dict[str, Any] = {"scaleanchor": f"x{number}", "constraintoward": "top"}
    return {
        "margin": {"l": room + (40 if y_title else 10), "r": 50 if y_title else 4, "t": room + 44, "b": 4},
        f"xaxis{number}": axis(x_title, range=[-0.5, count - 0.5], **top, **ticks),
        f"yaxis{number}": axis(y_title, range=[count - 0.5, -0.5], **left, **ticks),
    }
