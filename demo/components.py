"""The two surfaces that results appear on: a Plotly chart, and a panel of markup."""

from pathlib import Path

import gradio as gr
import plotly

STATIC = Path(__file__).resolve().parent / "static"
PLOTLY_JS = Path(plotly.__file__).resolve().parent / "package_data" / "plotly.min.js"


def chart(name: str) -> gr.HTML:
    """Takes a figure's JSON. Unlike gr.Plot, it updates in place, keeps the zoom, and reports clicks."""
    script = "lab.chart(element, props, watch, (value) => trigger('pick', {value}))"
    return gr.HTML("", html_template="", js_on_load=script, elem_id=name, apply_default_css=False)


def panel(name: str) -> gr.HTML:
    """Takes markup from demo.markup. A click on anything with data-pick is a `pick` event."""
    script = "lab.panel(element, (value) => trigger('pick', {value}))"
    return gr.HTML("", js_on_load=script, elem_id=name, apply_default_css=False)
