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
    kind: str = "control"  # or panel or chart
    edits: str | None = None  # a field of the state
    calls: str | None = None  # an action
    words: dict[str, str] = field(default_factory=dict)  # for each of its properties, the key of a sentence
    choices: dict[str, str] = field(default_factory=dict)  # and for each of its values

    def labels(self, language: str) -> dict[str, Any]:
        found: dict[str, Any] = {name: say(key, language) for name, key in self.words.items() if key}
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
        self, name: str, label: str, help: str = "", hint: str = "", action: Action | None = None, **look: Any
    ) -> None:
        box = gr.Textbox(interactive=True, **look)
        self._input(name, box, action, {"label": label, "info": help, "placeholder": hint})

    def slider(self, name: str, label: str, low: float, high: float, step: float, help: str = "") -> None:
        slider = gr.Slider(low, high, step=step, buttons=[], interactive=True)
        self._input(name, slider, None, {"label": label, "info": help})

    def checkbox(self, name: str, label: str, action: Action | None = None, **look: Any) -> None:
        box = gr.Checkbox(
            label="", container=False, interactive=True, **look
        )  # with None, it never shows one
        self._input(name, box, action, {"label": label})

    def radio(self, name: str, label: str, prefix: str, values: Sequence[str], **look: Any) -> None:
        choices = {value: f"{prefix}.{value}" for value in values}
        radio = gr.Radio(values, interactive=True, **look)
        self._add(name, Part(radio, edits=name, words={"label": label}, choices=choices))

    def segments(self, name: str, label: str, prefix: str, values: Sequence[str]) -> None:
        """A radio group as one compact row."""
        self.radio(name, label, prefix, values, show_label=False, container=False, elem_classes="segments")

    def menu(self, name: str, label: str, action: Action | None = None, help: str = "", **look: Any) -> None:
        """Its choices come from the render."""
        menu = gr.Dropdown(interactive=True, **{"choices": [], "filterable": False, **look})
        self._input(name, menu, action, {"label": label, "info": help})
        self._tell_browser(menu.input, name, "value", menu)

    def button(self, action: Action, label: str, **look: Any) -> None:
        """It has its action's name."""
        look.setdefault("size", "lg" if look.get("variant") == "primary" else "md")
        self._add(action.__name__, Part(gr.Button(**look), calls=action.__name__, words={"value": label}))

    def fold(self, name: str, label: str) -> gr.Accordion:
        """Whether it is open is a field like any other."""
        fold = gr.Accordion(open=False)
        self._input(name, fold, None, {"label": label})
        self._tell_browser(fold.expand, name, "true")
        self._tell_browser(fold.collapse, name, "false")
        return fold

    def prose(self, name: str, key: str) -> None:
        self._add(name, Part(gr.Markdown(latex_delimiters=[]), words={"value": key}))

    def theory(self) -> None:
        with self.fold("theory", "theory"):
            self.prose("theory_text", f"theory.{self.tab}")

    def panel(self, name: str, action: Action | None = None) -> None:
        """Shows markup. A click on anything with data-pick calls the action with that value."""
        self._surface(name, "panel", action)

    def chart(self, name: str, action: Action | None = None) -> None:
        """Shows a figure. Unlike gr.Plot, it updates in place, keeps the zoom, and reports clicks."""
        self._surface(name, "chart", action)

    def _surface(self, name: str, kind: str, action: Action | None) -> None:
        script = f"lab.mount('{self.id_of(name)}', element)"
        surface = gr.HTML("", js_on_load=script, apply_default_css=False, elem_classes=f"{kind}-block")
        self._add(name, Part(surface, kind, calls=action.__name__ if action else None))

    def _input(self, name: str, component: Any, action: Action | None, words: dict[str, str]) -> None:
        if action:
            self._add(name, Part(component, calls=action.__name__, words=words))
        else:
            self._add(name, Part(component, edits=name, words=words))

    def _add(self, name: str, part: Part) -> None:
        part.component.elem_id = self.id_of(name)
        self.parts[name] = part

    def _tell_browser(self, event: Any, name: str, value: str, *inputs: Any) -> None:
        """For the components whose value the browser's own events do not carry."""
        script = f"(value) => {{ lab.input('{self.id_of(name)}', {value}) }}"
        event(None, list(inputs), js=script, trigger_mode="multiple")
