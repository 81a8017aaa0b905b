"""Tokens scattered on a flat map, with one of them and its neighbours picked out."""

from typing import Any

import numpy as np

from nanogpt.figures.labels import token_label
from nanogpt.figures.style import ACCENT, INK, MARK, MUTED, Figure, axis, figure
from nanogpt.tokenizer import Tokenizer


def embedding_map(
    tokenizer: Tokenizer, points: dict[int, np.ndarray], token: int, neighbours: list[int], description: str
) -> Figure:
    labels = {each: token_label(tokenizer.labels([each])[0]) for each in points}
    size = 20 if len(points) < 80 else 14

    def written(tokens: list[int], font: dict[str, Any], **look: Any) -> dict[str, Any]:
        return {
            "type": "scatter",
            "mode": "text",
            "x": [round(float(points[each][0]), 3) for each in tokens],
            "y": [round(float(points[each][1]), 3) for each in tokens],
            "text": [labels[each] for each in tokens],
            "customdata": tokens,
            "textfont": font,
            "cliponaxis": False,
            "hovertemplate": "%{text}<extra></extra>",
            **look,
        }

    others = [each for each in points if each != token and each not in neighbours]
    ring = {"mode": "markers+text", "marker": {"color": MARK, "size": size + 12, "opacity": 0.5}}
    return figure(
        [
            written(others, {"size": size, "color": MUTED}),
            written(neighbours, {"size": size + 2, "color": ACCENT, "weight": 700}),
            written([token], {"size": size + 2, "color": INK, "weight": 700}, **ring),
        ],
        description,
        meta={"pick": "customdata", "crowd": True},
        height=480,
        margin={"l": 20, "r": 20, "t": 10, "b": 10},
        showlegend=False,
        hovermode="closest",
        xaxis=axis(visible=False),
        yaxis=axis(visible=False),
    )
