"""How results draw themselves in a notebook. Each function gives its result's forms, by MIME type."""

from typing import Any

from markupsafe import Markup

from nanogpt.analysis.heads import best_head, label_heads
from nanogpt.analysis.trace import Trace
from nanogpt.attention import Attention
from nanogpt.checkpoint import Checkpoint
from nanogpt.custom import ForeignGPT
from nanogpt.figures.lens import lens_chart
from nanogpt.notebook.display import bundle, language
from nanogpt.support.messages import say
from nanogpt.views import markup
from nanogpt.views.diagram import diagram, parameter_shares
from nanogpt.views.explorer import explorer_html
from nanogpt.views.files import STATIC
from nanogpt.views.heads import HeadsView
from nanogpt.views.markup import tag


def attention(seen: Attention) -> dict[str, Any]:
    labels = label_heads(seen.source)
    view = HeadsView(seen, seen, labels, [], language())
    caption = markup.hint(say("attention.how_to_read", language()))
    return _framed(
        explorer_html(view, say("tab.attention", language()), best_head(labels), caption), height=760
    )


def trace(traced: Trace) -> dict[str, Any]:
    return bundle(lens_chart(traced, language()))


def model(source: Checkpoint) -> dict[str, Any]:
    if isinstance(source.model, ForeignGPT):  # whose parts we do not know
        return {}
    config, parameters = source.model.config, source.model.size
    caption = say("notebook.map", language(), parameters=parameters, layers=config.n_layer)
    drawn = diagram(config, language(), caption, parameter_shares(source.model))
    style = tag("style", "", Markup((STATIC / "views.css").read_text("utf-8")))
    return _framed(f'<!doctype html><meta charset="utf-8">{style}<body class="explorer">{drawn}', height=350)


def _framed(document: str, height: int) -> dict[str, Any]:
    """In a frame of its own, where our styles and the notebook's leave each other alone."""
    look = f"width:100%; height:{height}px; border:0; background:#fff"
    return {"text/html": str(tag("iframe", "", srcdoc=document, style=look, title="nanoGPT Lab"))}
