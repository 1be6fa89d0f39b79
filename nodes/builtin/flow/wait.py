from typing import TYPE_CHECKING, Annotated, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters, When
from ...sdk.values import Value
from ..web.listening import HasListener
from ..web.webhook import WebhookWait
from .deadlines import TimeLimit, Unit, duration_ms, moment

if TYPE_CHECKING:
    from ..web.forms.waiting import AwaitedPage

SHORT_MS = 65_000
"""n8n applies Execute Once only to a shorter interval, and passes on every item after others."""


class Timing(Fields, frozen=True):
    resume: Literal["timeInterval", "specificTime"] = "timeInterval"
    amount: Annotated[float, When(resume="timeInterval")] = 5
    unit: Annotated[Unit, When(resume="timeInterval")] = "seconds"
    date_time: Annotated[Value, When(resume="specificTime")] = ""


class FirstTiming(Timing, frozen=True):
    """Version 1 has other defaults."""

    amount: Annotated[float, When(resume="timeInterval")] = 1
    unit: Annotated[Unit, When(resume="timeInterval")] = "hours"


class Wait(NodeType, HasListener):
    """Suspends the run for an interval, until a time, or until a webhook or a form comes.

    It gives the request or the submission as its item. Otherwise, and when a time limit ends the
    wait, it passes its items on. See [how its time is read](expressions.md#the-time-of-a-wait).
    """

    title = "Wait"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._listener = self.listener = _listener_of(node)
        if self._listener:
            self.credential_type = self._listener.guard.credential_type
            self._limit = TimeLimit(node)
        else:
            self._timing = Parameters(FirstTiming if node.version == 1 else Timing, node.parameters)

    async def take_over(self, context: Context) -> object:
        return self._listener and await self._listener.details(context)

    async def run(self, context: Context) -> Outputs:
        host = context.host
        if self._listener:
            return await self._listener.wait(context, await self._limit.due(context))
        timing = await self._timing.for_item(context)
        if timing.resume == "specificTime":
            await host.step.wait(await moment(context, timing.date_time))
        else:
            length_ms = duration_ms(timing.amount, timing.unit)
            await host.step.wait(host.now() + length_ms)
            if length_ms < SHORT_MS:
                return [await context.unopened()]
        return [context.copy_of(context.fed[0])]


def _listener_of(node: Node) -> "WebhookWait | AwaitedPage | None":
    match node.parameters.get("resume"):
        case "webhook":
            return WebhookWait(node)
        case "form":
            from ..web.forms.standalone import Standalone
            from ..web.forms.waiting import AwaitedPage

            return AwaitedPage(node, Standalone(node).page)
        case _:
            return None
