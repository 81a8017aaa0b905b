"""Bar charts: how common each character is, and what may come next."""

from typing import Any

import numpy as np
from torch import Tensor

from demo.charts.style import ACCENT, CUT, INK, axis, figure, label_room, token_label
from demo.visitors import Visitor
from nanogpt.config import SamplingConfig
from nanogpt.sampling import candidates
from nanogpt.texts.baselines import token_counts
from nanogpt.texts.dataset import Dataset
from nanogpt.tokenizer import Tokenizer

COMMON_CHARACTERS = 30
CANDIDATES = 14


def frequency_chart(visitor: Visitor, dataset: Dataset) -> str:
    counts = token_counts(dataset.train, dataset.info.vocab_size)
    ids = np.argsort(-counts, kind="stable")[:COMMON_CHARACTERS]
    bars = {"type": "bar", "y": (counts[ids] / counts.sum()).tolist(), "marker": {"color": ACCENT}}
    return figure(
        [bars | {"hovertemplate": "%{x}: %{y:.2%}<extra></extra>"}],
        visitor.say("text.frequencies"),
        height=170,
        **_token_layout(dataset.tokenizer, ids, size=15),
        yaxis=axis(tickformat=".0%", fixedrange=True),
    )


def next_token_chart(visitor: Visitor, tokenizer: Tokenizer, logits: Tensor, settings: SamplingConfig) -> str:
    """Coloured bars are the very distribution that is sampled. Grey ones show what the cut removed."""
    ids = logits.topk(min(CANDIDATES, len(logits))).indices.numpy()
    probabilities = candidates(logits, settings)[1].numpy()
    shown, uncut = (
        min(len(probabilities), len(ids)),
        (logits / max(1e-6, settings.temperature)).softmax(-1).numpy(),
    )

    def bars(key: str, first: int, heights: np.ndarray, marker: dict[str, object]) -> dict[str, object]:
        return {
            "type": "bar",
            "name": visitor.say(key),
            "x": list(range(first, first + len(heights))),
            "y": heights.tolist(),
            "customdata": ids[first : first + len(heights)].tolist(),
            "marker": marker,
            "text": [f"{p:.0%}" if p >= 0.095 else f"{p:.1%}" for p in heights],
            "textposition": "outside",
            "textfont": {"color": INK},
            "cliponaxis": False,
            "hovertemplate": "%{x}: %{y:.2%}<extra></extra>",
        }

    return figure(
        [
            bars("chart.kept", 0, probabilities[:shown], {"color": ACCENT}),
            bars("chart.cut", shown, uncut[ids[shown:]], {"color": CUT, "pattern": {"shape": "/"}}),
        ],
        visitor.say("generate.how_to_read"),
        meta={"pick": "customdata"},
        height=230,
        barmode="overlay",
        hovermode="x",  # so that even a bar too short to hit can be clicked
        showlegend=True,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1},
        **_token_layout(tokenizer, ids, size=18),
        yaxis=axis(tickformat=".0%", fixedrange=True, range=[0, min(1.0, probabilities[0] * 1.3) + 0.06]),
    )


def _token_layout(tokenizer: Tokenizer, ids: np.ndarray, size: int) -> dict[str, Any]:
    labels = [token_label(tokenizer.labels([token])[0]) for token in ids]
    room = label_room(labels, size)
    ticks: dict[str, Any] = {
        "tickvals": list(range(len(ids))),
        "ticktext": labels,
        "tickfont": {"size": size},
    }
    return {
        "margin": {"l": 48, "r": 10, "t": 16, "b": 18 + 0.7 * room},
        "xaxis": axis(fixedrange=True, showgrid=False, tickangle=-35 if room > 2 * size else 0, **ticks),
    }
