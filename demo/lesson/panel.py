"""The lesson's panel. Each of its buttons carries the bookmark that it leads to, and bridge.js keeps that."""

import json
from dataclasses import asdict, dataclass, replace
from itertools import groupby

from markupsafe import Markup

from demo.lesson.steps import Step, steps_in
from nanogpt.support.messages import say
from nanogpt.views import markup
from nanogpt.views.markup import tag


@dataclass(frozen=True)
class Bookmark:
    """Where a browser tab is in the lesson."""

    open: bool = False
    step: int | None = None  # or the contents
    revealed: bool = False  # the step's view has been set up, and what to notice is shown
    short: bool = False


def render(bookmark: Bookmark, language: str) -> Markup:
    if not bookmark.open:
        return _button(say("lesson.open", language), "opener", replace(bookmark, open=True))
    steps = steps_in(language)
    if bookmark.step is None or bookmark.step not in range(len(steps)):
        heading, body = markup.heading(say("lesson.open", language)), _contents(bookmark, steps, language)
    else:
        heading = _button(say("lesson.contents", language), "link", replace(bookmark, step=None))
        body = _step(bookmark, bookmark.step, steps, language)
    close = _button("×", "close", replace(bookmark, open=False), aria_label=say("lesson.close", language))
    return tag(
        "aside", "lesson", tag("header", "", heading, close), body, aria_label=say("lesson.open", language)
    )


def _contents(bookmark: Bookmark, steps: list[Step], language: str) -> Markup:
    lengths = []
    for short, key in ((False, "lesson.whole"), (True, "lesson.short")):
        minutes = sum(step.minutes for step in steps if step.essential or not short)
        pressed = str(short == bookmark.short).lower()
        words = say(key, language, minutes=minutes)
        lengths.append(_button(words, "", replace(bookmark, short=short), aria_pressed=pressed))
    parts = [markup.hint(say("lesson.how", language)), tag("div", "chooser of-guess", *lengths)]
    for part, places in groupby(_places(bookmark, steps), lambda place: steps[place].part):
        items = [
            tag("li", "", _way_to(place, steps[place].title, "link", bookmark), value=place + 1)
            for place in places
        ]
        parts += [markup.heading(part), tag("ol", "", *items)]
    return tag("div", "scroller", *parts)


def _step(bookmark: Bookmark, place: int, steps: list[Step], language: str) -> Markup:
    step, places = steps[place], _places(bookmark, steps)
    where = say("lesson.where", language, number=place + 1, count=len(steps), minutes=step.minutes)
    result = tag("details", "", tag("summary", "", say("lesson.result", language)), step.result)
    body = [
        markup.hint(where),
        markup.heading(step.title),
        tag("div", "question", step.question),
        _button(step.button, "show", replace(bookmark, revealed=True), step.link),
        tag("div", "to-notice", step.notice, result if step.result else None) if bookmark.revealed else None,
    ]
    before = max((other for other in places if other < place), default=None)
    after = min((other for other in places if other > place), default=None)
    ways = [
        _way_to(before, say("lesson.back", language), "back", bookmark),
        _way_to(after, say("lesson.end" if after is None else "lesson.next", language), "next", bookmark),
    ]
    return tag("div", "body", *body) + tag("footer", "", *ways)


def _places(bookmark: Bookmark, steps: list[Step]) -> list[int]:
    return [place for place, step in enumerate(steps) if step.essential or not bookmark.short]


def _way_to(place: int | None, words: str, classes: str, bookmark: Bookmark) -> Markup:
    return _button(words, classes, replace(bookmark, step=place, revealed=False))


def _button(
    words: str, classes: str, bookmark: Bookmark, link: dict[str, str] | None = None, **more: str
) -> Markup:
    return tag(
        "button", classes, words, data_pick=json.dumps({"bookmark": asdict(bookmark), "link": link}), **more
    )
