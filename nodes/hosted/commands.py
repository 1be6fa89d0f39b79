"""What a node sends through its own driver, such as a mail or a statement, as recorded calls.

The driver is in the host, so a call is a conversation. The host names a command, and is told in
turn to send it or to look into what became of it, until it is told the outcome. A command that the
journal can answer takes one turn. So does one that succeeds, since the host then goes on without
waiting for the commit (see `lull.py`). `js/commands/` says what the commands of each driver are.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any, Literal, NoReturn, TypeVar

import msgspec
from msgspec import Struct

from ...engine.events import Nature
from ...engine.journal import Call
from ..http.echoes import require_no_confined_secret
from ..sdk.call_policy import Arrived, CallPolicy, Finding
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.threads import in_thread
from ..sdk.values import JsonObject, Value, is_object
from .lull import Lull
from .process import Questions

T = TypeVar("T")

Job = Callable[[Questions, Lull], Awaitable[T]]

KIND = "command"


class Command(Struct, frozen=True):
    method: str
    target: Value
    arguments: Value


class CommandOutcome(Struct, frozen=True, omit_defaults=True, rename="camel"):
    result: Literal["succeeded", "failed", "failed midway", "in doubt"]
    """What has failed midway is never sent again, since its first part has taken effect."""
    value: Value = None
    error: Value = None
    is_stand_in: bool = False
    """The value is what the operator gave, from which the host makes the driver's result."""


class _Asked(Struct, frozen=True, rename="camel"):
    item: int
    request: Command
    nature: Nature
    keeps_receipt: bool
    """It takes no effect before its receipt is on disk."""


class _Found(Struct, frozen=True):
    status: Literal["arrived", "not arrived", "unknown"]
    value: Value = None


async def recording_commands(context: Context, job: Job[T]) -> T:
    """Runs the node's job, whose host asks those further questions."""
    # An item with a field named `error` is no reason to repeat a command that has succeeded.
    context.failed_items.update(range(len(context.items)))
    commands = _Commands(context)
    try:
        return await commands.during(job)
    except NodeError:
        if not commands.has_left_a_receipt:
            raise
    # The host has died while it committed. A new one finds out what came of that.
    for item in range(len(context.items)):
        context.host.history.rewind(item, KIND)
    return await _Commands(context).during(job, is_last=True)


