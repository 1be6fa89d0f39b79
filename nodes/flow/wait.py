from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from ...engine.data import Millis
from ...engine.workflow import Node
from ..context import Context
from ..errors import NodeError
from ..items import Outputs
from ..node_type import NodeType
from ..parameters import Fields, Parameters
from ..values import Value, to_text

Unit = Literal["seconds", "minutes", "hours", "days"]
UNIT_MS: dict[Unit, int] = {
    "seconds": 1000,
    "minutes": 60_000,
    "hours": 3_600_000,
    "days": 86_400_000,
}


class Kind(Fields, frozen=True):
    resume: Literal["timeInterval", "specificTime"] = "timeInterval"


class Interval(Fields, frozen=True):
    amount: float = 5
    unit: Unit = "seconds"


class SpecificTime(Fields, frozen=True):
    date_time: Value = ""


class Wait(NodeType):
    """Suspends the run for an interval or until a time, then passes its items on."""

    title = "Wait"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        defaults = {"amount": 1, "unit": "hours"} if node.version == 1 else {}
        self._kind = Parameters(Kind, node.parameters)
        self._interval = Parameters(Interval, defaults | node.parameters)
        self._time = Parameters(SpecificTime, node.parameters)

    async def run(self, context: Context) -> Outputs:
        await context.host.wait(await self._due(context))
        return [context.copy_of(context.fed[0])]

    async def _due(self, context: Context) -> Millis:
        if (await self._kind.for_item(context)).resume == "timeInterval":
            interval = await self._interval.for_item(context)
            if interval.amount < 0:
                raise NodeError(f"Cannot wait for {interval.amount} {interval.unit}")
            return context.host.now() + round(interval.amount * UNIT_MS[interval.unit])
        given = (await self._time.for_item(context)).date_time
        moment = datetime.fromisoformat(to_text(given))
        return round(
            moment.replace(tzinfo=moment.tzinfo or ZoneInfo(context.run.timezone)).timestamp()
            * 1000
        )
