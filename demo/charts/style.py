"""The look that all figures share."""

import html
from typing import Any
from unicodedata import category

import plotly.io

from demo.markup import visible

INK, MUTED, GRID, PAPER = "#1f2937", "#6b7280", "#e5e7eb", "#ffffff"
ACCENT, FAINT, DEEP, CUT = "#4f46e5", "#f3f4ff", "#312e81", "#c4c8d0"
# chart.js swaps each colour for its twin on a dark page.
DARK = {
    INK: "#e5e7eb",
    MUTED: "#9ca3af",
    GRID: "#374151",
    PAPER: "#0b0f19",
    ACCENT: "#818cf8",
    FAINT: "#171a36",
    DEEP: "#e0e7ff",
    CUT: "#4b5563",
}
FONT = "system-ui, 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"


def plain(text: str) -> str:
    """Plotly reads some HTML tags in its labels."""
    return html.escape(text, quote=False)


def token_label(token: str) -> str:
    return plain(visible(token))


def label_room(labels: list[str], size: float) -> float:
    """The pixels that the longest of these labels takes, roughly, up to a limit."""
    letters = [[c for c in html.unescape(label) if not category(c).startswith("M")] for label in labels]
    widths = [sum(0.62 if c.isascii() else 1 for c in label) for label in letters]
    return min(110, size * max(1, *widths))


def axis(title: str | None = None, **more: Any) -> dict[str, Any]:
    named = {"title": {"text": title, "standoff": 6}} if title else {}
    return {"gridcolor": GRID, "zeroline": False, **named, **more}


def figure(
    traces: list[dict[str, Any]], description: str, meta: dict[str, Any] | None = None, **layout: Any
) -> str:
    """A Plotly figure as JSON. `description` is read out in its place by a screen reader."""
    defaults = {
        "font": {"family": FONT, "size": 14, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        # Fixed, because `automargin` draws each figure twice or more.
        "margin": {"l": 56, "r": 10, "t": 30, "b": 46},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"font": {"size": 15}},
        "meta": {"dark": DARK, "description": description, **(meta or {})},
    }
    # Building a go.Figure would check every property again, which takes longer than the model does.
    return plotly.io.to_json({"data": traces, "layout": defaults | layout}, validate=False)
