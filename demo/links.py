"""The address of a view, such as /?tab=attention&model=copy&text=abc+ab. Opening one stores nothing."""

from contextlib import suppress
from typing import Any, get_type_hints

from pydantic import ValidationError

from demo.store import library, texts
from demo.widgets.tab import Page, Tab, TabState
from nanogpt.support.errors import UserError
from nanogpt.support.files import adapter

LONGEST_TEXT = 500  # characters; a longer one stays out of the address, which servers limit
NEWEST = "mine"  # as a model or a run: the visitor's newest
STAND_INS = {"en": "builtin/shakespeare", "zh": "builtin/tang"}  # for a visitor who has none


def to(page: Page, tab: Tab[Any], state: TabState) -> dict[str, str]:
    text = getattr(state, tab.linked) if tab.linked else page.chosen.text.removeprefix("builtin/")
    link = {"tab": tab.name, "model": page.chosen.model.removeprefix("builtin/")}
    return link | ({"text": text} if text is not None and len(text) <= LONGEST_TEXT else {})


def follow(link: dict[str, str], page: Page, tab: Tab[Any], state: TabState) -> None:
    """What the link names but is not here stays chosen, so that the tab says so."""
    if link.keys() & tab.settable:
        _set_up(link, tab, state)
    page.reveal = link.get("at")
    if name := link.get("model"):
        page.chosen.model, page.chosen.by_default = _model_id(page, name), False
    if name := link.get("run"):
        page.chosen.run = _newest(page) if name == NEWEST else _model_id(page, name)
    if "text" in link and tab.linked:
        setattr(state, tab.linked, link["text"])
    elif name := link.get("text"):
        page.chosen.text = f"builtin/{name}" if f"builtin/{name}" in texts.titles(page.visitor) else name


def _set_up(link: dict[str, str], tab: Tab[Any], state: TabState) -> None:
    """The fields that it does not name go back to their defaults, so that everyone sees the same."""
    defaults, kinds = tab.state_type(), get_type_hints(tab.state_type)
    for name in tab.settable:
        setattr(state, name, getattr(defaults, name))
        with suppress(KeyError, ValidationError):
            setattr(state, name, adapter(kinds[name]).validate_python(link[name]))


def _model_id(page: Page, name: str) -> str:
    if name == NEWEST:
        return _newest(page) or STAND_INS[page.visitor.language]
    for kind in ("builtin", "own", "hub"):
        with suppress(UserError):
            return library.find(page.visitor, f"{kind}/{name}").id
    return name


def _newest(page: Page) -> str | None:
    return next((entry.id for entry in library.entries(page.visitor) if entry.own and entry.ready), None)
