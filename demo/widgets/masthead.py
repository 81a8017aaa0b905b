"""The top of the page: the name, and in shared mode how to join and how long work is kept."""

import os
from dataclasses import asdict
from functools import cache

import segno
from markupsafe import Markup

from demo.server.classroom import student_in
from demo.server.visitors import Visitor
from nanogpt.views.markup import hint, tag


def masthead(visitor: Visitor) -> str:
    lab = visitor.lab
    parts = [tag("h1", "", "nanoGPT Lab"), tag("span", "tagline", visitor.say("tagline"))]
    if lab.shared:
        parts.append(_terms(visitor))
    if lab.address:
        code = tag("img", "", src=_qr_code(lab.address), alt=lab.address)
        summary = tag("summary", "", visitor.say("shared.join", address=lab.address))
        parts.append(tag("details", "", summary, tag("div", "popup", code)))
    # These two are hidden until they are true.
    parts.append(tag("p", "sending", visitor.say("uploading"), role="status"))
    parts.append(tag("p", "offline", visitor.say("offline"), role="alert"))
    return tag("div", "masthead", *parts)


def _terms(visitor: Visitor) -> Markup:
    limits, student = visitor.lab.limits, visitor.lab.classroom and student_in(visitor.folder)
    days = limits.keep_days
    span = (
        visitor.say("shared.days", days=days) if days >= 2 else visitor.say("shared.hours", hours=24 * days)
    )
    summary = (
        visitor.say("shared.on_board", name=student.name)
        if student
        else visitor.say("shared.kept", span=span)
    )
    wiped = hint(visitor.say("shared.wiped")) if "SPACE_ID" in os.environ else None
    terms = tag("div", "popup", hint(visitor.say("shared.limits", span=span, **asdict(limits))), wiped)
    return tag("details", "", tag("summary", "", summary), terms)


@cache
def _qr_code(address: str) -> str:
    return segno.make(address).svg_data_uri(scale=10, light="white")
