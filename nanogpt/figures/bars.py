"""Bar charts: how common each token is, and what may come next."""

from typing import Any

import numpy as np
from torch import Tensor

from nanogpt.config import SamplingConfig
from nanogpt.figures.labels import label_room, token_label
from nanogpt.figures.style import ACCENT, CUT, INK, MUTED, Figure, axis, figure, token_axis
from nanogpt.sampling import candidates
from nanogpt.support.messages import say
from nanogpt.texts.baselines import token_counts
from nanogpt.texts.dataset import Dataset
from nanogpt.tokenizer import Tokenizer

COMMON_TOKENS = 30
CANDIDATES = 14
HOVER = "%{x}: %{y:.2%}<extra></extra>"


def frequency_chart(dataset: Dataset, language: str = "en") -> Figure:
    counts = token_counts(dataset.train, dataset.info.vocab_size)
    ids = np.argsort(-counts, kind="stable")[:COMMON_TOKENS].tolist()
    shares = (counts[ids] / counts.sum()).tolist()
    return figure(
        [{"type": "bar", "y": shares, "marker": {"color": ACCENT}, "hovertemplate": HOVER}],
        say("text.frequencies", language),
        meta={"bar_width": 18},
        height=170,
        **_token_layout(dataset.tokenizer, ids, size=15),
        yaxis=axis(tickformat=".0%", fixedrange=True),
    )


def next_token_chart(
    tokenizer: Tokenizer, logits: Tensor, settings: SamplingConfig, language: str = "en"
) -> Figure:
    """Coloured bars are the very distribution that is sampled. Grey ones show what the cut removed."""
    kept_ids, kept_probs = (part[:CANDIDATES].tolist() for part in candidates(logits, settings))
    best = logits.topk(min(CANDIDATES, int(logits.isfinite().sum()))).indices.tolist()
    cut_ids = [token for token in best if token not in kept_ids][: CANDIDATES - len(kept_ids)]
    uncut = (logits / max(1e-6, settings.temperature)).softmax(dim=-1)

    def bars(
        key: str, first: int, ids: list[int], probs: list[float], marker: dict[str, Any]
    ) -> dict[str, Any]:
        return {
            "type": "bar",
            "name": say(key, language),
            "x": list(range(first, first + len(ids))),
            "y": probs,
            "customdata": ids,
            "marker": marker,
            "text": [f"{p:.0%}" if p >= 0.095 else f"{p:.1%}" for p in probs],
            "textposition": "outside",
            "textfont": {"color": INK},
            "constraintext": "none",
            "cliponaxis": False,
            "hovertemplate": HOVER,
        }

    hatched = {"color": CUT, "pattern": {"shape": "/"}, "line": {"color": MUTED, "width": 1}}
    return figure(
        [
            bars("chart.kept", 0, kept_ids, kept_probs, {"color": ACCENT}),
            bars("chart.cut", len(kept_ids), cut_ids, uncut[cut_ids].tolist(), hatched),
        ],
        say("generate.how_to_read", language),
        meta={"pick": "customdata", "bar_width": 38},
        height=230,
        barmode="overlay",
        hovermode="x",  # so that even a bar too short to hit can be clicked
        showlegend=True,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1},
        **_token_layout(tokenizer, kept_ids + cut_ids, size=18),
        yaxis=axis(tickformat=".0%", fixedrange=True, range=[0, min(1.0, kept_probs[0] * 1.3) + 0.06]),
    )


def _token_layout(tokenizer: Tokenizer, ids: list[int], size: int) -> dict[str, Any]:
    labels = [token_label(tokenizer.labels([token])[0]) for token in ids]
    room = label_room(labels, size)
    return {
        "margin": {"l": 48, "r": 10, "t": 16, "b": 18 + 0.7 * room},
        "xaxis": token_axis(labels, size, fixedrange=True, tickangle=-35 if room > 2 * size else 0),
    }
