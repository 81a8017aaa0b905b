"""The board as it is drawn: who is where, the curves on one text, and a row for each student."""

from collections import Counter

from markupsafe import Markup

from demo.store import board, texts
from demo.store.board import Line
from demo.widgets.tab import Page, View
from nanogpt.figures.crowd import colour_of, crowd_chart
from nanogpt.views import markup
from nanogpt.views.markup import tag

COUNTED = ("waiting", "training", "done")
COLUMNS = ("rank", "student", "state", "result", "sample")


def render(page: Page, wanted: str | None) -> View:
    """`wanted` is the contest whose curves are shown. Until one is chosen, it is the largest."""
    lines = board.latest_lines(page.visitor)
    states = Counter(line.state for line in lines)
    counts = [(page.say(f"class.state.{state}"), states[state]) for state in COUNTED]
    yield "counts", markup.tiles([(page.say("class.joined"), len(lines)), *counts])
    if not lines:
        yield "board", markup.hint(page.say("class.nobody"))
        return

    colours = {line.student: colour_of(number) for number, line in enumerate(lines)}
    contests = [contest for contest, _ in Counter(line.contest for line in lines).most_common() if contest]
    shown = wanted if wanted in contests else next(iter(contests), None)
    curves = [
        (line.student.name, colours[line.student], line.record.text, line.history)
        for line in lines
        if line.record and line.contest == shown
    ]
    if curves:
        yield "curves", crowd_chart(curves, page.visitor.language)

    tables = []
    for contest in sorted([*contests, ""], key=lambda contest: contest != shown):
        members = sorted((line for line in lines if line.contest == contest), key=lambda line: line.badness)
        if members:
            rows = [_row(page, line, colours[line.student]) for line in members]
            header = [*(page.say(f"class.{name}") for name in COLUMNS), ""]
            tables += [_heading(page, members[0], contest == shown), markup.table(header, rows)]
    yield "board", markup.join([*tables, markup.hint(page.say("class.how_to_read"))])


def _heading(page: Page, line: Line, is_shown: bool) -> Markup:
    if line.record is None:
        return markup.heading(page.say("class.no_run"))
    text, base = line.record.text, line.record.init_from
    notes = [
        page.say("class.split_last") if text.split == "last" else None,
        page.say("status.tuned", base=base) if base else None,
    ]
    title = " ".join(filter(None, [texts.shown_name(page.visitor, text.name), *notes]))
    show = None if is_shown else _button(page, "curves", line.contest)
    return tag("h3", "", title, " ", show)


def _row(page: Page, line: Line, colour: str) -> list[object]:
    entry, history, whose = line.entry, line.history, line.student.folder.name
    name = tag("i", "dot", style=f"background:{colour}") + tag("bdi", "", line.student.name)
    state: object = page.say(f"class.state.{line.state}")
    if line.state == "training":
        state = markup.join(
            [state, markup.progress_bar(history.progress[-1].fraction if history.progress else 0)]
        )
    loss, accuracy = line.result
    result: object = "–" if loss is None else f"{loss:.3f}" if accuracy is None else f"{accuracy:.1%}"
    if entry and not entry.causal_mask:
        result = markup.join([result, tag("small", "", page.say("twin.unmasked"))])
    sample = tag("div", "writing", " ".join(history.samples[-1].text.split())) if history.samples else ""
    buttons = [
        _button(page, "open", entry.id) if entry else None,
        _button(page, "stop", whose) if line.state in ("waiting", "training", "experimenting") else None,
        _button(page, "remove", whose),
    ]
    return [line.rank or "–", name, state, result, sample, markup.join(buttons)]


def _button(page: Page, verb: str, target: str) -> Markup:
    return tag("button", f"link to-{verb}", page.say(f"class.{verb}"), data_pick=f"{verb}:{target}")
