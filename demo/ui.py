"""Puts the tabs together into one page."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from demo.bridge import Bridge
from demo.server.lab import Lab
from demo.store.downloads import KEPT_SECONDS
from demo.tabs.attention.tab import AttentionTab
from demo.tabs.classroom.tab import ClassTab
from demo.tabs.experiments.tab import ExperimentsTab
from demo.tabs.generate.tab import GenerateTab
from demo.tabs.inside.tab import InsideTab
from demo.tabs.models.tab import ModelsTab
from demo.tabs.text.tab import TextTab
from demo.tabs.train.tab import TrainTab
from demo.widgets.form import Form
from demo.widgets.tab import Tab
from nanogpt.support.messages import LANGUAGES, say
from nanogpt.views import files

TABS: list[Tab[Any]] = [
    TextTab(),
    TrainTab(),
    GenerateTab(),
    AttentionTab(),
    InsideTab(),
    ExperimentsTab(),
    ModelsTab(),
    ClassTab(),
]
STATIC = Path(__file__).resolve().parent / "static"
SCRIPTS = [files.STATIC / "chart.js", files.STATIC / "keyboard.js"]
SCRIPTS += [STATIC / name for name in ("bridge.js", "surfaces.js", "controls.js")]


def build(lab: Lab) -> gr.Blocks:
    offered = [tab for tab in TABS if tab.is_offered(lab)]
    forms = {tab.name: Form(tab.name) for tab in offered}
    cleaning = (KEPT_SECONDS, KEPT_SECONDS)
    with gr.Blocks(
        title="nanoGPT Lab", analytics_enabled=False, fill_width=True, delete_cache=cleaning
    ) as blocks:
        with gr.Row(elem_id="top"):
            for name in ("masthead", "lesson"):
                gr.HTML(js_on_load=f"lab.mount('{name}', element)", elem_id=name, apply_default_css=False)
            languages = [(name, code) for code, name in LANGUAGES.items()]
            look: dict[str, Any] = {"show_label": False, "container": False, "elem_classes": "segments"}
            frame: list[Any] = [gr.Radio(languages, interactive=True, elem_id="language", **look)]
        with gr.Tabs(elem_id="tabs", overflow_behavior="wrap") as tabs:
            frame.append(tabs)
            for tab in offered:
                with gr.Tab(say(f"tab.{tab.name}"), id=tab.name, elem_id=f"tab-{tab.name}") as shown:
                    tab.build(forms[tab.name], lab)
                shown.select(None, js=f"() => {{ lab.selected('{tab.name}') }}")
                frame.append(shown)
        _connect(Bridge(lab, offered, forms), frame)
    return blocks


def _connect(bridge: Bridge, frame: list[Any]) -> None:
    parts = {
        part.component.elem_id: (tab, part)
        for tab, form in bridge.forms.items()
        for part in form.parts.values()
    }
    controls = frame + [part.component for _, part in parts.values() if part.kind == "control"]
    layout = {
        "tabs": list(bridge.tabs),
        "controls": [control.elem_id for control in controls],
        "parts": {
            name: {"tab": tab, "kind": part.kind, "edits": part.edits, "calls": part.calls}
            for name, (tab, part) in parts.items()
        },
    }

    def mailbox(name: str, script: str) -> Any:
        """An unseen component: its custom events carry requests, and its value is the latest reply."""
        return gr.HTML(html_template="", js_on_load=script, elem_id=name, elem_classes="mailbox")

    listen = "watch('value', () => lab.receive(props.value));"
    events = "act: (data) => trigger('act', data), paint: () => trigger('paint')"
    replies = mailbox(
        "replies", f"{listen} lab.connect({{ {events}, upload, layout: {json.dumps(layout)} }})"
    )
    stream = mailbox("stream", f"{listen} lab.connect({{ follow: (data) => trigger('follow', data) }})")

    usual = {
        "api_visibility": "undocumented",
        "concurrency_limit": None,
        "trigger_mode": "multiple",
        "show_progress": "hidden",
    }
    # Gradio's queue adds up to 100 ms, which is too much for a slider.
    acted = replies.act(bridge.act, outputs=replies, api_name="act", queue=False, **usual)
    acted.failure(None, js="() => { lab.failed() }")
    stream.follow(bridge.follow, outputs=stream, api_name="follow", **usual)
    replies.paint(None, outputs=controls, js="() => lab.takeUpdates()", trigger_mode="multiple")


def launch_options() -> dict[str, Any]:
    """How the page looks, and the scripts that it needs. Nothing comes from another host."""
    gr.set_static_paths([files.PLOTLY_JS])
    settings = {"plotlyUrl": f"gradio_api/file={quote(files.PLOTLY_JS.as_posix())}"}
    scripts = [
        f"window.lab = {json.dumps(settings)};",
        *(script.read_text("utf-8") for script in SCRIPTS),
    ]
    fonts = ["system-ui", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "sans-serif"]
    return {
        "theme": gr.themes.Default(
            primary_hue="indigo", neutral_hue="gray", font=fonts, font_mono=["ui-monospace", "monospace"]
        ),
        "css_paths": [files.STATIC / "views.css", STATIC / "style.css"],
        "head": "<script>" + "\n".join(scripts) + "</script>",
        "footer_links": [],
        "run_history": False,
        "ssr_mode": False,
        "mcp_server": False,
    }