class _Commands:
    """Those of one job, which come one at a time."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._host = context.host
        self._call: asyncio.Task[JsonObject] | None = None
        self._turn: asyncio.Future[JsonObject] = asyncio.Future()
        self._answer: asyncio.Future[Any] = asyncio.Future()
        self._death: NodeError | None = None
        self._lull = Lull()
        self._landing: asyncio.Task[JsonObject] | None = None
        """The call before, if it has succeeded. Its outcome may still be on its way to the disk."""
        self._item = 0
        self._key = ""
        self._receipt: JsonObject | None = None
        self.has_left_a_receipt = False
        """The host has died during a command, about which the other side can be asked."""

    async def during(self, job: Job[T], *, is_last: bool = False) -> T:
        questions: Questions = {
            "command": (_Asked, self._begin),
            "commandFinding": (_Found, self._go_on),
            "commandOutcome": (CommandOutcome, self._take_outcome),
            "commandReceipt": (JsonObject, self._keep_receipt),
        }
        try:
            made = await job(questions, self._lull)
            await self._land()
        except NodeError as error:
            await self._land()
            if self._call and not self._call.done():
                self.has_left_a_receipt = bool(self._receipt) and not is_last
                if self.has_left_a_receipt:
                    raise
                await self._end_call(self._call, error)
            if self._context.node.continues_on_error:
                await self._hold_for_skipped()
            raise
        finally:
            for call in filter(None, (self._landing, self._call)):
                call.cancel()
                await asyncio.wait([call])
        await self._hold_for_skipped()
        return made

    async def _end_call(self, call: asyncio.Task[JsonObject], death: NodeError) -> None:
        self._death = death
        if not self._answer.done():
            self._answer.set_result(None)
        with suppress(NodeError):
            await call

    async def _hold_for_skipped(self) -> None:
        """The run must not go on past many items that may be written, as it would if the node
        could not connect this time, and so never came to that command."""

        async def refuse(_command: Command, _key: str) -> NoReturn:
            raise NodeError("The node did not come to this command again")

        policy = CallPolicy[Command, CommandOutcome](
            "acts in bulk", leaves_doubt=lambda _, was: was
        )
        for call in self._skipped():
            recorded = self._context.run.payloads.read(call.started.request)
            command = msgspec.json.decode(recorded, type=Command)
            with suppress(NodeError):
                await self._host.call(
                    call.id[0], KIND, command, refuse, CommandOutcome, policy=policy
                )

    def _skipped(self) -> list[Call]:
        return [
            call
            for call in self._host.history.calls.values()
            if call.nature == "acts in bulk" and call.is_to_be_resent and call.has_arrived is None
        ]

    # The conversation

    async def _begin(self, asked: _Asked) -> JsonObject:
        if asked.item == self._item:
            await self._land()  # the journal matches an item's call in the light of the one before
        self._turn, self._receipt, self._item = asyncio.Future(), None, asked.item
        self._call = asyncio.create_task(self._record(asked))
        turn = await self._next_turn()
        await self._land()
        return turn

    async def _take_outcome(self, outcome: CommandOutcome) -> JsonObject | None:
        if outcome.result != "succeeded" or outcome.error is not None:
            return await self._go_on(outcome)
        # The host has not waited for an answer.
        self._landing, self._call = self._call, None
        self._lull.begin()
        self._answer.set_result(outcome)
        return None

    async def _land(self) -> None:
        self._lull.end()
        if self._landing:
            await asyncio.shield(self._landing)
            self._landing = None

    async def _go_on(self, answer: object) -> JsonObject:
        self._turn = asyncio.Future()
        self._answer.set_result(answer)
        return await self._next_turn()

    async def _next_turn(self) -> JsonObject:
        assert self._call is not None
        await asyncio.wait([self._call, self._turn], return_when=asyncio.FIRST_COMPLETED)
        return (self._call if self._call.done() else self._turn).result()

    async def _tell_host(self, turn: JsonObject) -> Any:
        """Gives its answer."""
        if self._death is None:
            self._answer = asyncio.Future()
            self._turn.set_result(turn)
            await self._answer
        if self._death:
            raise self._death
        return self._answer.result()

    async def _keep_receipt(self, receipt: JsonObject) -> None:
        self._receipt = receipt
        await self._host.history.keep_receipt(self._key, receipt)

    # The call

    async def _check(self, command: Command) -> None:
        secrets, arguments = self._host.secrets, command.arguments
        require_no_confined_secret(command, secrets)
        if secrets.has_confined and is_object(arguments):  # they are large, and so a payload
            data = await in_thread(self._context.run.payloads.read, arguments["payload"])
            await in_thread(require_no_confined_secret, msgspec.Raw(data), secrets)

    async def _record(self, asked: _Asked) -> JsonObject:
        await self._check(asked.request)
        is_sent_here = False

        async def send(command: Command, key: str) -> CommandOutcome:
            nonlocal is_sent_here
            is_sent_here, self._key = True, key
            earlier = None if command == asked.request else command.arguments
            outcome = await self._tell_host({"step": "send", "arguments": earlier})
            await self._lull.wait()
            return outcome

        async def look_into(_command: Command, receipt: Value) -> Finding[CommandOutcome]:
            nonlocal is_sent_here
            if receipt is None:
                return "not arrived"
            found: _Found = await self._tell_host({"step": "look", "receipt": receipt})
            if found.status == "arrived":
                is_sent_here = False
                return Arrived(CommandOutcome("succeeded", found.value))
            return None if found.status == "unknown" else found.status

        def leaves_doubt(outcome: CommandOutcome | NodeError, was_in_doubt: bool) -> bool:
            if isinstance(outcome, NodeError):  # the host has died
                return was_in_doubt or self._receipt is not None or not asked.keeps_receipt
            return outcome.result == "in doubt" or (was_in_doubt and outcome.result == "failed")

        policy = CallPolicy(
            asked.nature,
            attrgetter("method", "target"),
            leaves_doubt,
            look_into if asked.keeps_receipt else None,
            _stand_in,
        )
        outcome = await self._host.call(
            asked.item, KIND, asked.request, send, CommandOutcome, _is_final, policy=policy
        )
        # The host still has the driver's own result, if that is what the journal has recorded.
        return {"step": "return", "outcome": None if is_sent_here else outcome}


def _is_final(outcome: CommandOutcome) -> bool:
    return outcome.result in ("succeeded", "failed midway")


def _stand_in(_command: Command, data: Value) -> CommandOutcome:
    return CommandOutcome("succeeded", data, is_stand_in=True)
