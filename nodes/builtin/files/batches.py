"""Converts a text of each item in the sandbox, many to a call.

A call costs far more than converting a short text does.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ...sandbox import call_trusted, call_trusted_for_each
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.values import Value

MAX_TEXTS = 500
MAX_CHARACTERS = 200_000

Arguments = Callable[[int], Sequence[Value]]
"""For the item at that index: its text, and the other arguments. It may raise `NodeError`."""


class Batches:
    def __init__(self, context: Context, script: Path, function: str, arguments: Arguments) -> None:
        self._call = context, script, function
        self._count = len(context.items)
        self._arguments = arguments
        self._results: dict[int, Value | NodeError] = {}
        self._end = 0

    async def result(self, index: int) -> Value:
        """Ask in the items' order."""
        if index >= self._end and len(calls := self._next_calls(index)) > 1:
            # If the batch runs out of time or memory, each text is tried by itself.
            with suppress(NodeError):
                self._results = await call_trusted_for_each(*self._call, calls)
        if index not in self._results:
            return await call_trusted(*self._call, *self._arguments(index))
        if isinstance(result := self._results.pop(index), NodeError):
            raise result
        return result

    def _next_calls(self, start: int) -> dict[int, Sequence[Value]]:
        calls: dict[int, Sequence[Value]] = {}
        size = 0
        for index in range(start, min(start + MAX_TEXTS, self._count)):
            self._end = index + 1
            with suppress(NodeError):  # it is raised again in that item's turn
                calls[index] = arguments = self._arguments(index)
                if (size := size + len(arguments[0])) >= MAX_CHARACTERS:
                    break
        return calls
