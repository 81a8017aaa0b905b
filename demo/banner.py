"""The top of the page: the name, and in shared mode how to join and how long work is kept."""

import os
from dataclasses import asdict

import segno

from demo.markup import hint, tag
from demo.visitors import Visitor


def masthead(visitor: Visitor) -> str:
    lab = visitor.lab
    parts = [tag("h1", "", "nanoGPT Lab"), tag("span", "tagline", visitor.say("tagline"))]
    if lab.shared:
        wiped = hint(visitor.say("shared.wiped")) if "SPACE_ID" in os.environ else None
        terms = tag("div", "popup", hint(visitor.say("shared.limits", **asdict(lab.limits))), wiped)
        parts.append(
            tag(
                "details",
                "",
                tag("summary", "", visitor.say("shared.kept", hours=lab.limits.keep_hours)),
                terms,
            )
        )
    if lab.address:
        code = tag(
            "img", "", src=segno.make(lab.address).svg_data_uri(scale=10, light="white"), alt=lab.address
        )
        summary = tag("summary", "", visitor.say("shared.join", address=lab.address))
        parts.append(tag("details", "", summary, tag("div", "popup", code)))
    return tag("div", "masthead", *parts)
