"""Calls to the outside: each is on disk before it is made, and its result before it is used."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from itertools import count, takewhile
from typing import Any, Literal

import msgspec

from ..engine.data import Digest
from ..engine.events import CallFinished, CallId, CallResult, CallStarted
from ..engine.state import Call
from ..nodes.errors import Failure, NodeError
from ..nodes.host import Reply, Request
from ..nodes.secrets import Secrets
from .live_run import LiveRun

KEY_LENGTH = 32


class Calls:
    """The calls of one entry into a node."""

    def __init__(self, run: LiveRun, secrets: Secrets) -> None:
        self._run = run
        self._secrets = secrets
        self._made: Counter[int] = Counter()
        self._has_looked_anew = False

    async def call(
        self,
        item: int,
        kind: str,
        request: Request,
        send: Callable[[Request, str], Awaitable[Reply]],
        reply_type: type[Reply],
        succeeded: Callable[[Reply], bool],
        *,
        only_reads: bool = False,
        address_of: Callable[[Request], str] | None = None,
    ) -> Reply:
        run = self._run
        ordinal, earlier = self.next_of(item)
        if earlier and only_reads:
            self._has_looked_anew |= earlier.repeat or earlier.attempt == run.state.active.attempt
        has_moved = earlier and address_of and self._has_moved(earlier, request, address_of)
        same = None if has_moved else earlier
        if same and same.finished and self.still_stands(same, kind, request):
            return self._result(same.finished, reply_type)

        await self.stop_here_if_over()
        if same and same.finished is None and same.started.kind == kind:
            started = msgspec.structs.replace(same.started, again="in doubt")
            request = self._recorded(same, request)
        else:
            recorded = self.record(request)
            started = self._new_call((item, ordinal), kind, recorded, only_reads, earlier)

        run.append(started)
        with run.services.calls_in_flight:
            await run.commit()
            result: CallResult
            try:
                reply = await send(request, started.key)
                result, stored = "succeeded" if succeeded(reply) else "failed", self.record(reply)
            except NodeError as error:
                result, stored = "no reply", self.record(error.failure)
            finished = CallFinished(started.node, item, ordinal, result, stored)
            if run.state.finished is None:
                run.append(finished)
            await run.commit()
        return self._result(finished, reply_type)

    def next_of(self, item: int) -> tuple[int, Call | None]:
        """The ordinal of the item's next call, and what the log has of that call already."""
        ordinal = self._made[item]
        self._made[item] += 1
        return ordinal, self._run.state.active.calls.get((item, ordinal))

    def still_stands(self, call: Call, kind: str, request: object) -> bool:
        """Once an item's earlier write has been answered anew, its code may take another path."""
        if call.repeat or call.started.kind != kind:
            return False
        if call.attempt == self._run.state.active.attempt:
            return True
        is_on_new_path = any(not each.started.only_reads for each in self._answered_since(call))
        return not is_on_new_path or self.record(request) == call.started.request

    def _has_moved(
        self, call: Call, request: Request, address_of: Callable[[Request], str]
    ) -> bool:
        """After a new look-up, the node has built a request for elsewhere in that call's place.

        The look-up was the item's own, or the item has not finished and may rest on another's.
        """
        step = self._run.state.active
        if not self._has_looked_anew or call.attempt == step.attempt:
            return False
        item, ordinal = call.started.item, call.started.ordinal
        rest = takewhile(bool, (step.calls.get((item, each)) for each in count(ordinal)))
        is_unfinished = any(each and (each.repeat or not each.finished) for each in rest)
        if not (is_unfinished or any(self._answered_since(call))):
            return False
        return address_of(self._recorded(call, request)) != self._secrets.mask(address_of(request))

    def _answered_since(self, call: Call) -> Iterator[Call]:
        """Those before it in its item that a later attempt has made."""
        calls, started = self._run.state.active.calls, call.started
        before = (calls.get((started.item, each)) for each in range(started.ordinal))
        return (each for each in before if each and each.finished and each.attempt > call.attempt)

    def _recorded(self, call: Call, like: Request) -> Request:
        return msgspec.json.decode(self._run.payloads.read(call.started.request), type=type(like))

    def _new_call(
        self, call_id: CallId, kind: str, request: Digest, only_reads: bool, earlier: Call | None
    ) -> CallStarted:
        run = self._run
        again: Literal["retry"] | None = "retry" if earlier else None
        # If no reply came, the other side may have acted, and only the same key can tell it so.
        if earlier and earlier.finished and earlier.finished.result == "no reply":
            key = earlier.started.key
        else:
            key = run.secret("call", run.id, run.state.seq)[:KEY_LENGTH]
        node = run.state.active.job.node
        return CallStarted(node, *call_id, kind, request, key, again, only_reads=only_reads)

    async def stop_here_if_over(self) -> None:
        """The driver is about to be interrupted, and nothing new may leave before it is."""
        if self._run.services.is_draining or self._run.state.finished:
            await asyncio.Future[None]()

    def record(self, value: Any) -> Digest:
        return self._run.payloads.write_json(self._secrets.mask(msgspec.to_builtins(value)))

    def _result(self, finished: CallFinished, reply_type: type[Reply]) -> Reply:
        """Read back from the log, so that a live run sees just what a recovered one does."""
        stored = self._run.payloads.read(finished.reply)
        if finished.result == "no reply":
            raise NodeError.of(msgspec.json.decode(stored, type=Failure))
        return msgspec.json.decode(stored, type=reply_type)
