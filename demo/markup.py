"""Small pieces of HTML. Text is escaped on the way in, so a user's text always stays text."""

import html
import unicodedata
from collections.abc import Iterable, Sequence

MARKS = {" ": "␣", "\n": "↵", "\t": "⇥", "\u3000": "□", "\xa0": "⍽", "\u200d": "‿"}


class Markup(str):
    """HTML that we made. Any other string is text."""


def tag(name: str, classes: str, *children: object, **attributes: object) -> Markup:
    given = {"class": classes or None} | {key.replace("_", "-"): value for key, value in attributes.items()}
    written = "".join(
        f' {key}="{html.escape(str(value))}"' for key, value in given.items() if value is not None
    )
    return Markup(f"<{name}{written}>{join(children)}" + ("" if name == "img" else f"</{name}>"))


def join(children: Iterable[object]) -> Markup:
    return Markup(
        "".join(c if isinstance(c, Markup) else html.escape(str(c)) for c in children if c is not None)
    )


def visible(token: str) -> str:
    """A token with a mark for each character that would otherwise show as nothing, one letter wide."""
    marked = "".join(map(_mark, token))
    # An accent or a vowel sign needs something to sit on.
    return "◌" + marked if marked and unicodedata.category(marked[0]).startswith("M") else marked


def _mark(character: str) -> str:
    if character in MARKS:
        return MARKS[character]
    if character < " ":
        return chr(0x2400 + ord(character))  # Unicode's picture of that control code
    unseen = unicodedata.category(character) in ("Cc", "Cf", "Zs", "Zl", "Zp")
    return "⬚" if unseen or "VARIATION SELECTOR" in unicodedata.name(character, "") else character


def hint(text: str) -> Markup:
    return tag("p", "hint", text)


def notice(text: str) -> Markup:
    return tag("p", "notice", text, role="status")


def heading(text: str) -> Markup:
    return tag("h3", "", text)


def writing(*children: object) -> Markup:
    return tag("div", "writing", *children)


def tiles(figures: Iterable[tuple[str, object]]) -> Markup:
    return tag(
        "dl", "tiles", *(tag("div", "", tag("dt", "", name), tag("dd", "", value)) for name, value in figures)
    )


def progress_bar(fraction: float) -> Markup:
    filled = tag("div", "", style=f"width:{fraction:.1%}")
    return tag("div", "bar", filled, role="progressbar", aria_valuenow=round(100 * fraction))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("thead", "", tag("tr", "", *(tag("th", "", cell) for cell in header)))
    body = tag("tbody", "", *(tag("tr", "", *(tag("td", "", cell) for cell in row)) for row in rows))
    return tag("div", "scroller", tag("table", "", head, body))


def example_buttons(title: str, examples: Sequence[str]) -> Markup:
    buttons = [tag("button", "", text.strip().replace("\n", " ↵ "), data_pick=text) for text in examples]
    return tag("div", "examples", tag("span", "", title), *buttons)
