"""A tab's controls and surfaces, by name.

A control either edits a field of the tab's state, which has its name, or calls one of the tab's actions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr

from nanogpt.support.messages import say

Action = Callable[..., None]


@dataclass(frozen=True)
class Part:
    """One Gradio component, with what the browser and the bridge have to know of it."""

    component: Any
    kind: str  # control, panel or chart
    edits: str | None = None  # a field of the state
    calls: str | None = None  # an action
    words: dict[str, str] = field(default_factory=dict)  # for each of its properties, the key of a sentence
    choices: dict[str, str] = field(default_factory=dict)  # and for each of its values

    def labels(self, language: str) -> dict[str, Any]:
        found: dict[str, Any] = {name: say(key, language) for name, key in self.words.items()}
        if self.choices:
            found["choices"] = [(say(key, language), value) for value, key in self.choices.items()]
        return found


class Form:
    """Makes the components, in the Gradio layout that is open. A label is the key of a sentence."""

    def __init__(self, tab: str) -> None:
        self.tab = tab
        self.parts: dict[str, Part] = {}

    def id_of(self, name: str) -> str:
        return f"{self.tab}-{name.replace('.', '-')}"

    def textbox(
        self,
        name: str,
        label: str,
        help: str | None = None,
        hint: str | None = None,
        action: Action | None = None,
        **look: Any,
    ) -> None:
        self._control(gr.Textbox, name, action, {"label": label, "info": help, "placeholder": hint}, **look)

    def slider(
        self, name: str, label: str, low: float, high: float, step: float, help: str | None = None
    ) -> None:
        bounds = {"minimum": low, "maximum": high, "step": step, "buttons": []}
        self._control(gr.Slider, name, None, {"label": label, "info": help}, **bounds)

    def checkbox(self, name: str, label: str, action: Action | None = None, **look: Any) -> None:
        self._control(gr.Checkbox, name, action, {"label": label}, container=False, **look)

    def radio(self, name: str, label: str, prefix: str, values: Sequence[str], **look: Any) -> None:
        choices = {value: f"{prefix}.{value}" for value in values}
        self._control(gr.Radio, name, None, {"label": label}, choices, choices=list(values), **look)

    def segments(self, name: str, label: str, prefix: str, values: Sequence[str]) -> None:
        """A radio group as one compact row."""
        self.radio(name, label, prefix, values, show_label=False, container=False, elem_classes="segments")

    def menu(
        self, name: str, label: str, action: Action | None = None, help: str | None = None, **look: Any
    ) -> None:
        """Its choices come from the render."""
        look = {"choices": [], "filterable": False} | look
        menu = self._control(gr.Dropdown, name, action, {"label": label, "info": help}, **look)
        self._tell_browser(menu.input, name, "value", menu)

    def button(self, action: Action, label: str, name: str | None = None, **look: Any) -> None:
        look.setdefault("size", "lg" if look.get("variant") == "primary" else "md")
        self._add(gr.Button, name or action.__name__, "control", action, {"value": label}, **look)

    def fold(self, name: str, label: str) -> gr.Accordion:
        """Whether it is open is a field like any other."""
        fold = self._add(gr.Accordion, name, "control", None, {"label": label}, edits=name, open=False)
        self._tell_browser(fold.expand, name, "true")
        self._tell_browser(fold.collapse, name, "false")
        return fold

    def prose(self, name: str, key: str) -> None:
        self._add(gr.Markdown, name, "control", None, {"value": key}, latex_delimiters=[])

    def theory(self) -> None:
        with self.fold("theory", "theory"):
            self.prose("theory_text", f"theory.{self.tab}")

    def panel(self, name: str, action: Action | None = None) -> None:
        """Shows markup. A click on anything with data-pick calls the action with that value."""
        self._surface("panel", name, action)

    def chart(self, name: str, action: Action | None = None) -> None:
        """Shows a figure. Unlike gr.Plot, it updates in place, keeps the zoom, and reports clicks."""
        self._surface("chart", name, action, html_template="")

    def _surface(self, kind: str, name: str, action: Action | None, **look: Any) -> None:
        script = f"lab.mount('{self.id_of(name)}', element, props)"
        self._add(
            gr.HTML,
            name,
            kind,
            action,
            {},
            js_on_load=script,
            apply_default_css=False,
            elem_classes=kind + "-block",
            **look,
        )

    def _control(
        self,
        make: Any,
        name: str,
        action: Action | None,
        words: dict[str, Any],
        values: Any = None,
        /,
        **look: Any,
    ) -> Any:
        edits = None if action else name
        return self._add(make, name, "control", action, words, values, edits=edits, interactive=True, **look)

    def _add(
        self,
        make: Any,
        name: str,
        kind: str,
        action: Action | None,
        words: dict[str, Any],
        choices: dict[str, str] | None = None,
        /,
        edits: str | None = None,
        **look: Any,
    ) -> Any:
        words = {prop: key for prop, key in words.items() if key}
        component = make(elem_id=self.id_of(name), **{prop: say(key) for prop, key in words.items()}, **look)
        self.parts[name] = Part(
            component, kind, edits, action.__name__ if action else None, words, choices or {}
        )
        return component

    def _tell_browser(self, event: Any, name: str, value: str, *inputs: Any) -> None:
        """For the components whose value the browser's own events do not carry."""
        script = f"(value) => {{ lab.input('{self.id_of(name)}', {value}) }}"
        event(None, list(inputs), js=script, trigger_mode="multiple")
