from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Parameters, When
from ...sdk.values import Value
from ..triggers.trigger import Route
from ..web.listening import Listener, Response, Taken, WebRequest
from ..web.webhook import WebhookWait
from .deadlines import TimeLimit, Unit, duration_ms, moment

if TYPE_CHECKING:
    from ..web.forms.waiting import FormWait

SHORT_MS = 65_000
"""n8n applies Execute Once only to a shorter interval, and passes on every item after others."""


class Timing(Fields, frozen=True):
    resume: Literal["timeInterval", "specificTime"] = "timeInterval"
    amount: Annotated[float, When(resume="timeInterval")] = 5
    unit: Annotated[Unit, When(resume="timeInterval")] = "seconds"
    date_time: Annotated[Value, When(resume="specificTime")] = ""


class Wait(NodeType, Listener):
    """Suspends the run for an interval, until a time, or until a webhook or a form comes.

    It gives the request or the submission as its item. Otherwise, and when a time limit ends the
    wait, it passes its items on. See [how its time is read](expressions.md#the-time-of-a-wait).
    """

    title = "Wait"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._listener = _listener_of(node)
        if self._listener:
            self.allowed_origins = self._listener.allowed_origins
            self._limit = TimeLimit(node)
        elif node.version == 1:
            self._timing = Parameters(Timing, {"amount": 1, "unit": "hours"} | node.parameters)
        else:
            self._timing = Parameters(Timing, node.parameters)

    def needs(self) -> Iterable[Need]:
        return self._listener.guard.needs() if self._listener else ()

    def callback_routes(self) -> Sequence[Route]:
        return self._listener.callback_routes() if self._listener else ()

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        assert self._listener is not None
        return await self._listener.take(context, request, details)

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken | None:
        return self._listener and await self._listener.follow_up(context, request, details)

    async def take_over(self, context: Context) -> object:
        return self._listener and await self._listener.take_over(context)

    async def run(self, context: Context) -> Outputs:
        host = context.host
        if self._listener:
            due, details = await self._limit.due(context), await self._listener.details(context)
            return await self._listener.await_callback(context, due, details)
        timing = await self._timing.for_item(context)
        if timing.resume == "specificTime":
            await host.step.wait(await moment(context, timing.date_time))
        else:
            length_ms = duration_ms(timing.amount, timing.unit)
            await host.step.wait(host.now() + length_ms)
            if length_ms < SHORT_MS:
                return [await context.unopened()]
        return [context.copy_of(context.fed[0])]


def _listener_of(node: Node) -> "WebhookWait | FormWait | None":
    match node.parameters.get("resume"):
        case "webhook":
            return WebhookWait(node)
        case "form":
            from ..web.forms.waiting import FormWait

            return FormWait(node)
        case _:
            return None
