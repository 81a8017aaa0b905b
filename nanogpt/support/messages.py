"""Every sentence that a user reads, looked up by key in assets/locales."""

import json
from functools import cache

from nanogpt.support.builtin import asset

LANGUAGES = {"en": "English", "zh": "简体中文"}


@cache
def catalogue(language: str) -> dict[str, str]:
    return json.loads(asset("locales", f"{language}.json").read_bytes())


def say(key: str, language: str = "en", /, **values: object) -> str:
    return catalogue(language)[key].format(**values)
