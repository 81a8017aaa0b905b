"""The Advanced form: a field for each setting in nanogpt.config. An empty field means the preset's value."""

from collections.abc import Collection, Sequence
from dataclasses import Field, asdict
from typing import Any

import gradio as gr

from demo.orders import OWNERS_SETTINGS, Plan
from demo.page import label
from demo.visitors import Visitor
from nanogpt.config import RUN_SETTINGS, TokenizerConfig
from nanogpt.support.errors import UserError

PRESETS_OWN = "preset"
SWITCH = {"on": True, "off": False}


class SettingsForm:
    def __init__(self, shared: bool) -> None:
        hidden = ("seconds", "shuffle", *(OWNERS_SETTINGS if shared else ()))  # two have their own controls
        with gr.Row(elem_id="settings"):
            self.fields = {
                name: _field(setting) for name, setting in RUN_SETTINGS.items() if name not in hidden
            }
        self.inputs = list(self.fields.values())
        self.numbers = {name: field for name, field in self.fields.items() if isinstance(field, gr.Textbox)}

    def read(self, values: Sequence[Any]) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for name, value in zip(self.fields, values, strict=True):
            if name in self.numbers and str(value or "").strip():
                settings[name] = read_number(name, value)
            elif name not in self.numbers and value not in (None, PRESETS_OWN):
                settings[name] = SWITCH.get(str(value), value)
        return settings

    def placeholders(self, visitor: Visitor, plan: Plan, chosen: Collection[str]) -> dict[Any, Any]:
        """Show what each field that is left alone will be."""
        values = asdict(TokenizerConfig()) | asdict(plan.model) | asdict(plan.training)
        values["split"] = plan.split
        values["steps"] = "" if plan.training.seconds else values["steps"]
        updates = {field: gr.update(placeholder=str(values[name])) for name, field in self.numbers.items()}
        for name, field in self.fields.items():
            if name not in self.numbers:
                own = (
                    visitor.say("switch.preset")
                    if name in chosen
                    else f"({shown_value(visitor, values[name])})"
                )
                choices = [(shown_value(visitor, SWITCH.get(key, key)), key) for _, key in field.choices[1:]]
                updates[field] = gr.update(choices=[(own, PRESETS_OWN), *choices])
        return updates


def shown_value(visitor: Visitor, value: object) -> str:
    if isinstance(value, bool):
        return visitor.say("switch.on" if value else "switch.off")
    return "–" if value is None else str(value)


def read_number(name: str, written: str) -> float:
    try:
        return int(written) if written.strip().isdecimal() else float(written)
    except ValueError as error:
        raise UserError("not_a_number", setting=name, value=written[:40]) from error


def _field(setting: Field[Any]) -> Any:
    words = {
        "label": label(f"setting.{setting.name}"),
        "info": label(f"setting.{setting.name}.help"),
        "elem_id": f"setting-{setting.name}",
        "min_width": 120,
    }
    if "range" in setting.metadata:  # a text box, since gr.Number shows an empty value as 0
        return gr.Textbox(max_lines=1, **words)
    named = [(choice, choice) for choice in setting.metadata.get("choices", ())]
    choices = named or [(label(f"switch.{name}"), name) for name in SWITCH]
    return gr.Dropdown([(label("switch.preset"), PRESETS_OWN), *choices], filterable=False, **words)
