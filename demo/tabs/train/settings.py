"""The Advanced form: a field for each setting in nanogpt.config. An empty field means the preset's value."""

from dataclasses import asdict
from typing import Any

import gradio as gr

from demo.store.orders import Plan
from demo.widgets.form import Form
from demo.widgets.numbers import read_number
from demo.widgets.tab import Page, View
from nanogpt.config import RUN_SETTINGS, TokenizerConfig

ELSEWHERE = ("steps", "seconds", "shuffle")  # these have controls of their own
# No lesson needs these.
FLAGS_ONLY = (
    "accumulation",
    "precision",
    "threads",
    "compile",
    "beta2",
    "eval_tokens",
    "speed_tricks",
)
SETTINGS = {name: setting for name, setting in RUN_SETTINGS.items() if name not in ELSEWHERE + FLAGS_ONLY}
SWITCH = {"on": True, "off": False}
PRESETS_OWN = "preset"


def build(form: Form) -> None:
    with gr.Row(elem_id="settings"):
        for name, setting in SETTINGS.items():
            words: dict[str, Any] = {
                "label": f"setting.{name}",
                "help": f"setting.{name}.help",
                "min_width": 120,
            }
            if "range" in setting.metadata:  # a text box, since gr.Number shows an empty value as 0
                form.textbox(f"settings.{name}", max_lines=1, **words)
            else:
                form.menu(f"settings.{name}", **words)


def read(typed: dict[str, str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, setting in SETTINGS.items():
        written = typed.get(name, "")
        if "range" in setting.metadata:
            settings[name] = read_number(name, written)
        elif written not in ("", PRESETS_OWN):
            settings[name] = SWITCH.get(written, written)
    return {name: value for name, value in settings.items() if value is not None}


def render(page: Page, typed: dict[str, str], plan: Plan | None) -> View:
    """With a plan, each field that is left alone shows what it will be."""
    planned = (
        asdict(TokenizerConfig()) | plan.data_settings | asdict(plan.model) | asdict(plan.training)
        if plan
        else {}
    )
    for name, setting in SETTINGS.items():
        if "range" in setting.metadata:
            yield (
                f"settings.{name}",
                {"value": typed.get(name, ""), "placeholder": str(planned.get(name, ""))},
            )
            continue
        value = typed.get(name, PRESETS_OWN)
        own = f"({page.shown(planned[name])})" if plan and value == PRESETS_OWN else page.say("switch.preset")
        choices = [
            (page.shown(SWITCH.get(each, each)), each) for each in setting.metadata.get("choices", SWITCH)
        ]
        yield f"settings.{name}", {"value": value, "choices": [(own, PRESETS_OWN), *choices]}
