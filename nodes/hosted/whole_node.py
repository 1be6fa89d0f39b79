"""A node's whole work as one recorded call, where its driver's commands are not recorded apart."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from msgspec import structs

from ...engine.data import Batch
from ...engine.journal import Call
from ..sdk.call_policy import CallPolicy, Finding
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Item, decode_items
from ..sdk.threads import in_thread
from ..sdk.values import JsonObject, Value, is_array, is_object
from .ai import stores
from .marshalling import ActionResult
from .process import Questions

KIND = "driver"


def is_under_way(context: Context) -> bool:
    """Format 1 recorded every node with a driver in this way, and such a call must be finished."""
    return bool(_calls(context))


async def as_one_call(
    context: Context,
    request: JsonObject,
    execute: Callable[[], Awaitable[ActionResult]],
    nature: Literal["reads", "repeatable"],
) -> ActionResult:
    """For work that only reads, or whose commands are calls too. A retry does it again if any
    item has failed."""

    def succeeded(done: ActionResult) -> bool:
        return not any(_failures(context, done))

    async def send(_request: JsonObject, _key: str) -> ActionResult:
        return await execute()

    async def look_into(_request: JsonObject, _receipt: Value) -> Finding[ActionResult]:
        return _unseen_work(context) if _is_of_format_1(context) else None

    policy = CallPolicy[JsonObject, ActionResult](nature)
    if nature != "reads":
        policy = replace(policy, look_into=look_into, stand_in=_stand_in(context))
    return await _call(context, request, send, succeeded, policy)


class UnknownDriver:
    """A community package with dependencies, which may reach the outside by itself.

    Until it does, all that it has done is in the journal, and it can simply be entered again. From
    then on nobody knows which of its items it has acted on. So for several items, a second run
    needs the operator's word.
    """

    def __init__(
        self, context: Context, execute: Callable[[Questions], Awaitable[ActionResult]]
    ) -> None:
        self._context = context
        self._execute = execute
        self._has_gone_outside = False

    async def call(self, request: JsonObject) -> ActionResult:
        context = self._context
        policy = CallPolicy("acts", None, self._leaves_doubt, self._look_into, _stand_in(context))
        return await _call(context, request, self._send, self._succeeded, policy)

    async def _send(self, _request: JsonObject, key: str) -> ActionResult:
        host = self._context.host

        async def go_outside(_: None) -> None:
            self._has_gone_outside = True
            await host.history.keep_receipt(key, {"hasGoneOutside": True})

        if host.permissions.commands or host.permissions.files:  # which the host cannot watch
            await go_outside(None)
        return await self._execute({"ownSocket": (None, go_outside)})

    def _succeeded(self, done: ActionResult) -> bool:
        failures = _failures(self._context, done)
        return not (any(failures) and (all(failures) or not self._has_gone_outside))

    def _leaves_doubt(self, outcome: ActionResult | NodeError, _was_in_doubt: bool) -> bool:
        return self._has_gone_outside and isinstance(outcome, NodeError)

    async def _look_into(self, _request: JsonObject, receipt: Value) -> Finding[ActionResult]:
        if receipt is None and not _is_of_format_1(self._context):
            return "not arrived"
        return _unseen_work(self._context)


async def _call(
    context: Context,
    request: JsonObject,
    send: Callable[[JsonObject, str], Awaitable[ActionResult]],
    succeeded: Callable[[ActionResult], bool],
    policy: CallPolicy[JsonObject, ActionResult],
) -> ActionResult:
    """The journal encodes a reply in one go, so a large one only names the batches of its items."""
    payloads, has_succeeded = context.run.payloads, True

    def items_in(batch: Batch) -> list[Item]:
        lists = payloads.lists(batch.payload) if batch.payload else ()
        return [item for each in lists for item in decode_items(each)]

    async def send_and_store(request: JsonObject, key: str) -> ActionResult:
        nonlocal has_succeeded
        done = await send(request, key)
        if not done.is_large:
            return done
        has_succeeded = await in_thread(succeeded, done)
        batches = [await payloads.store_items(items) for items in done.outputs or ()]
        return structs.replace(done, outputs=None, batches=batches)

    def is_final(done: ActionResult) -> bool:
        return has_succeeded if done.is_large else succeeded(done)

    context.failed_items.update(range(len(context.items)))
    done = await context.host.call(
        0, KIND, request, send_and_store, ActionResult, is_final, policy=policy
    )
    if not done.is_large:
        return done
    return structs.replace(done, outputs=await in_thread(lambda: [*map(items_in, done.batches)]))


def _unseen_work(context: Context) -> Finding[ActionResult]:
    """Nobody knows which of its items the node has acted on. Only one may simply be done again,
    unless the node makes many documents of that."""
    return "unknown" if len(context.items) > 1 or stores.inserts(context.node) else None


def _is_of_format_1(context: Context) -> bool:
    return any(call.is_of_format_1 for call in _calls(context))


def _stand_in(context: Context) -> Callable[[JsonObject, Value], ActionResult] | None:
    """The node's items are those that the operator gave, or else those that it was given.

    If all that it has done has calls of its own, the operator has spoken of one of those. The node
    must then be entered again, for the items that it had not come to.
    """

    def stand_in(_request: JsonObject, data: Value) -> ActionResult:
        if data is None:
            return ActionResult([context.items])
        return ActionResult([[Item(each) for each in (data if is_array(data) else [data])]])

    has_acted_unseen = _is_of_format_1(context) or any(call.receipt for call in _calls(context))
    return stand_in if has_acted_unseen else None


def _calls(context: Context) -> list[Call]:
    return [call for call in context.host.history.calls.values() if call.started.kind == KIND]


def _failures(context: Context, done: ActionResult) -> list[bool]:
    """For each item, whether it has failed. A node that stops on errors gives no such item."""
    goes_on = context.node.continues_on_error
    return [goes_on and _has_failed(item) for output in done.outputs or () for item in output]


def _has_failed(item: Item) -> bool:
    return item.error is not None or (is_object(item.json) and bool(item.json.get("error")))
