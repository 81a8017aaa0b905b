"""Tokens and names as they are written in a figure or on a page."""

import html
import unicodedata

from nanogpt.pairs import ARROW, ASK, END

MARKS = {" ": "␣", "\n": "↵", "\t": "⇥", "\u3000": "□", "\xa0": "⍽", "\u200d": "‿", ASK: ARROW, END: "∎"}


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


def plain(text: str) -> str:
    """Plotly reads some HTML tags in its labels, and fills in what looks like %{x}."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def token_label(token: str) -> str:
    return plain(visible(token))


def label_room(labels: list[str], size: float) -> float:
    """The pixels that the longest of these labels takes, roughly, up to a limit."""
    letters = [
        [c for c in html.unescape(label) if not unicodedata.category(c).startswith("M")] for label in labels
    ]
    widths = [sum(0.62 if c.isascii() else 1 for c in label) for label in letters]
    return min(110, size * max(1, *widths))
