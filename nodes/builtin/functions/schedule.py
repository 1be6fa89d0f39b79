from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ....engine.data import Millis
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.parameters import Fields
from ...sdk.typed_values import as_json
from ..triggers.scheduled import Scheduled
from ..triggers.timetable import Timetable, cron


class _Parameters(Fields, frozen=True):
    cron: str = ""


class Schedule(Scheduled[_Parameters]):
    """Starts a Python workflow by the expression in `cron`, with the tick's time as its value."""

    title = "Python Schedule"
    versions = (1,)
    shape = _Parameters

    def timetable_of(self, parameters: _Parameters) -> Timetable:
        return Timetable((cron(parameters.cron),))

    async def tick(self, context: Context, due: Millis) -> Sequence[Item]:
        return [Item(as_json(datetime.fromtimestamp(due / 1000, ZoneInfo(context.run.timezone))))]
