"""Puts the tabs together into one page."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from demo import banner
from demo.components import PLOTLY_JS, STATIC, panel
from demo.lab import Lab
from demo.page import TABS, Page, label, translations
from demo.tabs import attention, generate, models, text, train
from demo.visitors import Visitor

BUILDERS = {
    "text": text.TextTab,
    "train": train.TrainTab,
    "generate": generate.GenerateTab,
    "attention": attention.AttentionTab,
    "models": models.ModelsTab,
}
CACHE_SECONDS = 600  # uploads and downloads are only passing through Gradio's cache


def build(lab: Lab) -> gr.Blocks:
    cleaning = (CACHE_SECONDS, CACHE_SECONDS)
    with gr.Blocks(
        title="nanoGPT Lab", analytics_enabled=False, fill_width=True, delete_cache=cleaning
    ) as blocks:
        page = Page(lab)
        with gr.Row(elem_id="top"):
            masthead = panel("masthead")
            page.language.render()
        with gr.Tabs(elem_id="tabs") as page.tabs:
            page.tab = {name: gr.Tab(label(f"tab.{name}"), id=name, elem_id=f"tab-{name}") for name in TABS}
            for name, builder in BUILDERS.items():
                with page.tab[name]:
                    builder(page)

        counters = list(page.redraw.values())
        speak = f"(language, ...counters) => lab.speak(language, {json.dumps(TABS)}, counters)"
        arrived = blocks.load(None, None, [page.identity, page.language], js="() => lab.arrive()")
        spoken = [
            trigger(None, [page.language, *counters], counters, js=speak).then
            for trigger in (arrived.then, page.language.input)
        ]
        page.language.input(None, page.language, js="(language) => { lab.chooseLanguage(language) }")
        page.on(spoken, _heading, outputs=[masthead, *page.tab.values()], name="heading")
    return blocks


def _heading(visitor: Visitor) -> list[Any]:
    # Gradio does not translate the name of a tab again until that tab has been opened.
    return [banner.masthead(visitor), *(gr.update(label=visitor.say(f"tab.{name}")) for name in TABS)]


def launch_options() -> dict[str, Any]:
    """How the page looks, and the scripts that it needs. Nothing comes from another host."""
    gr.set_static_paths([PLOTLY_JS])
    core = next(Path(gr.__file__).parent.glob("templates/frontend/assets/core-*.js"))
    places = {
        "plotlyUrl": f"gradio_api/file={quote(PLOTLY_JS.as_posix())}",
        "gradioCore": f"assets/{core.name}",
    }
    scripts = [
        f"window.lab = {json.dumps(places)};",
        *((STATIC / n).read_text("utf-8") for n in ("chart.js", "keyboard.js", "page.js")),
    ]
    fonts = ["system-ui", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "sans-serif"]
    return {
        "theme": gr.themes.Default(
            primary_hue="indigo", neutral_hue="gray", font=fonts, font_mono=["ui-monospace", "monospace"]
        ),
        "css_paths": [STATIC / "style.css"],
        "head": "<script>" + "\n".join(scripts) + "</script>",
        "i18n": translations,
        "footer_links": [],
        "run_history": False,
        "ssr_mode": False,
        "mcp_server": False,
    }
