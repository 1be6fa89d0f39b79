"""Which time zone a run has."""

import os
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...engine.errors import Refusal


def checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Refusal(f"{name!r} is not a time zone, such as Europe/Berlin") from None
    return name


@cache
def default_zone() -> str:
    """For a workflow that names none."""
    if configured := os.environ.get("GENERIC_TIMEZONE"):
        return checked_zone(configured)

    from tzlocal import get_localzone_name

    try:
        return checked_zone(get_localzone_name() or "UTC")
    except ZoneInfoNotFoundError:
        raise Refusal("this machine's time zone has no name: set GENERIC_TIMEZONE") from None
