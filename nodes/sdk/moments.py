"""A moment in the log's form, as a date and as text."""

from datetime import UTC, datetime, timedelta

from ...engine.data import Millis

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

LATEST_WAKE = 253_402_000_000_000
"""The end of the year 9999, past which dates cannot be written."""


def to_datetime(at: Millis) -> datetime:
    return _EPOCH + timedelta(milliseconds=at)


def to_millis(moment: datetime) -> Millis:
    return round(moment.timestamp() * 1000)


def iso(at: Millis) -> str:
    """As JavaScript writes it."""
    return to_datetime(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")
