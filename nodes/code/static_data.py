"""A workflow's static data, as one run of user code sees and changes it.

Code that only computes needs no care: if another run changes the data meanwhile, the node is
entered again. Code that makes calls cannot be taken back like that, since a call may carry a number
that it drew from the data. So such code has the data to itself while it runs, what it has changed
is stored before each call, and the journal keeps what it first saw, for when it is entered again.
"""

import asyncio
import re
from collections.abc import Mapping

from ...engine.journal import Call
from ...engine.workflow import Workflow
from ..call_policy import READS
from ..context import Context
from ..errors import NodeError
from ..values import JsonObject, Value

KIND = "static data"

_HTTP_HELPER = re.compile(r"\b(httpRequest|request)\b")

Seen = dict[str, JsonObject]
"""By kind: "global" or "node"."""


def static_name(context: Context, kind: Value) -> str:
    if kind not in ("global", "node"):
        raise NodeError(f'Static data is "global" or "node", not {kind!r}')
    return "static/global" if kind == "global" else f"static/node:{context.node.name}"


class StaticData:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._host = context.host
        self._first: Seen = {}
        self._latest: Seen = {}
        self._journaled: set[str] = set()
        self._saving = asyncio.Lock()

    async def begin(self, source: str) -> None:
        if not _calls_with_static_data(source):
            return
        await self._take_turn()
        for call in self._standing_records():
            assert call.finished is not None
            self._first |= self._context.run.payloads.read_json(call.finished.reply)
        self._journaled = set(self._first)

    def read(self, kind: Value) -> JsonObject:
        name = static_name(self._context, kind)
        if kind not in self._first:
            self._first[kind] = self._host.shared.get(name) or {}
        return self._first[kind]

    async def before_call(self, item: int, changed: Seen) -> None:
        async with self._saving:
            if changed:
                await self._take_turn()
                self._apply(changed)
                await self._host.commit_shared()
            if unrecorded := {k: v for k, v in self._first.items() if k not in self._journaled}:
                self._journaled |= unrecorded.keys()
                await self._record(item, unrecorded, has_changed=bool(changed))

    async def end(self, changed: Seen) -> None:
        if changed:
            if _has_code_that_calls(self._context.run.workflow):
                await self._take_turn()
            self._apply(changed)
            self._context.shares_between_tries = True

    def _apply(self, changed: Seen) -> None:
        """Key by key. One that others have changed meanwhile stays, so no counter goes back."""
        for kind, now in changed.items():
            name, before = (
                static_name(self._context, kind),
                self._latest.get(kind, self._first[kind]),
            )
            stored: JsonObject = self._host.shared.get(name) or {}
            self._host.shared.set(name, now if stored == before else _merged(stored, before, now))
            self._latest[kind] = now

    async def _take_turn(self) -> None:
        await self._host.take_turn(f"{KIND}/{self._host.shared.owner}", in_every_process=True)

    async def _record(self, item: int, seen: Seen, *, has_changed: bool) -> None:
        async def send(_request: JsonObject, _key: str) -> Seen:
            return seen

        # The number sets it apart from any record that no longer stands.
        request: JsonObject = {"number": len(self._host.history.calls), "changed": has_changed}
        await self._host.call(item, KIND, request, send, Seen, policy=READS)

    def _standing_records(self) -> list[Call]:
        """Those that a stored change or a call rests on. A try that returned has ended them all."""
        history = self._host.history
        calls = [call for call in history.calls.values() if call.attempt > history.last_returned]
        last_deed = max((call.seq for call in calls if call.may_have_acted), default=0)
        records = (call for call in calls if call.started.kind == KIND and call.finished)
        read = self._context.run.payloads.read_json
        return [
            call
            for call in records
            if call.seq < last_deed or read(call.started.request)["changed"]
        ]


def _merged(stored: JsonObject, before: Mapping[str, Value], now: JsonObject) -> JsonObject:
    merged = dict(stored)
    for key in {**before, **now}:
        if stored.get(key, ...) == before.get(key, ...):
            if key in now:
                merged[key] = now[key]
            else:
                merged.pop(key, None)
    return merged


def _calls_with_static_data(source: str) -> bool:
    return (
        "getWorkflowStaticData" in source
        and "helpers" in source
        and bool(_HTTP_HELPER.search(source))
    )


def _has_code_that_calls(workflow: Workflow) -> bool:
    values = (value for node in workflow.nodes.values() for value in node.parameters.values())
    return any(isinstance(value, str) and _calls_with_static_data(value) for value in values)
