"""When a wait ends: after an interval, at a time, or at the limit of a wait for a callback."""

from typing import Literal

from ...engine.data import Millis
from ...engine.workflow import Node
from ..context import Context
from ..conversion import describe, plain
from ..errors import NodeError
from ..parameters import Fields, Parameters
from ..values import Value, is_nullish, to_text
from .questions import Questions

Unit = Literal["seconds", "minutes", "hours", "days"]
UNIT_MS: dict[Unit, int] = {
    "seconds": 1000,
    "minutes": 60_000,
    "hours": 3_600_000,
    "days": 86_400_000,
}
LONGEST_MS = 10**15
"""Longer than any wait that the scheduler accepts, and still a number that can be rounded."""


def duration_ms(amount: float, unit: Unit) -> int:
    if amount < 0:
        raise NodeError(f"Cannot wait for {amount:g} {unit}: the amount must be 0 or more")
    return round(min(amount * UNIT_MS[unit], LONGEST_MS))


async def moment(context: Context, given: Value) -> Millis:
    """A date with no offset is in the workflow's time zone."""
    questions, text = Questions(context), "" if is_nullish(given) else to_text(plain(given))
    try:
        return (await questions.settle(lambda _: questions.date_time(text), 1))[0]
    except NodeError:
        raise NodeError(f"Cannot wait until {describe(given)}, which is not a date") from None


class Choice(Fields, frozen=True):
    limit_wait_time: bool = False
    limit_type: Literal["afterTimeInterval", "atSpecifiedTime"] = "afterTimeInterval"


class Interval(Fields, frozen=True):
    resume_amount: float = 1
    resume_unit: Unit = "hours"


class SpecificTime(Fields, frozen=True):
    max_date_and_time: Value = ""


class TimeLimit:
    def __init__(self, node: Node) -> None:
        self._choice = Parameters(Choice, node.parameters)
        self._interval = Parameters(Interval, node.parameters)
        self._time = Parameters(SpecificTime, node.parameters)

    async def due(self, context: Context) -> Millis | None:
        choice = await self._choice.for_item(context)
        if not choice.limit_wait_time:
            return None
        if choice.limit_type == "atSpecifiedTime":
            return await moment(context, (await self._time.for_item(context)).max_date_and_time)
        interval = await self._interval.for_item(context)
        return context.host.now() + duration_ms(interval.resume_amount, interval.resume_unit)
