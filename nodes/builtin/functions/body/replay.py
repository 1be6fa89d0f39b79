"""Finds the request in the log that each of a body's asks repeats. It gets no other's answer.

The requests that a body makes between hearing one answer and the next are compared as a set, since
`asyncio.as_completed` may start them in no fixed order. A request counts as the same if it has the
same name and the same arguments.
"""

from collections import defaultdict, deque
from collections.abc import Hashable
from contextlib import suppress

import msgspec

from .....engine.body.state import Body
from ....sdk.errors import MisfitError
from ....sdk.host import Payloads
from ....sdk.values import Value, stringify
from .asks import Ask

SHOWN_LENGTH = 200


class Replay:
    def __init__(self, record: Body, payloads: Payloads, missing: str) -> None:
        """`missing` names the code, for a run that is held."""
        self._requests = record.requests
        self._payloads = payloads
        self._missing = missing
        self._recorded = defaultdict[int, list[int]](list)
        for number, request in record.requests.items():
            self._recorded[request.after].append(number)
        self._contents: dict[int, set[Hashable]] = {}
        self._set_aside = defaultdict[Hashable, deque[int]](deque)
        """The requests that a retry has taken back, and the code has not made at their points."""
        self.ends_after = max(self._recorded, default=-1)
        """The log has no request that was made after more answers than so many."""
        self.binds_until = record.binds_until

    def match(self, after: int, asks: list[Ask], ending: str | None) -> list[Ask]:
        """Numbers those that the log has, and gives the others. Raises `MisfitError`.

        `ending` says how the code has ended, if it has.
        """
        left = dict.fromkeys(self._recorded.pop(after, ()))
        new = self._match_alike(self._match_exactly(asks, left), left) if left else asks
        for number in left:
            if not self._requests[number].is_void:
                raise self._misfit(number, new[0] if new else None, ending)
            self._set_aside[self._content_of(number)].append(number)
        # More may be asked at the log's last point, which a crash or a fork may have cut short.
        is_in_the_past = after < self.ends_after and not left
        if (new and is_in_the_past) or (ending and after < self.ends_after):
            later = (n for k in sorted(self._recorded) for n in self._recorded[k])
            if number := next((n for n in later if not self._requests[n].is_void), None):
                raise self._misfit(number, new[0] if new else None, ending)
        return new

    def take_set_aside(self, ask: Ask) -> int:
        """The number of the failed request that mended code now makes at another point, or 0.

        It is still that request, so a call in doubt keeps its key and a child goes on where it was.
        """
        if not self._set_aside:
            return 0
        same = self._set_aside.get(_content(ask.name, ask.kind, ask.value))
        return same.popleft() if same else 0

    def has(self, after: int, ask: Ask) -> bool:
        """Whether the log has just that request, among those that are yet to be matched."""
        if after not in self._contents:
            self._contents = {after: {*map(self._content_of, self._recorded.get(after, ()))}}
        return _content(ask.name, ask.kind, ask.value) in self._contents[after]

    def input_of(self, number: int) -> Value:
        return self._payloads.items(self._requests[number].input)[0].json

    def _content_of(self, number: int) -> Hashable:
        request = self._requests[number]
        return _content(request.node, request.kind, self.input_of(number))

    def _match_exactly(self, asks: list[Ask], left: dict[int, None]) -> list[Ask]:
        by_content = defaultdict[Hashable, deque[int]](deque)
        for number in left:
            by_content[self._content_of(number)].append(number)
        for ask in asks:
            if same := by_content.get(_content(ask.name, ask.kind, ask.value)):
                ask.request = same.popleft()
                del left[ask.request]
        return [ask for ask in asks if not ask.request]

    def _match_alike(self, asks: list[Ask], left: dict[int, None]) -> list[Ask]:
        """In their order, so that it costs no more than one comparison for each."""
        by_name = defaultdict[Hashable, deque[int]](deque)
        for number in left:
            by_name[self._requests[number].node, self._requests[number].kind].append(number)
        for ask in asks:
            named = by_name.get((ask.name, ask.kind))
            with suppress(ValueError):
                if named and ask.is_like(self.input_of(named[0])):
                    ask.request = named.popleft()
                    del left[ask.request]
        return [ask for ask in asks if not ask.request]

    def _misfit(self, number: int, found: Ask | None, ending: str | None) -> MisfitError:
        request = self._requests[number]
        now = f"asks for {_shown(found.name, found.kind, found.value)}" if found else ending
        return MisfitError(
            self._missing,
            f"The log has {_shown(request.node, request.kind, self.input_of(number))}, "
            f"and the code now {now or 'does not ask for it'}",
            expected=request.node,
            found=found and found.name,
            step=number,
        )


def _content(name: str, kind: str, value: Value) -> Hashable:
    return name, kind, msgspec.json.encode(value, order="sorted")


def _shown(name: str, kind: str, value: Value) -> str:
    if kind == "sleep":
        return f"a sleep of {value['seconds']:,g} s"
    if kind == "signal":
        about = "" if value["about"] is None else f" about {_short(value['about'])}"
        return f"a wait for the signal {name}{about}"
    return f"{'the child ' * (kind == 'child')}{name} with {_short(value)}"


def _short(value: Value) -> str:
    """It is whole or left out, since a secret that was cut in two would not be masked."""
    text = stringify(value)
    return text if len(text) <= SHOWN_LENGTH else f"{len(text):,} characters of JSON"
