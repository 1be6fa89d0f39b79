"""A run that this process owns: its folded state, and the events not yet on disk."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Literal

from ..audit.run import Run
from ..engine.decide import decide
from ..engine.events import Entry, Event
from ..engine.fold import fold
from ..engine.outcomes import Outcome
from ..engine.workflow import NodeName, Workflow
from ..nodes.program import Program
from ..nodes.values import JsonObject
from ..store.log_format import to_row
from ..store.rows import Append, EventRow, Identity, Write, summary_of
from .services import Services
from .writer import Fault

EVENTS_PER_TURN = 2000

logger = logging.getLogger("stepfold")


class LiveRun(Run):
    def __init__(self, services: Services, identity: Identity, program: Program | None) -> None:
        super().__init__(services.store, identity)
        self.services = services
        self._program = program
        self._entries: list[Entry] = []
        self._rows: list[EventRow] = []
        self.read_letters: list[int] = []
        """Messages that have been acted on. They leave the inbox with the next commit."""
        self.alongside: list[Write] = []
        """What must be written together with the events so far, or not at all."""
        self.leaving: Literal["at rest", "stopped"] | None = None
        """Set when the next commit is to give up the run."""
        self.fault: Fault | None = None
        """Once a commit is refused, this copy of the run is void."""
        self.is_released = False
        self._taken = 0
        self.on_fault: Callable[[], None] = lambda: None

    @property
    def program(self) -> Program:
        if self._program is None:
            self._program = self.services.program(self.workflow_hash)
        return self._program

    @property
    def workflow(self) -> Workflow:
        return self.program.workflow

    def parameters(self, node: NodeName) -> JsonObject:
        return self.program.parameters(node)

    async def catch_up(self) -> None:
        """Folds the stored log, and lets other runs go on meanwhile."""
        for entry in self.unfold():
            if entry.seq % EVENTS_PER_TURN == 0:
                await asyncio.sleep(0)

    def decide(self, outcome: Outcome) -> bool:
        """Appends what the rules make of the outcome. False if they make nothing of it."""
        now = self.services.clock.now()
        events = decide(self.workflow, self.state, outcome, now)
        self._append(events, now)
        return bool(events)

    def append(self, *events: Event) -> None:
        """For facts, such as a call, that no rule decides."""
        self._append(events, self.services.clock.now())

    def _append(self, events: Iterable[Event], now: int) -> None:
        state = self.state
        for event in events:
            fold(state, event, now)
            entry = Entry(state.seq, state.step, now, event)
            row = to_row(self.identity.id, entry, self.last_link)
            self.last_link = row.hash
            self._entries.append(entry)
            self._rows.append(row)
        if self._rows and self.fault is None:
            self.services.writer.soon(self)

    @property
    def has_unsaved_events(self) -> bool:
        return bool(self._rows)

    async def commit(self) -> None:
        await self.services.writer.commit(self)
        if self.fault is not None:
            raise self.fault

    def secret(self, *parts: object) -> str:
        """Hex that is the same whenever this run asks with the same parts."""
        named = " ".join(map(str, (self.state.start.seed, *parts)))
        return sha256(self.identity.salt + named.encode()).hexdigest()

    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        token = self.services.key.derive(f"resume {self.id} 0").hex()
        return f"{self.services.settings.base_url}/{kind}-waiting/{self.id}?signature={token}"

    # The writer's side

    @property
    def is_promised(self) -> bool:
        return self.state.seq > len(self._rows)

    def take(self) -> Write:
        if self.fault is not None or self.is_released:
            return Write()
        is_finished = self.state.finished is not None
        append = Append(
            self.identity,
            self.services.owner,
            after_seq=self.state.seq - len(self._rows),
            events=list(self._rows),
            summary=summary_of(self.state),
            read_letters=list(self.read_letters),
            release=is_finished or self.leaving is not None,
            needs_empty_inbox=is_finished or self.leaving == "at rest",
        )
        unsaved = self.payloads.unsaved.copy()  # a node's thread may be adding to it
        payloads = [(self.identity.family, digest, data) for digest, data in unsaved.items()]
        write = Write([append], payloads)
        self._taken = len(self.alongside)
        for other in self.alongside:
            write.include(other)
        return write

    def settle(self, write: Write, fault: Fault | None) -> None:
        if not write.appends:
            return
        if fault is not None:
            self.fault = fault
            self.on_fault()
            return

        append = write.appends[0]
        saved = self._entries[: len(append.events)]
        del self._entries[: len(saved)], self._rows[: len(saved)]
        del self.read_letters[: len(append.read_letters)], self.alongside[: self._taken]
        for _, digest, _ in write.payloads:
            self.payloads.unsaved.pop(digest, None)
        self.is_released = append.release
        for listener in self.services.listeners:
            try:
                listener(self, saved)
            except Exception:
                logger.exception("A listener failed on run %s", self.id)
