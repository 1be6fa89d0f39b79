"""When a wait ends: after an interval, at a time, or at the limit of a wait for a callback."""

import re
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from ....engine.data import Millis
from ....engine.workflow import Node
from ...sandbox import call_trusted
from ...sdk.context import Context
from ...sdk.conversion import describe
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Parameters, When
from ...sdk.values import Moment, Value, is_nullish, to_text
from ..tables.dates import readings
from .questions import SCRIPT

Unit = Literal["seconds", "minutes", "hours", "days"]
UNIT_MS: dict[Unit, int] = {
    "seconds": 1000,
    "minutes": 60_000,
    "hours": 3_600_000,
    "days": 86_400_000,
}
LONGEST_MS = 10**15
"""Longer than any wait that the scheduler accepts, and still a number that can be rounded."""

HOW_TO_WRITE = "Write the whole date with its year first, as in 2030-01-31 14:00"

_AMERICAN = re.compile(r"(?:[A-Za-z]+,? )?(0?[1-9]|1[0-2])/([0-9]{1,2})/([0-9]{4}|[0-9]{2})\b")
"""With slashes the month comes first, as JavaScript's `toLocaleString()` writes it."""


def duration_ms(amount: float, unit: Unit) -> int:
    if amount < 0:
        raise NodeError(f"Cannot wait for {amount:g} {unit}: the amount must be 0 or more")
    return round(min(amount * UNIT_MS[unit], LONGEST_MS))


async def moment(context: Context, given: Value) -> Millis:
    """A time with no offset is in the workflow's time zone."""
    try:
        return await _read(context, given)
    except NodeError:
        if not context.host.step.has_waited:
            raise
        # The wait is over, and must not fail now for a time that an older stepfold accepted.
        return context.host.now()


async def _read(context: Context, given: Value) -> Millis:
    if type(given) is Moment and given.iso:
        text = given.iso
    else:
        text = "" if is_nullish(given) else to_text(given).strip()
    zone = context.run.timezone
    found = _readings(text, zone)
    if len(found) > 1:
        first, second = (datetime.fromtimestamp(each / 1000, ZoneInfo(zone)) for each in found)
        raise NodeError(
            f"Cannot wait until {describe(given)}, which may mean"
            f" {first.day} {first:%B %Y} or {second.day} {second:%B %Y}",
            description=HOW_TO_WRITE,
        )
    if found:
        return found[0]
    if (millis := await call_trusted(context, SCRIPT, "standardMillis", text, zone)) is None:
        raise NodeError(
            f"Cannot wait until {describe(given)}, which is not a date", description=HOW_TO_WRITE
        )
    return millis


def _readings(text: str, zone: str) -> list[Millis]:
    if american := _AMERICAN.match(text):
        month, day, year = american.groups()
        text = f"{year if len(year) == 4 else f'20{year}'}/{month}/{day}{text[american.end() :]}"
    return list(dict.fromkeys(readings(text, ZoneInfo(zone)).values()))


_AFTER_INTERVAL = When(limit_wait_time=True, limit_type="afterTimeInterval")
_AT_TIME = When(limit_wait_time=True, limit_type="atSpecifiedTime")


class _Limit(Fields, frozen=True):
    limit_wait_time: bool = False
    limit_type: Literal["afterTimeInterval", "atSpecifiedTime"] = "afterTimeInterval"
    resume_amount: Annotated[float, _AFTER_INTERVAL] = 1
    resume_unit: Annotated[Unit, _AFTER_INTERVAL] = "hours"
    max_date_and_time: Annotated[Value, _AT_TIME] = ""


class TimeLimit:
    def __init__(self, node: Node) -> None:
        self._limit = Parameters(_Limit, node.parameters)

    async def due(self, context: Context) -> Millis | None:
        limit = await self._limit.for_item(context)
        if not limit.limit_wait_time:
            return None
        if limit.limit_type == "atSpecifiedTime":
            return await moment(context, limit.max_date_and_time)
        return context.host.now() + duration_ms(limit.resume_amount, limit.resume_unit)
