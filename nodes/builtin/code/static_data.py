"""A workflow's static data, as one run of user code sees and changes it.

Code that only computes needs no care: if another run changes the data meanwhile, the node is
entered again. Code that makes calls cannot be taken back like that, since a call may carry a number
that it drew from the data. So such code has the data to itself until its step ends, and what it has
changed is stored before each call.

After a crash it must send the same numbers again, though other runs may have drawn further ones. So
the journal keeps what it had seen, and it is shown that again. Once it has come past the calls that
it made before, it is shown what the others have changed.
"""

import asyncio
import re
from itertools import count

import msgspec
from msgspec import Struct

from ....engine.workflow import Workflow
from ...sdk.call_policy import CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.values import JsonObject, Value

KIND = "static data"
MAX_NOTED_BYTES = 65_536
"""Each run that reads the data keeps a copy for rehearsals, unless it is larger."""

_HTTP_HELPER = re.compile(r"\b(httpRequest|request)\b")

Seen = dict[str, JsonObject]
"""By kind: "global" or "node"."""


class _Snapshot(Struct, frozen=True):
    """The request of a record in the journal. Its reply is what the code was shown."""

    number: int
    """Sets it apart from any other."""
    after_calls: int
    """How many calls the code had made by then."""


_SNAPSHOT = CallPolicy[_Snapshot, Seen]("reads", stays_inside=True)


def static_name(context: Context, kind: Value) -> str:
    if kind not in ("global", "node"):
        raise NodeError(f'Static data is "global" or "node", not {kind!r}')
    return "static/global" if kind == "global" else f"static/node:{context.node.name}"


def read_static(context: Context, kind: Value) -> JsonObject:
    name = static_name(context, kind)
    data: JsonObject = context.host.shared.get(name) or {}
    if len(msgspec.json.encode(data)) <= MAX_NOTED_BYTES:
        context.host.note_state(name, data)
    return data


class StaticData:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._host = context.host
        self._first: Seen = {}
        self._latest: Seen = {}
        """As the code has it, when it last told or was told."""
        self._snapshots: dict[int, Seen] = {}
        """What the journal has, and what is still to be shown, by the number of calls before it."""
        self._calls_made_before = 0
        self._calls = count(1)
        self._saving = asyncio.Lock()

    async def begin(self, source: str) -> None:
        if not _calls_with_static_data(source):
            return
        await self._take_turn()
        history, payloads = self._host.history, self._context.run.payloads
        # A try that has returned has stored all its changes, and the next begins from those.
        calls = [call for call in history.calls.values() if call.attempt > history.last_returned]
        for call in calls:
            if call.started.kind == KIND and call.finished:
                snapshot = msgspec.json.decode(payloads.read(call.started.request), type=_Snapshot)
                self._snapshots[snapshot.after_calls] = payloads.read_json(call.finished.reply)
        if 0 in self._snapshots:
            self._first = dict(self._snapshots[0])
            self._calls_made_before = sum(call.started.kind != KIND for call in calls)

    def read(self, kind: Value) -> JsonObject:
        static_name(self._context, kind)  # which refuses any other kind
        if kind not in self._first:
            self._first[kind] = read_static(self._context, kind)
        return self._latest.setdefault(kind, self._first[kind])

    async def before_call(self, item: int, changed: Seen) -> int:
        """Gives the call's number, counting from 1."""
        number = next(self._calls)
        async with self._saving:
            if changed and number > self._calls_made_before:
                await self._take_turn()
                self._store(changed)
                await self._host.commit_shared()
                if 0 not in self._snapshots:
                    await self._record(item, 0, self._first)
            self._latest |= changed
        return number

    async def after_call(self, item: int, number: int) -> None:
        if number == self._calls_made_before and number not in self._snapshots:
            stored = {kind: self._stored(kind) for kind in self._latest}
            if stored != self._latest:
                await self._record(item, number, stored)

    def news(self, number: int) -> Seen:
        """What the code's data is to become, now that it has heard of that call."""
        shown = self._snapshots.get(number, {})
        self._latest |= shown
        return shown

    async def end(self, changed: Seen) -> None:
        if changed:
            if _has_code_that_calls(self._context.run.workflow):
                await self._take_turn()
            self._store(changed)
            self._context.shares_between_tries = True

    def _store(self, changed: Seen) -> None:
        """Key by key, since an operator may have set others meanwhile."""
        for kind, now in changed.items():
            before, stored = self._latest[kind], self._stored(kind)
            keys = [key for key in before | now if before.get(key, ...) != now.get(key, ...)]
            if lost := [key for key in keys if stored.get(key, ...) != before.get(key, ...)]:
                raise NodeError(
                    f"The static data {lost[0]!r} was changed by someone else while the code ran",
                    description="Nothing more was sent, and the other change was kept.",
                )
            kept = {key: value for key, value in stored.items() if key in now or key not in keys}
            new = {key: now[key] for key in keys if key in now}
            self._host.shared.set(static_name(self._context, kind), kept | new)

    def _stored(self, kind: str) -> JsonObject:
        return self._host.shared.get(static_name(self._context, kind)) or {}

    async def _take_turn(self) -> None:
        await self._host.take_turn(f"{KIND}/{self._host.shared.owner}", in_every_process=True)

    async def _record(self, item: int, after_calls: int, seen: Seen) -> None:
        async def send(_snapshot: _Snapshot, _key: str) -> Seen:
            return seen

        snapshot = _Snapshot(len(self._host.history.calls), after_calls)
        self._snapshots[after_calls] = await self._host.call(
            item, KIND, snapshot, send, Seen, policy=_SNAPSHOT
        )


def _calls_with_static_data(source: str) -> bool:
    """Any other code that turns out to do so takes its turn when it first stores a change."""
    return (
        "getWorkflowStaticData" in source
        and "helpers" in source
        and bool(_HTTP_HELPER.search(source))
    )


def _has_code_that_calls(workflow: Workflow) -> bool:
    values = (value for node in workflow.nodes.values() for value in node.parameters.values())
    return any(isinstance(value, str) and _calls_with_static_data(value) for value in values)
