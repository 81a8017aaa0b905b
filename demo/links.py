"""The address of a view, such as /?tab=attention&model=copy&text=abc+ab. Opening one stores nothing."""

from contextlib import suppress
from typing import Any

from demo.store import library, texts
from demo.widgets.tab import Page, Tab, TabState
from nanogpt.support.errors import UserError

LONGEST_TEXT = 500  # characters; a longer one stays out of the address, which servers limit


def to(page: Page, tab: Tab[Any], state: TabState) -> dict[str, str]:
    text = getattr(state, tab.linked) if tab.linked else page.chosen.text.removeprefix("builtin/")
    link = {"tab": tab.name, "model": page.chosen.model.removeprefix("builtin/")}
    return link | ({"text": text} if text is not None and len(text) <= LONGEST_TEXT else {})


def follow(link: dict[str, str], page: Page, tab: Tab[Any], state: TabState) -> None:
    """What the link names but is not here stays chosen, so that the tab says so."""
    if name := link.get("model"):
        page.chosen.model, page.chosen.by_default = name, False
        for kind in ("hub", "own", "builtin"):
            with suppress(UserError):
                page.chosen.model = library.find(page.visitor, f"{kind}/{name}").id
    if "text" in link and tab.linked:
        setattr(state, tab.linked, link["text"])
    elif name := link.get("text"):
        page.chosen.text = f"builtin/{name}" if f"builtin/{name}" in texts.titles(page.visitor) else name
