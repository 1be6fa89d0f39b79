"""When a hosted node must look again: a write that rests on an old look-up can undo others' work.

Many nodes look something up and then act on it, as Google Sheets finds the first free row and then
writes there. A write that was never sent, or that surely failed, is built anew from new look-ups.
One in doubt is not: it keeps its bytes, and the look-ups that gave them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from ...engine.events import CallId
from ...engine.journal import Call
from ..sdk.host import History

KIND = "http"


class LookUps:
    """Those that the journal had when the node was entered."""

    def __init__(self, history: History, calls: Iterable[Call]) -> None:
        self._history = history
        self._calls = [call for call in calls if call.started.kind == KIND]
        self._reads: defaultdict[int, list[Call]] = defaultdict(list)
        self._writes: defaultdict[int, list[Call]] = defaultdict(list)
        for call in self._calls:
            (self._reads if _reads(call) else self._writes)[call.started.item].append(call)

    @classmethod
    def on_entry(cls, history: History) -> "LookUps":
        """Expires those that the journal already shows to be of no more use."""
        look_ups = cls(history, history.calls.values())
        look_ups._expire_for_retry()
        return look_ups

    def _expire_for_retry(self) -> None:
        history = self._history
        failed = [
            call for call in self._calls if call.repeat == "retry" or call.has_arrived is False
        ]
        # Seconds after a look-up failed, those before it are still good. So when one page of a
        # listing fails, the retry fetches only that page.
        items = {
            call.started.item
            for call in failed
            if not _reads(call) or history.age_of(call) == "earlier run"
        }
        history.expire(self._behind(items))
        if all(call.is_answered for call in self._calls):
            history.expire(self._balked_at())

    def stale_for(self, item: int) -> list[CallId]:
        """Those that a new write for the item would rest on.

        With them go those of other items that have yet to write, so that the node is entered
        again just once.
        """
        if not (self._calls and any(self._behind({item}))):
            return []
        return [*self._behind({item, *(self._reads.keys() - self._writes.keys())})]

    def has_finished(self, item: int) -> bool:
        """Its writes have all worked, and the node has gone on to a later item."""
        writes = self._writes.get(item, ())
        return item < self._last_item and all(call.is_answered for call in writes)

    @cached_property
    def _last_item(self) -> int:
        return max((call.started.item for call in self._calls), default=0)

    def _behind(self, items: set[int]) -> Iterator[CallId]:
        if not (items and self._calls):
            return
        first = self._calls[0].started.item
        if first not in self._writes or items - self._reads.keys():
            items = items | {first}  # at which the node may have looked for all of them
        calls = self._history.calls
        for item in items:
            if not any(_keeps_its_bytes(calls[call.id]) for call in self._writes.get(item, ())):
                latest = (calls[call.id] for call in self._reads.get(item, ()))
                yield from (call.id for call in latest if self._is_old(call))

    def _balked_at(self) -> Iterator[CallId]:
        """A try has failed though no call did, so the cause may be what the node saw last."""
        for call in reversed(self._calls):
            is_last_item = call.started.item == self._calls[-1].started.item
            has_failed_since = self._history.age_of(call) in ("earlier try", "earlier run")
            if not (_reads(call) and is_last_item and has_failed_since):
                return
            yield call.id

    def _is_old(self, call: Call) -> bool:
        return call.is_answered and self._history.age_of(call) != "current"


def _reads(call: Call) -> bool:
    return call.nature == "reads"


def _keeps_its_bytes(call: Call) -> bool:
    return call.is_to_be_resent and call.has_arrived is not False
