"""A long run's state at intervals, so that nobody has to fold its whole log. Only a cache.

A snapshot holds just the tasks recorded since the one before, so together they grow with the log.
The store keeps them far apart, and the inspector takes more in memory.
"""

import dataclasses
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Raw, Struct

from ..engine.body.state import Answer, Body, Request
from ..engine.data import Input, Task
from ..engine.journal import Call, Journal
from ..engine.order.waiting import Slots
from ..engine.state import DeferredInput, Link, RunState
from ..engine.step import Job, Step
from ..engine.workflow import NodeName
from ..store.rows import SnapshotRow

MIN_EVENTS_BETWEEN = 10_000
BYTES_PER_EVENT = 20
"""A large state is saved less often, so that it adds at most so much to each event."""
TASK_BYTES = 800
"""About what a task takes in memory."""

_PARTS = (Step, Journal, Call, Job, DeferredInput, Link, Task, Body, Request, Answer)
_SHAPE = zlib.crc32(
    repr([RunState.__slots__, *(each.__struct_fields__ for each in _PARTS)]).encode()
)
"""A snapshot made by a release with other fields is ignored."""


class _Body(Struct):
    shape: int
    after_seq: int
    """The snapshot that it builds on, or 0."""
    tasks: dict[NodeName, list[Task]]
    rest: Raw


class Snapshot(Struct, frozen=True):
    seq: int
    step: int
    link: bytes
    """The hash of the event at `seq`, which ties it to one log."""
    body: _Body

    @property
    def size(self) -> int:
        return len(self.body.rest) + TASK_BYTES * sum(map(len, self.body.tasks.values()))

    def to_row(self) -> SnapshotRow:
        return SnapshotRow(self.seq, self.step, self.link, zlib.compress(_encode(self.body), 1))


def readable(rows: Iterable[SnapshotRow]) -> Iterator[Snapshot]:
    """Without those that are damaged or of another release."""
    for row in rows:
        with suppress(TypeError, zlib.error, msgspec.DecodeError):
            if (body := _decode_body(zlib.decompress(row.body))).shape == _SHAPE:
                yield Snapshot(row.seq, row.step, row.hash, body)


def events_between_stored(state_bytes: int, at_least: int = MIN_EVENTS_BETWEEN) -> int:
    return max(at_least, state_bytes // BYTES_PER_EVENT)


class Snapshots:
    """Takes those of one run, each building on the one that was last taken or restored."""

    def __init__(self, events_between: Callable[[int], int] = events_between_stored) -> None:
        self._events_between = events_between
        self.due_seq = events_between(0)
        self._last_seq = 0
        self._tasks_saved: dict[NodeName, int] = {}

    def take(self, state: RunState, link: bytes) -> Snapshot:
        tasks, rest = self._parts_of(state)
        body = _Body(_SHAPE, self._last_seq, tasks, Raw(_encode(rest)))
        self._note(state, len(body.rest))
        return Snapshot(state.seq, state.step, link, body)

    def restore(
        self, last: Snapshot, earlier: Sequence[Snapshot], *, with_tasks: bool
    ) -> RunState | None:
        """None if it cannot be used, as when one that it builds on is missing."""
        bodies, by_seq = deque([last.body]), {each.seq: each.body for each in earlier}
        while with_tasks and (seq := bodies[0].after_seq):
            if seq not in by_seq:
                return None
            bodies.appendleft(by_seq.pop(seq))
        if (state := _state_in(last.body)) is None:
            return None
        for body in bodies:
            for node, tasks in body.tasks.items():
                state.tasks.setdefault(node, []).extend(tasks)
        self._note(state, len(last.body.rest))
        return state

    def contradicts(self, snapshot: Snapshot, state: RunState) -> bool:
        """Ask of each snapshot in turn, with the state that the log gives there."""
        body = snapshot.body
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
        self.due_seq = state.seq + self._events_between(size)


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
