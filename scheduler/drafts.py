"""The text of replies that are still being written, for callers who are streamed to.

A draft is never stored, and nothing rests on it. The reply that follows it is in the log, so a
caller who has missed a draft, or a part of one, gets the rest of the text from there.

The process that drives a run keeps its drafts in memory. If nobody follows the run there, the
caller may be at another server, so the new text is also sent through the store as notes.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct, structs

from ..engine.workflow import NodeName
from ..nodes.sdk.tasks import Tasks
from ..store.interface import Store, StoreError
from .watcher import Watcher

GATHER_S = 0.04
"""New text waits for up to so long, so that the cost does not grow with the number of tokens."""
NOTE_CHARACTERS = 500
"""Each takes up to twelve bytes in JSON, and PostgreSQL takes less than 8,000 bytes in a note."""


class Draft(Struct, frozen=True):
    node: NodeName
    item: int
    after_seq: int
    """The run's last event when it was begun. A later reply of its node has taken its place."""
    text: str = ""


class DraftWriter:
    """A node's side of a draft. See `nodes.sdk.step_host.Draft`."""

    def __init__(
        self, drafts: "Drafts", run_id: str, node: NodeName, item: int, seq: Callable[[], int]
    ) -> None:
        self._drafts = drafts
        self._seq = seq
        self.run_id = run_id
        self.draft = Draft(node, item, seq())
        self.pieces: list[str] = []
        """Those that are not in `draft` yet."""

    def restart(self) -> None:
        self.draft = structs.replace(self.draft, after_seq=self._seq(), text="")
        self.pieces.clear()

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self._drafts.publish_soon(self)


class Drafts:
    def __init__(self, store: Store, watcher: Watcher, tasks: Tasks) -> None:
        self._store = store
        self._tasks = tasks
        self._watcher = watcher
        self._written: dict[str, dict[NodeName, Draft]] = {}
        """By run, for as long as their nodes write them here."""
        self._heard: dict[str, dict[NodeName, Draft]] = {}
        """By run, for as long as that is read here."""
        self._readers = Counter[str]()
        self._changed: dict[DraftWriter, None] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._notes: asyncio.Task[None] | None = None

    def of(self, run_id: str) -> Iterable[Draft]:
        return (self._heard.get(run_id, {}) | self._written.get(run_id, {})).values()

    @contextmanager
    def writing(
        self, run_id: str, node: NodeName, item: int, seq: Callable[[], int]
    ) -> Generator[DraftWriter]:
        """`seq` gives the number of the run's last event."""
        writer = DraftWriter(self, run_id, node, item, seq)
        try:
            yield writer
        finally:
            self._changed.pop(writer, None)
            self._written.get(run_id, {}).pop(node, None)
            if not self._written.get(run_id):
                self._written.pop(run_id, None)

    @contextmanager
    def reading(self, run_id: str) -> Generator[None]:
        """Meanwhile, `of` also has the drafts that another process is writing for that run."""
        self._notes = self._notes or self._tasks.start(self._store.watch_notes(self._hear))
        self._readers[run_id] += 1
        self._heard.setdefault(run_id, {})
        try:
            yield
        finally:
            self._readers[run_id] -= 1
            if not self._readers[run_id]:
                del self._readers[run_id], self._heard[run_id]

    def publish_soon(self, writer: DraftWriter) -> None:
        self._changed[writer] = None
        self._timer = self._timer or asyncio.get_running_loop().call_later(GATHER_S, self._publish)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _publish(self) -> None:
        writers, self._changed, self._timer = self._changed, {}, None
        notes: list[str] = []
        for writer in writers:
            run_id, before = writer.run_id, writer.draft.text
            writer.draft = structs.replace(writer.draft, text="".join([before, *writer.pieces]))
            writer.pieces.clear()
            self._written.setdefault(run_id, {})[writer.draft.node] = writer.draft
            self._watcher.recheck(run_id)
            if run_id not in self._readers:
                notes += _notes_of(run_id, writer.draft, len(before))
        if notes:
            with suppress(StoreError):
                self._store.send_notes(notes)

    def _hear(self, note: str) -> None:
        run_id, node, item, after_seq, offset, text = json.loads(note)
        if run_id not in self._readers or run_id in self._watcher.driven:
            return
        known = self._heard[run_id].get(node)
        before = known.text if known and known.after_seq == after_seq else ""
        if len(before) == offset:  # or else a part was missed
            self._heard[run_id][node] = Draft(node, item, after_seq, before + text)
            self._watcher.recheck(run_id)


def _notes_of(run_id: str, draft: Draft, first: int) -> Iterator[str]:
    for offset in range(first, len(draft.text), NOTE_CHARACTERS):
        text = draft.text[offset : offset + NOTE_CHARACTERS]
        yield json.dumps([run_id, draft.node, draft.item, draft.after_seq, offset, text])
