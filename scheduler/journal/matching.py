"""Finds the entry of the journal that a request belongs to. An answer goes to no other request."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from ...engine.events import CallId
from ...engine.journal import Call, Journal
from ...nodes.call_policy import CallPolicy
from ...nodes.host import Payloads

Entry = TypeVar("Entry")

_MOMENT = re.compile(
    rb"""(?<!\d) (?:
        (?: \d{4}-\d\d-\d\d (?:[T _+]|%20) )?                        # a date, before
        \d\d? (?: (?::|%3[Aa]) \d\d ){1,2} (?: \.\d+ )?              # a time of day
      | \d{4}-?\d\d-?\d\d [T_-]? \d\d-?\d\d-?\d\d                    # both, as in a file's name
      | (?: 1[6-9] | 20 ) \d{8} (?: \d{3} | \.\d+ )?                 # seconds or ms since 1970
    ) (?!\d)""",
    re.VERBOSE,
)


def _without_moments(data: bytes) -> bytes:
    """A digest of the JSON, in which no reading of the clock counts."""
    return sha256(_MOMENT.sub(b"", data)).digest()


def are_alike(first: bytes, second: bytes) -> bool:
    return _without_moments(first) == _without_moments(second)


class Unclaimed(Generic[Entry]):
    """The entries of one kind that the node has not asked for yet, since it was last entered."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = dict(enumerate(entries))
        self._indexes: dict[str, defaultdict[Hashable, deque[int]]] = {}
        self._count = len(self._entries)
        self._next = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    def find(self, by: str, key_of: Callable[[Entry], Hashable], key: Hashable) -> int | None:
        """The position of the first that has the key. `by` names the function, for its index."""
        if by not in self._indexes:
            index = self._indexes[by] = defaultdict(deque)
            for position, entry in self._entries.items():
                index[key_of(entry)].append(position)
        positions = self._indexes[by][key]
        while positions and positions[0] not in self._entries:
            positions.popleft()
        return positions[0] if positions else None

    def ahead(self) -> Iterator[tuple[int, Entry]]:
        """Those after the last that was claimed, with their positions."""
        later = range(self._next, self._count)
        return ((each, self._entries[each]) for each in later)

    def __getitem__(self, position: int) -> Entry:
        return self._entries[position]

    def claim(self, position: int) -> Entry:
        self._next = max(self._next, position + 1)
        return self._entries.pop(position)

    def claim_by(self, key_of: Callable[[Entry], Hashable], key: Hashable) -> Entry | None:
        position = self.find("key", key_of, key) if self else None
        return None if position is None else self.claim(position)


class Match(NamedTuple):
    """Where a request goes. If neither call is set, it is a new one."""

    place: CallId
    same: Call | None = None
    """The call that the log has of this very request."""
    other: Call | None = None
    """A call that may have acted, in whose place this request has come. The run must be held."""


class CallMatcher:
    """That of one entry into a node."""

    def __init__(self, journal: Journal, payloads: Payloads) -> None:
        self._journal = journal
        self._payloads = payloads
        self._places: defaultdict[tuple[int, str], list[CallId]] = defaultdict(list)
        self._next_ordinal: dict[int, int] = {}
        for place in sorted(journal.calls):
            self._note(place, journal.calls[place].started.kind)
        self._unclaimed: dict[tuple[int, str], Unclaimed[Call]] = {}
        self._cleared: set[Unclaimed[Call]] = set()
        """Those in which nothing stands in the way of a new request, and so never will."""
        self._last: dict[int, CallId] = {}
        self._replaced_seq: defaultdict[int, int] = defaultdict(int)

    def rewind(self, item: int, kind: str) -> None:
        self._unclaimed.pop((item, kind), None)

    def previous(self, item: int) -> Call | None:
        """The item's last call in this entry into the node."""
        return self._journal.calls.get(self._last.get(item, (item, -1)))

    def has_new_answer_since(self, call: Call) -> bool:
        """Once an earlier call of its item is answered anew, the node may take another path."""
        return self._replaced_seq[call.started.item] > call.seq

    def match(self, item: int, kind: str, request: object, policy: CallPolicy[Any, Any]) -> Match:
        if previous := self.previous(item):
            self._replaced_seq[item] = max(self._replaced_seq[item], previous.replaced_seq)
        if (item, kind) not in self._unclaimed:
            calls = (self._journal.calls.get(place) for place in self._places[item, kind])
            self._unclaimed[item, kind] = Unclaimed(filter(None, calls))
        unclaimed = self._unclaimed[item, kind]
        found = self._among(unclaimed, request, policy) if unclaimed else None
        if found is None:
            found = Match((item, self._next_ordinal.get(item, 0)))
            self._note(found.place, kind)
        self._last[item] = found.place
        return found

    def _note(self, place: CallId, kind: str) -> None:
        item, ordinal = place
        self._places[item, kind].append(place)
        self._next_ordinal[item] = ordinal + 1

    def _among(
        self, unclaimed: Unclaimed[Call], request: object, policy: CallPolicy[Any, Any]
    ) -> Match | None:
        position, in_place = next(unclaimed.ahead(), (0, None))
        if in_place and in_place.is_of_format_1:
            return _same(unclaimed.claim(position))
        data = msgspec.json.encode(request)
        if (alike := self._find(unclaimed, "request", self._essence, data)) is not None:
            return _same(unclaimed.claim(alike))

        if (identity := policy.identity) is not None:

            def identified(data: bytes) -> bytes:
                named = identity(msgspec.json.decode(data, type=type(request)))
                return self._essence(msgspec.json.encode(named))

            if (akin := self._find(unclaimed, "identity", identified, data)) is not None:
                call = unclaimed[akin]
                # What sets it apart may come from the new answer, and not just from the clock.
                may_differ = call.is_answered and self.has_new_answer_since(call)
                if call.on_change == "keep" or not may_differ:
                    return _same(unclaimed.claim(akin))
                if call.may_have_acted and call.on_change == "hold":
                    return Match(call.id, other=call)

        if in_place and in_place.on_change == "keep" and _has_answer(in_place):
            return _same(unclaimed.claim(position))
        if policy.nature != "reads" and unclaimed not in self._cleared:
            for _, call in unclaimed.ahead():
                if self._stands_in_the_way(call):
                    return Match(call.id, other=call)
            self._cleared.add(unclaimed)
        if in_place and not (in_place.is_answered or self._stands_in_the_way(in_place)):
            return Match(unclaimed.claim(position).id)  # it was to be made anew in any case
        return None

    def _find(
        self, unclaimed: Unclaimed[Call], by: str, key_of: Callable[[bytes], bytes], request: bytes
    ) -> int | None:
        def recorded_key(call: Call) -> bytes | None:
            return (
                None if call.is_of_format_1 else key_of(self._payloads.read(call.started.request))
            )

        # Keys depend on the secrets that are known, and reading an entry can make more known.
        secrets, known, position = self._payloads.secrets, -1, None
        while known != len(secrets):
            known = len(secrets)
            position = unclaimed.find(f"{by} {known}", recorded_key, key_of(request))
        return position

    def _essence(self, data: bytes) -> bytes:
        """A request is the same one also after its secret has been renewed."""
        return _without_moments(self._payloads.secrets.mask_bytes(data))

    def _stands_in_the_way(self, call: Call) -> bool:
        if not call.may_have_acted or call.on_change != "hold":
            return False
        return call.outcome == "in doubt" or not self.has_new_answer_since(call)


def _same(call: Call) -> Match:
    return Match(call.id, same=call)


def _has_answer(call: Call) -> bool:
    return call.is_answered or call.has_arrived is True
