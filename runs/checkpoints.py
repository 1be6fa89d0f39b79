"""A long run's state at intervals, so that nobody has to fold its whole log. Only a cache.

A snapshot holds just the tasks recorded since the one before, so together they grow with the log.
"""

import dataclasses
import zlib
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Raw, Struct

from ..engine.data import Input, Task
from ..engine.journal import Call, Journal
from ..engine.order.waiting import Slots
from ..engine.state import Job, Link, RunState, Step
from ..engine.workflow import NodeName
from ..store.rows import SnapshotRow

MIN_EVENTS_BETWEEN = 10_000
BYTES_PER_EVENT = 20
"""A large state is saved less often, so that it adds at most so much to each event."""

_SHAPE = zlib.crc32(
    repr(
        [
            RunState.__slots__,
            *(each.__struct_fields__ for each in (Step, Journal, Call, Job, Link, Task)),
        ]
    ).encode()
)
"""A snapshot made by a release with other fields is ignored."""


class _Body(Struct):
    shape: int
    after_seq: int
    """The snapshot that it builds on, or 0."""
    tasks: dict[NodeName, list[Task]]
    rest: Raw


class Snapshots:
    """Those of one run."""

    def __init__(self) -> None:
        self.due_seq = MIN_EVENTS_BETWEEN
        self._last_seq = 0
        self._tasks_saved: dict[NodeName, int] = {}

    def take(self, state: RunState, link: bytes) -> SnapshotRow:
        tasks, rest = self._parts_of(state)
        body = _Body(_SHAPE, self._last_seq, tasks, Raw(_encode(rest)))
        self._note(state, len(body.rest))
        return SnapshotRow(state.seq, state.step, link, zlib.compress(_encode(body), 1))

    def restore(self, rows: Sequence[SnapshotRow], *, with_tasks: bool) -> RunState | None:
        """The state at the last of them. None if they cannot be used."""
        bodies: deque[_Body] = deque()
        by_seq, seq = {row.seq: row for row in rows}, rows[-1].seq
        while seq:
            if (body := _body_of(by_seq.pop(seq, None))) is None:
                return None
            bodies.appendleft(body)
            seq = body.after_seq if with_tasks else 0
        if not bodies or (state := _state_in(bodies[-1])) is None:
            return None
        for body in bodies:
            for node, tasks in body.tasks.items():
                state.tasks.setdefault(node, []).extend(tasks)
        self._note(state, len(bodies[-1].rest))
        return state

    def contradicts(self, row: SnapshotRow, state: RunState) -> bool:
        """Ask of each snapshot in turn, with the state that the log gives there."""
        body = _body_of(row)
        if body is None:
            return False
        if not body.after_seq:
            self._last_seq, self._tasks_saved = 0, {}
        agrees = (body.tasks, _state_in(body)) == self._parts_of(state)
        follows_on = body.after_seq == self._last_seq
        self._note(state, len(body.rest))
        return not (agrees and follows_on)

    def _parts_of(self, state: RunState) -> tuple[dict[NodeName, list[Task]], RunState]:
        saved = self._tasks_saved
        tasks = {node: each[saved.get(node, 0) :] for node, each in state.tasks.items()}
        return tasks, dataclasses.replace(state, tasks={})

    def _note(self, state: RunState, size: int) -> None:
        self._tasks_saved = {node: len(tasks) for node, tasks in state.tasks.items()}
        self._last_seq = state.seq
        self.due_seq = state.seq + max(MIN_EVENTS_BETWEEN, size // BYTES_PER_EVENT)


def _body_of(row: SnapshotRow | None) -> _Body | None:
    with suppress(TypeError, zlib.error, msgspec.DecodeError):
        if row and (body := _decode_body(zlib.decompress(row.body))).shape == _SHAPE:
            return body
    return None


def _state_in(body: _Body) -> RunState | None:
    with suppress(msgspec.DecodeError):
        return _decode_state(body.rest)
    return None


def _plain(value: Any) -> Any:
    return (len(value.lacking), value.by_number) if isinstance(value, Slots) else list(value)


def _rebuilt(kind: Any, plain: Any) -> Any:
    if get_origin(kind) is deque:
        return deque(msgspec.convert(plain, list[get_args(kind)[0]]))
    inputs, parked = msgspec.convert(plain, tuple[int, dict[int, list[Input | None]]])
    slots = Slots(inputs)
    for number, slot in parked.items():
        for index, fed in enumerate(slot):
            if fed:
                slots.park(number, index, fed)
    return slots


_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode
_decode_body = msgspec.msgpack.Decoder(_Body).decode
_decode_state = msgspec.msgpack.Decoder(RunState, dec_hook=_rebuilt).decode
