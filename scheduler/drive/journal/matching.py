"""Finds the entry of the journal that a request belongs to. An answer goes to no other request."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from ....engine.events import CallId
from ....engine.journal import Call, Journal
from ....nodes.sdk.call_policy import CallPolicy
from ..live_run import LiveRun
from .sameness import Sameness

Entry = TypeVar("Entry")

View = Callable[[bytes], bytes]
"""From the JSON of a request to the JSON of as much of it as is to be compared."""


class Unclaimed(Generic[Entry]):
    """The entries of one kind that the node has not asked for yet, since it was last entered."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = dict(enumerate(entries))
        self._indexes: dict[str, defaultdict[Hashable, deque[int]]] = {}
        self._count = len(self._entries)
        self._next = 0

    @staticmethod
    def of(entries: Sequence[Entry]) -> "Unclaimed[Entry]":
        """Most journals are empty, and from an empty one nothing is ever claimed."""
        return Unclaimed(entries) if entries else _NONE

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __getitem__(self, position: int) -> Entry:
        return self._entries[position]

    def having(self, by: str, key_of: Callable[[Entry], Hashable], key: Hashable) -> Iterator[int]:
        """The positions of those that have the key. `by` names the function, for its index."""
        if by not in self._indexes:
            index = self._indexes[by] = defaultdict(deque)
            for position, entry in self._entries.items():
                index[key_of(entry)].append(position)
        positions = self._indexes[by][key]
        while positions and positions[0] not in self._entries:
            positions.popleft()
        return (each for each in positions if each in self._entries)

    def ahead(self) -> range:
        """The positions of those after the last that was claimed."""
        return range(self._next, self._count)

    def claim(self, position: int) -> Entry:
        self._next = max(self._next, position + 1)
        return self._entries.pop(position)

    def claim_by(self, key_of: Callable[[Entry], Hashable], key: Hashable) -> Entry | None:
        position = next(self.having("key", key_of, key), None) if self else None
        return None if position is None else self.claim(position)


_NONE = Unclaimed[Any](())


class Match(NamedTuple):
    """Where a request goes. If neither call is set, it is a new one."""

    place: CallId
    same: Call | None = None
    """The call that the log has of this very request."""
    other: Call | None = None
    """A call that may have acted, in whose place this request has come. The run must be held."""


