"""Numbers as people write them: 1,200.75, 1.200,75, 1 200,75, (3.25) and 1.2E+03."""

import math
import re
import unicodedata
from contextlib import suppress

from ...sdk.values import plain_number

DECIMAL_SIGNS = (".", ",")

_SIMPLE = re.compile(r"-?\d{1,15}", re.ASCII)
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|-(?P<after>.+)|(?P<before>.+)-|\+?(?P<positive>.+)")
_UNSIGNED = {
    sign: re.compile(
        rf"(?P<whole>\d*+|\d++(?P<group>[{other} '\u2019])\d++(?:(?P=group)\d++)*+)"
        rf"(?:[{sign}](?P<places>\d*+))?(?P<exponent>[eE][-+]?\d++)?",
        re.ASCII,
    )
    for sign, other in (DECIMAL_SIGNS, DECIMAL_SIGNS[::-1])
}
_GROUPINGS = ("en_US", "en_IN")
"""The locales that stand for 1,234,567 and for 12,34,567."""

_MAX_LENGTH = 400
"""More than any finite number needs."""


def readings(text: str) -> dict[str, int | float]:
    """What the text means with each decimal sign that gives it a meaning."""
    if _SIMPLE.fullmatch(text):
        return dict.fromkeys(DECIMAL_SIGNS, int(text))
    if len(text) > _MAX_LENGTH or not (signed := _SIGNED.fullmatch(plain_text(text))):
        return {}
    digits = signed[signed.lastgroup or 0].strip()
    factor = 1 if signed["positive"] else -1
    found = ((sign, _unsigned(digits, sign)) for sign in DECIMAL_SIGNS)
    return {sign: factor * number for sign, number in found if number is not None}


def plain_text(text: str) -> str:
    """With ASCII for full-width digits, special spaces and the typographic minus."""
    if text.isascii():
        return text
    # Unicode would also make plain digits of superscripts, and so 102 of 10².
    plain = (each if each.isnumeric() and not each.isdecimal() else _plain(each) for each in text)
    return "".join(plain).replace("\u2212", "-")


def _plain(character: str) -> str:
    return unicodedata.normalize("NFKC", character)


def currencies(text: str) -> str:
    """The signs such as $ and € in the text."""
    return "".join(each for each in text if unicodedata.category(each) == "Sc")


def _unsigned(text: str, sign: str) -> int | float | None:
    if not (parts := _UNSIGNED[sign].fullmatch(text)) or not (parts["whole"] or parts["places"]):
        return None
    whole, places, exponent = parts["whole"], parts["places"] or "", parts["exponent"] or ""
    if group := parts["group"]:
        if not _is_grouped_well(whole.replace(group, ",")):
            return None
        whole = whole.replace(group, "")
    if not math.isfinite(number := float(f"0{whole}.{places}{exponent}")):
        return None
    return plain_number(number) if exponent or places.strip("0") else int(whole or 0)


def _is_grouped_well(whole: str) -> bool:
    if whole[-4:-3] != ",":  # most are decimal commas, and Babel takes its time
        return False
    from babel.numbers import parse_decimal

    for locale in _GROUPINGS:
        with suppress(ValueError, ArithmeticError):
            parse_decimal(whole, locale, strict=True)
            return True
    return False
