"""The steps of docs/lesson.md. Each is a heading, a question, a link to a view, and what to notice there."""

import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl

from markdown_it import MarkdownIt
from markupsafe import Markup

from nanogpt.support.builtin import asset

FILES = {"en": "lesson.md", "zh": "lesson.zh.md"}
STEP = re.compile(
    r"### \d+\. (?P<title>.+) [(（](?P<minutes>\d+) \w+[)）](?P<star> ★)?\n"
    r"(?P<question>(?s:.+?))\n"
    r"\[(?P<button>.+)\]\(http://127\.0\.0\.1:7860/\?(?P<query>.+)\)\n"
    r"(?P<notice>(?s:.+))"
)


@dataclass(frozen=True)
class Step:
    """One idea."""

    part: str
    title: str
    minutes: int
    essential: bool  # the short lesson has it
    question: Markup
    button: str
    link: dict[str, str]
    notice: Markup
    result: Markup  # folded away until the class has guessed


@cache
def steps_in(language: str) -> list[Step]:
    text = (asset().parent / "docs" / FILES[language]).read_text("utf-8")
    steps, part = [], ""
    for section in re.split(r"(?m)^(?=##)", text):
        if section.startswith("## "):
            part = section.splitlines()[0].removeprefix("## ")
        elif section.startswith("### "):
            steps.append(_step(part, section, language))
    return steps


def _step(part: str, section: str, language: str) -> Step:
    found = STEP.fullmatch(section)
    if found is None:
        raise ValueError(f"{FILES[language]}: not a step: {section.splitlines()[0]}")
    question, notice = (Markup(MarkdownIt().render(found[name])) for name in ("question", "notice"))
    notice, _, result = notice.partition(Markup("<blockquote>"))  # a quotation gives a result away
    link = dict(parse_qsl(found["query"], keep_blank_values=True))
    return Step(
        part,
        found["title"],
        int(found["minutes"]),
        bool(found["star"]),
        question,
        found["button"],
        link,
        notice,
        result.replace(Markup("</blockquote>"), ""),
    )
