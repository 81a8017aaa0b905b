"""Numbers as people type them."""

import re
import unicodedata

from nanogpt.support.errors import UserError


def read_number(setting: str, written: str) -> float | None:
    """None for an empty box. 1,000 is a thousand, 0,5 a half, and full-width digits are digits."""
    text = "".join(unicodedata.normalize("NFKC", written).replace("。", ".").split())
    if not text:
        return None
    in_thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text)
    text = text.replace(",", "" if in_thousands else ".")
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError as error:
        raise UserError("not_a_number", setting=setting, value=written[:40]) from error
