"""A run that this process owns: its folded state, and the events not yet on disk."""

import asyncio
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Literal

from ...engine.commands import Ready
from ...engine.decide import decide
from ...engine.events import CallFinished, CallStarted, Entry, Event
from ...engine.fold import fold
from ...engine.outcomes import Outcome
from ...engine.step import StepKey
from ...engine.workflow import Workflow
from ...nodes.program import Program
from ...store.log_format import to_rows
from ...store.rows import Append, EventRow, Identity, SnapshotRow, Write, summary_of
from ..writer import Fault
from .open_run import OpenRun


def seed_of(salt: bytes, *draws: int) -> str:
    return _secret(salt, "random", *draws)


def _secret(salt: bytes, *parts: object) -> str:
    return sha256(salt + " ".join(map(str, parts)).encode()).hexdigest()


class AttachedWrite(Write):
    """What is written together with a run's events so far, or not at all."""

    spawn: "LiveRun | None" = None
    """A new run, such as a child, which this process drives once it is stored."""
    nudge: list[str] = []
    """Runs that may have something to do once it is stored, besides those that it posts to."""


class LiveRun:
    def __init__(self, view: OpenRun) -> None:
        """`view` has been folded to the end of its stored log, if it has one."""
        self.view, self.log, self.services = view, view.log, view.services
        self.id, self.store = view.id, view.log.store
        self.state, self.payloads = view.log.state, view.payloads
        self.linger_ms = self.services.settings.intervals.linger_ms
        self._entries: list[Entry] = []
        self._rows: list[EventRow] = []
        """As many of the entries as have been encoded."""
        self._snapshots: list[SnapshotRow] = []
        self.read_messages: dict[int, None] = {}
        """Messages that have been acted on. They leave the inbox with the next commit."""
        self.attached_writes: list[AttachedWrite] = []
        self._attached_taken = 0
        self.calls_in_flight: dict[asyncio.Event, StepKey] = {}
        """Each event is set once its call has landed."""
        self.leaving: Literal["at rest", "stopped"] | None = None
        """Set when the next commit is to give up the run."""
        self.fault: Fault | None = None
        """Once a commit is refused, this copy of the run is void."""
        self.is_driven = False
        """Until it is, its events wait for whoever made it to commit them."""
        self.is_released = False
        self.on_settled: Callable[[list[AttachedWrite]], None] = lambda _: None

    @property
    def identity(self) -> Identity:
        return self.log.identity

    @property
    def program(self) -> Program:
        return self.view.program

    @property
    def workflow(self) -> Workflow:
        return (self.view.programs.get(self.state.workflow) or self.view.program).workflow

    def decide(self, outcome: Outcome) -> Ready:
        """Appends what the rules make of the outcome."""
        now = self.services.clock.now()
        ready = decide(
            self.workflow, self.state, outcome, now, self.linger_ms, self.services.keeps_bodies
        )
        if ready.events:
            self.record(ready.events, now)
        return ready

    def append(self, *events: Event) -> None:
        """For facts, such as a call, that no rule decides."""
        self.record(events, self.services.clock.now())

    def record(self, events: Iterable[Event], at: int) -> None:
        state = self.state
        for event in events:
            fold(state, event, at)
            self._entries.append(Entry(state.seq, state.step, at, event))
        if state.seq >= self.log.snapshots.due_seq:
            self._encode()
            self._snapshots.append(self.log.snapshots.take(state, self.log.last_link).to_row())
        if self._entries and self.is_driven and self.fault is None:
            self.services.writer.soon(self)

    def _encode(self) -> None:
        if rows := to_rows(self.id, self._entries[len(self._rows) :], self.log.last_link):
            self._rows += rows
            self.log.last_link = rows[-1].hash

    @property
    def has_unsaved_events(self) -> bool:
        return bool(self._entries)

    async def commit(self, *, is_synced: bool = True) -> None:
        await self.services.writer.commit(self, is_synced=is_synced)
        if self.fault is not None:
            raise self.fault

    def keep_results_of(self, void: "LiveRun") -> None:
        """Takes the replies that were lost with that copy's refused commit. Unlike the rest of it,
        they have happened, and their calls need not be made again.

        The log may have more of that copy's events than it knew, if a commit's answer was lost. A
        reply counts only if it is not in the log, and the start of its own call is.
        """
        stored_seq, started_later = self.state.seq, set[tuple[StepKey, int, int]]()
        for event in (entry.event for entry in void._entries if entry.seq > stored_seq):
            if isinstance(event, CallStarted):
                started_later.add((event.step or event.node, event.item, event.ordinal))
            elif isinstance(event, CallFinished) and not self.state.held:
                step = self.state.find_step(key := event.step or event.node)
                call = step and step.journal.calls.get((event.item, event.ordinal))
                is_open = call and call.finished is None and call.started.child is None
                if is_open and (key, event.item, event.ordinal) not in started_later:
                    self.payloads.unsaved.update(void.payloads.unsaved)
                    self.append(event)

    def secret(self, *parts: object) -> str:
        """Hex that is the same whenever this run, or a fork of it, asks with the same parts."""
        return _secret(self.identity.salt, *parts)

    # The writer's side

    @property
    def is_promised(self) -> bool:
        return self.state.seq > len(self._entries)

    def take(self) -> Write:
        if self.fault is not None or self.is_released:
            return Write()
        self._encode()
        is_finished = self.state.finished is not None
        append = Append(
            self.identity,
            self.services.owner,
            after_seq=self.state.seq - len(self._rows),
            events=list(self._rows),
            summary=summary_of(self.state),
            payloads=self.payloads.unsaved.copy(),  # a node's thread may be adding to it
            read_messages=list(self.read_messages),
            release=is_finished or self.leaving is not None,
            needs_empty_inbox=is_finished or self.leaving == "at rest",
            snapshots=list(self._snapshots),
        )
        write = Write([append])
        self._attached_taken = len(self.attached_writes)
        for attached in self.attached_writes:
            write.include(attached)
            if attached.spawn:
                write.include(attached.spawn.take())
        return write

    def settle(self, write: Write, fault: Fault | None) -> None:
        append = next((each for each in write.appends if each.identity is self.identity), None)
        # A copy that has become void writes nothing more. But an earlier try of this commit may
        # have stored the runs that it starts, and only its answer been lost.
        fault = fault if append else self.fault
        attached_writes = self.attached_writes[: self._attached_taken]
        del self.attached_writes[: len(attached_writes)]
        self._attached_taken = 0
        for attached in attached_writes:
            if attached.spawn:
                attached.spawn.fault = attached.spawn.fault or fault
                attached.spawn.settle(write, fault)
        self.fault = self.fault or fault
        if append and fault is None:
            self._saved(append)
        if append or attached_writes:
            self.on_settled(attached_writes)

    def _saved(self, append: Append) -> None:
        saved = self._entries[: len(append.events)]
        del self._entries[: len(saved)], self._rows[: len(saved)]
        del self._snapshots[: len(append.snapshots)]
        for message in append.read_messages:
            del self.read_messages[message]
        self.payloads.saved(append.payloads)
        self.is_released = append.release
        self.services.watcher.hear(self.log, saved)
