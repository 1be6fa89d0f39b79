"""How long a server asks to be left alone, in each of the ways that servers say so."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from ...engine.data import Millis
from ..sdk.paths import get_field
from ..sdk.values import Value, is_array, is_object
from .messages import Head

_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]*)?|\.[0-9]+")


def wait_asked_ms(head: Head, error: Value, now: Millis) -> float | None:
    """`error` is the object of that name in the reply's body, where Google's APIs say it."""
    exact = _milliseconds(head.header("retry-after-ms"), unit_ms=1)
    asked = [_by_header(head, now) if exact is None else exact, *_by_retry_info(error)]
    return max((each for each in asked if each is not None), default=None)


def _by_header(head: Head, now: Millis) -> float | None:
    text = head.header("retry-after")
    if (moment := _moment(text)) is not None:
        # The server's clock may differ from ours.
        return max(moment - (_moment(head.header("date")) or now), 0)
    # A proxy may have added the header a second time.
    given = (_milliseconds(each, unit_ms=1000) for each in text.split(","))
    return max((each for each in given if each is not None), default=None)


def _by_retry_info(error: Value) -> list[float | None]:
    details = get_field(error, "details") if is_object(error) else None
    return [
        _milliseconds(str(each.get("retryDelay")).removesuffix("s"), unit_ms=1000)
        for each in (details if is_array(details) else ())
        if is_object(each)
    ]


def _milliseconds(text: str, unit_ms: int) -> float | None:
    return float(text) * unit_ms if _NUMBER.fullmatch(text.strip()) else None


def _moment(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
