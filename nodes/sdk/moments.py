"""A moment in the log's form, as a date and as text."""

from datetime import UTC, datetime, timedelta

from ...engine.data import Millis

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_datetime(at: Millis) -> datetime:
    return _EPOCH + timedelta(milliseconds=at)


def iso(at: Millis) -> str:
    """As JavaScript writes it."""
    return to_datetime(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")
