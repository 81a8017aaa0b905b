"""The look that all figures share."""

from typing import Any

Figure = dict[str, Any]  # `data` and `layout`, as plotly.graph_objects.Figure takes them

INK, MUTED, GRID, PAPER = "#1f2937", "#6b7280", "#e5e7eb", "#ffffff"
ACCENT, FAINT, DEEP, CUT = "#4f46e5", "#f3f4ff", "#312e81", "#c4c8d0"
MARK, NEGATIVE = "#f59e0b", "#c2410c"
# The page swaps each colour for its twin on a dark page.
DARK = {
    INK: "#e5e7eb",
    MUTED: "#9ca3af",
    GRID: "#374151",
    PAPER: "#0b0f19",
    ACCENT: "#818cf8",
    FAINT: "#171a36",
    DEEP: "#e0e7ff",
    CUT: "#4b5563",
    NEGATIVE: "#fb923c",
}
RAMP = [[0, FAINT], [0.5, ACCENT], [1, DEEP]]  # for amounts from 0 up
SIGNED = [[0, NEGATIVE], [0.5, FAINT], [1, ACCENT]]
FONT = "system-ui, 'PingFang SC', 'Microsoft YaHei', 'Noto Sans CJK SC', sans-serif"


def axis(title: str | None = None, **more: Any) -> dict[str, Any]:
    named = {"title": {"text": title, "standoff": 6}} if title else {}
    return {"gridcolor": GRID, "zeroline": False, **named, **more}


def token_axis(labels: list[str], size: float, **more: Any) -> dict[str, Any]:
    """Positions are numbers with names: as categories, the two l's of "hello" would merge."""
    names = {str(place): label for place, label in enumerate(labels)}
    ticks: dict[str, Any] = {"tick0": 0, "dtick": 1, "ticks": "", "tickfont": {"size": size, "color": INK}}
    ticks["ticklabeloverflow"] = "allow"  # or Plotly measures every label on each redraw
    return axis(labelalias=names, showgrid=False, **ticks, **more)


def figure(
    traces: list[dict[str, Any]], description: str, meta: dict[str, Any] | None = None, **layout: Any
) -> Figure:
    """`description` is read out in the figure's place by a screen reader."""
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
    # Building a go.Figure would check every property, which takes longer than the model does.
    return {"data": traces, "layout": defaults | layout}
