"""How a request to a model becomes a recorded call, and when it is sent again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

from ..sdk.call_policy import READS, CallPolicy, any_reply
from ..sdk.context import Context
from ..sdk.errors import NodeError
from .failures import may_pass, within_patience
from .messages import Exchange

Q = TypeVar("Q")
T = TypeVar("T")

FIRST_PAUSE_S = 1
MAX_PAUSE_S = 60
"""Of the pauses that we choose. One that a server asks for is never shortened."""
LONGEST_WAIT_MS = 600_000
LONGEST_WAIT_WITH_FALLBACK_MS = 60_000
"""A call fails if its server asks for more, since a run is in memory while its call waits."""
MAX_RETRIES = 10


@dataclass(frozen=True)
class Api:
    """A model's service, as a hosted node reaches it. `SdkApi` adds a client of a vendor's SDK."""

    context: Context
    """Of the node that has the credential."""
    retries: int = field(default=2, kw_only=True)
    """After a failure that may pass, such as a rate limit. Each is a recorded call."""

    @property
    def account(self) -> str:
        """Tells apart those between which a model's signed reasoning may not pass."""
        return self.context.node.type

    async def _sender(
        self, index: int, send: Callable[[Any, Q], Awaitable[T]], reply_type: type[T]
    ) -> Callable[[Q], Awaitable[T]]:
        """`send`, with its client. A hosted node needs none, since LangChain has its own."""
        return partial(send, None)

    async def call(
        self,
        index: int,
        kind: str,
        request: Q,
        send: Callable[[Any, Q], Awaitable[T]],
        reply_type: type[T],
        *,
        accept: Callable[[T], bool] = any_reply,
        has_fallback: bool = False,
        policy: CallPolicy[Q, Exchange[T]] = READS,
    ) -> T:
        """`send` gets the API's client. A retry asks again for a reply that `accept` refused."""
        host = self.context.host
        host.note_use(self.context.node.name)
        carry_out = await self._sender(index, send, reply_type)
        retries_left = min(self.retries, MAX_RETRIES)
        usual_pause_s = FIRST_PAUSE_S
        longest_wait_ms = LONGEST_WAIT_WITH_FALLBACK_MS if has_fallback else LONGEST_WAIT_MS
        was_sent = False

        async def exchange(recorded: Q, _key: str) -> Exchange[T]:
            nonlocal was_sent
            was_sent = True
            try:
                value = await carry_out(recorded)
            except NodeError as error:
                failure = within_patience(error.failure, longest_wait_ms)
                goes_on = retries_left > 0 and may_pass(failure)
                return Exchange(error=failure, stands=goes_on or has_fallback)
            return Exchange(value, stands=accept(value))

        while True:
            was_sent = False
            made = await host.call(
                index,
                kind,
                request,
                exchange,
                Exchange[reply_type],
                attrgetter("stands"),
                policy=policy,
                by=self.context.node.name,
            )
            if made.error is None:
                assert made.value is not None
                return made.value
            if retries_left <= 0 or not may_pass(made.error):
                raise NodeError.of(made.error)
            # The time is recorded, so the server is left alone even by a run that has crashed.
            if due := (made.error.details or {}).get("retryAt"):
                await host.pause(max(due - host.now(), 0))
            elif was_sent:
                await host.pause(min(usual_pause_s, MAX_PAUSE_S) * 1000)
            retries_left, usual_pause_s = retries_left - 1, usual_pause_s * 2
