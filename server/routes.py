"""Which trigger of which deployed workflow listens at an address."""

import asyncio
from urllib.parse import unquote

from msgspec import Struct

from ..nodes.builtin.web.listening import Listener
from ..scheduler import Plan, Runtime

Segments = tuple[str, ...]

TRIGGER_ROOTS = ("webhook", "form", "mcp")


def segments_of(raw_path: str) -> Segments:
    """A slash at the end makes no difference, and one that is encoded separates nothing."""
    return tuple(map(unquote, raw_path.removesuffix("/").split("/")[1:]))


class Endpoint(Struct, frozen=True):
    plan: Plan
    listener: Listener
    segments: Segments

    def params(self, given: Segments) -> dict[str, str]:
        pairs = zip(self.segments, given, strict=True)
        return {own[1:]: text for own, text in pairs if _is_parameter(own)}


ByMethod = dict[str, Endpoint]


class Routes:
    def __init__(self, runtime: Runtime) -> None:
        self._workflows = runtime.workflows
        self._edition = 0
        self._is_fresh = False
        self._fixed: dict[Segments, ByMethod] = {}
        self._variable: list[tuple[Segments, ByMethod]] = []
        """Those with parameters. The one with the most is last, so it gives way to the others."""

    def at(self, given: Segments) -> ByMethod:
        """As deployed at this instant, by whichever process."""
        if not self._is_fresh:
            self._refresh()
        found = self._fixed.get(given, {})
        for pattern, endpoints in self._variable:
            if _fits(pattern, given):
                found = endpoints | found
        return found

    def _refresh(self) -> None:
        """One look at the store serves all requests whose handlers are ready to run, since those
        had come before it. The handler of a later one is queued behind the end of `_is_fresh`."""
        if self._edition != (edition := self._workflows.edition()):
            self._rebuild()
            self._edition = edition
        self._is_fresh = True
        asyncio.get_running_loop().call_soon(setattr, self, "_is_fresh", False)

    def _rebuild(self) -> None:
        table: dict[Segments, ByMethod] = {}
        for route, plan in self._workflows.routes():
            if listener := plan.program.listener(plan.start):
                segments = segments_of(route.path)
                table.setdefault(segments, {})[route.method] = Endpoint(plan, listener, segments)
        self._fixed = {key: each for key, each in table.items() if not _parameters_in(key)}
        variable = sorted(table.keys() - self._fixed, key=lambda key: (_parameters_in(key), key))
        self._variable = [(key, table[key]) for key in variable]


def _is_parameter(segment: str) -> bool:
    return segment.startswith(":")


def _parameters_in(pattern: Segments) -> int:
    return sum(map(_is_parameter, pattern))


def _fits(pattern: Segments, given: Segments) -> bool:
    return len(pattern) == len(given) and all(
        own == text or _is_parameter(own) for own, text in zip(pattern, given, strict=True)
    )