class CallMatcher:
    """That of one entry into a node."""

    def __init__(self, run: LiveRun, journal: Journal) -> None:
        self._calls = journal.calls
        self._payloads = run.payloads
        self._run, self._journal = run, journal
        self._places: defaultdict[tuple[int, str], list[CallId]] = defaultdict(list)
        self._next_ordinal: dict[int, int] = {}
        for place in sorted(self._calls):
            self._note(place, self._calls[place].started.kind)
        self._unclaimed: dict[tuple[int, str], Unclaimed[Call]] = {}
        self._cleared: set[Unclaimed[Call]] = set()
        """Those in which nothing stands in the way of a new request, and so never will."""
        self._last: dict[int, CallId] = {}
        self._replaced_seq: defaultdict[int, int] = defaultdict(int)
        self._unsettled: defaultdict[int, dict[bytes, Call]] = defaultdict(dict)

    @cached_property
    def _sameness(self) -> Sameness:
        return Sameness(self._run, self._journal)

    def match(self, item: int, kind: str, request: object, policy: CallPolicy[Any, Any]) -> Match:
        if not self._places:  # as for the first call of nearly every step
            self._note(place := (item, 0), kind)
            self._last[item], self._unclaimed[item, kind] = place, _NONE
            return Match(place)
        if previous := self._calls.get(self._last.get(item, (item, -1))):
            self._replaced_seq[item] = max(self._replaced_seq[item], previous.replaced_seq)
        if (item, kind) not in self._unclaimed:
            calls = (self._calls.get(place) for place in self._places[item, kind])
            self._unclaimed[item, kind] = Unclaimed(filter(None, calls))
        unclaimed = self._unclaimed[item, kind]
        found = self._among(unclaimed, request, policy) if unclaimed else None
        if found is None:
            found = Match((item, self._next_ordinal.get(item, 0)))
            self._note(found.place, kind)
        self._last[item] = found.place
        return found

    def rewind(self, item: int, kind: str) -> None:
        self._unclaimed.pop((item, kind), None)

    def has_new_answer_since(self, call: Call) -> bool:
        """Once an earlier call of its item is answered anew, the node may take another path."""
        return self._replaced_seq[call.started.item] > call.seq

    def is_same(self, call: Call, recorded: bytes, asked: bytes) -> bool:
        sameness = self._sameness
        is_of_one_form = sameness.form(recorded) == sameness.form(asked)
        return is_of_one_form and sameness.moves_with_the_clock(recorded, asked, call)

    # A node may catch a failure, and send the request again by itself

    def note_answer(self, call: Call) -> None:
        unsettled = self._unsettled[call.started.item]
        if call.outcome == "in doubt":
            unsettled[self._sameness.form(self._request_of(call))] = call
        elif unsettled:
            form = self._sameness.form(self._request_of(call))
            if form in unsettled and unsettled[form].started.key == call.started.key:
                del unsettled[form]

    def repeated_by(self, item: int, request: object) -> Call | None:
        """The call in doubt whose failure the node has been told, and which it asks for again."""
        if not (unsettled := self._unsettled.get(item)):
            return None
        data = msgspec.json.encode(request)
        call = unsettled.get(self._sameness.form(data))
        return call if call and self.is_same(call, self._request_of(call), data) else None

    # The steps of a match, in their order. Each gives None to leave it to the next.

    def _among(
        self, unclaimed: Unclaimed[Call], request: object, policy: CallPolicy[Any, Any]
    ) -> Match | None:
        return (
            self._by_whole_request(unclaimed, request)
            or self._by_identity(unclaimed, request, policy)
            or self._by_operators_word(unclaimed)
            or (None if policy.nature == "reads" else self._in_anothers_place(unclaimed))
            or self._in_a_free_place(unclaimed)
        )

    def _by_whole_request(self, unclaimed: Unclaimed[Call], request: object) -> Match | None:
        position = self._find(unclaimed, "request", bytes, request)
        return None if position is None else _same(unclaimed.claim(position))

    def _by_identity(
        self, unclaimed: Unclaimed[Call], request: object, policy: CallPolicy[Any, Any]
    ) -> Match | None:
        if (identity := policy.identity) is None:
            return None

        def identified(data: bytes) -> bytes:
            return msgspec.json.encode(identity(msgspec.json.decode(data, type=type(request))))

        if (position := self._find(unclaimed, "identity", identified, request)) is None:
            return None
        call = unclaimed[position]
        # What sets the two apart may come from a new answer, and then it matters.
        if call.on_change == "keep" or not (call.is_answered and self.has_new_answer_since(call)):
            return _same(unclaimed.claim(position))
        return (
            Match(call.id, other=call) if call.may_have_acted and call.on_change == "hold" else None
        )

    def _by_operators_word(self, unclaimed: Unclaimed[Call]) -> Match | None:
        """The old answer in this place is kept, whatever the node asks now."""
        for position in unclaimed.ahead()[:1]:
            call = unclaimed[position]
            has_answer = call.has_arrived or (
                call.is_answered and not self.has_new_answer_since(call)
            )
            if call.on_change == "keep" and has_answer:
                return _same(unclaimed.claim(position))
        return None

    def _in_anothers_place(self, unclaimed: Unclaimed[Call]) -> Match | None:
        for position in () if unclaimed in self._cleared else unclaimed.ahead():
            if self._stands_in_the_way(call := unclaimed[position]):
                return Match(call.id, other=call)
        self._cleared.add(unclaimed)
        return None

    def _in_a_free_place(self, unclaimed: Unclaimed[Call]) -> Match | None:
        """That of a call which was to be made anew in any case."""
        for position in unclaimed.ahead()[:1]:
            call = unclaimed[position]
            if not (call.is_answered or self._stands_in_the_way(call)):
                return Match(unclaimed.claim(position).id)
        return None

    def _stands_in_the_way(self, call: Call) -> bool:
        if not call.may_have_acted or call.on_change != "hold":
            return False
        return call.outcome == "in doubt" or not self.has_new_answer_since(call)

    def _find(
        self, unclaimed: Unclaimed[Call], name: str, view: View, request: object
    ) -> int | None:
        """The position of the first call that is the same request, as far as the view shows."""
        sameness, secrets = self._sameness, self._payloads.secrets
        asked = view(msgspec.json.encode(request))

        def form_of(call: Call) -> bytes:
            return sameness.form(view(self._request_of(call)))

        # A form depends on the secrets that are known, and reading a request can make more known.
        while True:
            known = len(secrets)
            positions = unclaimed.having(f"{name} {known}", form_of, sameness.form(asked))
            if known == len(secrets):
                break
        for position in positions:
            call = unclaimed[position]
            if sameness.moves_with_the_clock(view(self._request_of(call)), asked, call):
                return position
        return None

    def _request_of(self, call: Call) -> bytes:
        return self._payloads.read(call.started.request)

    def _note(self, place: CallId, kind: str) -> None:
        item, ordinal = place
        self._places[item, kind].append(place)
        self._next_ordinal[item] = ordinal + 1


def _same(call: Call) -> Match:
    return Match(call.id, same=call)
