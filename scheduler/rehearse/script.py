"""Finds the recorded exchange that a rehearsed request repeats. It gets no other's answer."""

from collections.abc import Callable, Hashable, Sequence

import msgspec

from ...nodes.sdk.values import Value
from ..drive.journal.matching import Unclaimed
from .exchanges import Exchange
from .noise import Noise, is_same

Identity = Callable[[Value], Value]
"""As much of a request as must be the same for an answer to be meant for it."""


def any_request(_request: Value) -> None:
    """For requests that differ only by their order."""


class Script:
    """That of one entry into a node."""

    def __init__(
        self, recorded: Sequence[Exchange], *, by_place: bool = False, noise: Noise | None = None
    ) -> None:
        """`by_place` is for a node that is known to do what it did then. `noise` is that of the
        requests, by their positions."""
        self.recorded = recorded
        self._by_place, self._noise = by_place, noise
        self._unclaimed = Unclaimed(range(len(recorded)))
        self.repeated: dict[int, Exchange] = {}
        """By the position of a recorded exchange, the request that it has answered."""
        self.new: list[Exchange] = []
        """Those that the log does not have."""

    def claim(self, asked: Exchange, identity: Identity | None = None) -> Exchange | None:
        """Without an identity, the whole request must be the same."""
        position = self._whole(asked) if self._unclaimed else None
        if position is None and self._unclaimed:
            position = self._alike(asked, any_request if self._by_place else identity)
        if position is None:
            self.new.append(asked)
            return None
        self.repeated[self._unclaimed.claim(position)] = asked
        return self.recorded[position]

    def rewind(self, item: int, kind: str) -> None:
        """The node is about to ask for the item's calls of that kind again."""

        def is_kept(asked: Exchange) -> bool:
            return (asked.item, asked.kind) != (item, kind)

        self.new = [*filter(is_kept, self.new)]
        self.repeated = {at: asked for at, asked in self.repeated.items() if is_kept(asked)}
        self._unclaimed = Unclaimed(range(len(self.recorded)))
        for position in self.repeated:
            self._unclaimed.claim(position)

    def _whole(self, asked: Exchange) -> int | None:
        """That of the same item comes first. Another's will do, if the items have moved up."""

        def whole(each: Exchange) -> Hashable:
            return each.kind, _form(each.request)

        own = self._first("of its item", lambda each: (each.item, whole(each)), asked)
        if own is not None or self._by_place:
            return own
        if self._noise and (own := self._steadied(asked, self._noise)) is not None:
            return own
        return self._first("whole", whole, asked)

    def _steadied(self, asked: Exchange, noise: Noise) -> int | None:
        position = self._first("place", lambda each: (each.kind, each.item), asked)
        if position is not None:
            recorded = self.recorded[position].request
            if is_same(noise.at(position).steadied(recorded, asked.request), recorded):
                return position

        def as_in_baseline(at: int) -> Hashable:
            then = noise.at(at).baseline
            return self.recorded[at].kind, then is not msgspec.UNSET and _form(then)

        key = asked.kind, _form(asked.request)
        return next(self._unclaimed.having("baseline", as_in_baseline, key), None)

    def _alike(self, asked: Exchange, identity: Identity | None) -> int | None:
        if identity is None:
            return None

        def known_by(each: Exchange) -> Hashable:
            is_of_kind = each.kind == asked.kind
            return is_of_kind and (each.item, _form(identity(each.request)))

        return self._first(f"{asked.kind} by identity", known_by, asked)

    def _first(
        self, by: str, key_of: Callable[[Exchange], Hashable], asked: Exchange
    ) -> int | None:
        found = self._unclaimed.having(by, lambda at: key_of(self.recorded[at]), key_of(asked))
        return next(found, None)


def _form(request: Value) -> bytes:
    return msgspec.json.encode(request, order="sorted")
