"""Small pieces of HTML. Text is escaped on the way in, so a user's text always stays text."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup, escape


def tag(name: str, classes: str, /, *children: object, **attributes: object) -> Markup:
    given = {"class": classes or None} | {key.replace("_", "-"): value for key, value in attributes.items()}
    written = "".join(f' {key}="{escape(value)}"' for key, value in given.items() if value is not None)
    closing = "" if name in ("img", "input") else f"</{name}>"
    return Markup(f"<{name}{written}>{join(children)}{closing}")


def join(children: Iterable[object]) -> Markup:
    return Markup("").join(escape(child) for child in children if child is not None)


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
    buttons = [
        tag("button", "", text.strip().replace("\n", " ↵ "), data_pick=place, title=text)
        for place, text in enumerate(examples)
    ]
    return tag("div", "examples", tag("span", "", title), *buttons) if any(examples) else Markup()


def drop_zone(words: str, each_mb: float, together_mb: float) -> Markup:
    """Files dropped or chosen here are uploaded, and then picked as an `Upload`."""
    limits = {"data_each": int(each_mb * 1e6), "data_together": int(together_mb * 1e6)}
    chooser = tag("input", "", type="file", multiple="", **limits)
    return tag("label", "drop", chooser, tag("span", "", words))


def yes_or_no(question: str, yes: str, no: str) -> Markup:
    """Asks before something is destroyed. Its pick is true or false."""
    answers = tag("button", "danger", yes, data_pick="true"), tag("button", "", no, data_pick="false")
    return notice(question) + tag("div", "answers", *answers)


def chooser(title: str, kind: str, labels: dict[int, str], chosen: int | None) -> Markup:
    """A row of buttons, whose picks read `kind:number`."""
    buttons = [
        tag(
            "button",
            "",
            label,
            data_pick=f"{kind}:{number}",
            aria_pressed=str(number == chosen).lower(),
            tabindex=0 if number == chosen or chosen not in labels else -1,  # arrows reach the rest
        )
        for number, label in labels.items()
    ]
    return tag("div", f"chooser of-{kind}", tag("span", "", title), *buttons, role="group", aria_label=title)


def numbered(count: int) -> dict[int, str]:
    return {number: str(number) for number in range(count)}
