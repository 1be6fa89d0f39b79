"""Small pieces of English that the audit's sentences share."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from ..engine.data import Batch, Millis
from ..nodes.sdk.moments import to_datetime

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def clipped(text: str, length: int = 2000) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def one_line(text: str) -> str:
    """Someone else's text, such as an error or a prompt, made fit to stand in a sentence."""
    return clipped(" ".join(text.split()), 300)


def listed(words: Sequence[object]) -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last


def inputs_named(indexes: Sequence[int]) -> str:
    """Numbered from 1, as on n8n's canvas."""
    return f"input{'s' * (len(indexes) > 1)} {listed([index + 1 for index in indexes])}"


def counts(outputs: Sequence[Batch]) -> str:
    return "/".join(str(batch.count) for batch in outputs) or "0"


def duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms} ms"
    for unit, size in _UNITS:
        if ms >= 2 * size:
            return f"{round(ms / size, 1):g} {unit}"
    return f"{round(ms / 1000, 1):g} s"


def clock_time(at: Millis, zone: str | None = None) -> str:
    """In that zone, or else in this machine's."""
    moment = to_datetime(at).astimezone(ZoneInfo(zone) if zone else None)
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}"
