"""What a tab is: one state, small actions that change it, and one render.

The state lives in the browser tab and comes with each request, so the server has nothing to go stale.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from demo.server.lab import Lab
from demo.server.visitors import Visitor
from demo.store import texts
from demo.widgets.form import Form
from nanogpt.support.errors import UserError

View = Iterator[tuple[str, Any]]  # parts by name: markup, a figure, or a control's properties


@dataclass
class Chosen:
    """What the tabs of one browser tab have in common, by id."""

    text: str
    model: str
    run: str | None  # the one that the Train tab shows
    by_default: bool = False  # no model has been chosen yet, so each tab opens on its own


@dataclass
class Page:
    """One request: who asks and what they have chosen, and what the reply is to bring about."""

    visitor: Visitor
    chosen: Chosen
    following: bool = False  # this render is one of a stream, in which the menus stay as they are
    again_in: float | None = None  # a render sets these seconds while what it shows is still changing
    going: dict[str, Any] | None = None
    download: dict[str, str] | None = None
    reveal: str | None = None  # a part to scroll to, if it is out of sight
    signs_out: bool = False  # the browser is to forget the teacher's key

    def say(self, key: str, /, **values: object) -> str:
        return self.visitor.say(key, **values)

    def shown(self, value: object) -> str:
        """A setting's value, in words."""
        if isinstance(value, bool):
            return self.say("switch.on" if value else "switch.off")
        return "–" if value is None else str(value)

    def choose(self, **chosen: str) -> None:
        """For this browser tab, and for the next new one."""
        vars(self.chosen).update(chosen)
        self.chosen.by_default &= "model" not in chosen
        self.visitor.remember(**chosen)

    def go(self, tab: str, **fields: Any) -> None:
        """Open another tab, with these fields of its state set."""
        self.going = {"tab": tab, "fields": fields}


@dataclass
class TabState:
    """What every tab's state has."""

    theory: bool = False
    refusal: dict[str, str] = field(default_factory=dict)  # of the last action, in each language


class Tab[State: TabState]:
    """An action is a method `(page, state)` or `(page, state, value)` that a part of the form names."""

    name: ClassVar[str]
    state_type: type[State]
    linked: ClassVar[str | None] = None  # the field that a link's `text` fills; if none, it names a text
    settable: ClassVar[tuple[str, ...]] = ()  # other fields that a link may set
    default_model: ClassVar[str] = "builtin/shakespeare"

    def is_offered(self, lab: Lab) -> bool:
        return True

    def build(self, form: Form, lab: Lab) -> None:
        """Lay out the parts. One is the panel `refusal`."""
        raise NotImplementedError

    def render(self, page: Page, state: State) -> View:
        """Show the state, and change nothing. A UserError ends the view there, and is shown in `refusal`."""
        raise NotImplementedError

    def choose_text(self, page: Page, state: State, value: str) -> None:
        if value not in texts.titles(page.visitor):
            raise UserError("not_yours")
        page.choose(text=value)

    def follow(self, page: Page, state: State) -> Iterator[None]:
        """While the render asks to be called again, yield whenever there is more to show."""
        while True:
            time.sleep(page.again_in or 0)
            yield


def menu_of(page: Page, titles: dict[str, str], chosen: str) -> dict[str, Any]:
    """A menu's properties. What is chosen stays chosen even if it has gone, and is never quietly replaced."""
    if chosen not in titles:
        titles = {chosen: page.say("menu.gone")} | titles
    return {"choices": choices_of(titles), "value": chosen}


def choices_of(titles: dict[str, str]) -> list[tuple[str, str]]:
    """Gradio would translate a title that looks like one of its keys, such as common.clear, so mark it."""
    return [(re.sub(r"^(\w+\.[\w.]+)$", "\\1\u2060", title), value) for value, title in titles.items()]
