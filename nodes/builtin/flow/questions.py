"""Regular expressions and unusual dates, which only JavaScript reads as users expect."""

import asyncio
import re
from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from ...sandbox import call_trusted_for_each
from ...sdk.context import Context
from ...sdk.conversion import describe
from ...sdk.each_item import ITEMS_PER_TURN
from ...sdk.errors import NodeError
from ...sdk.values import Value
from ..tables.dates import iso_millis

SCRIPT = Path(__file__).with_suffix(".js")

_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)

Question = tuple[str | bool, ...]
Result = TypeVar("Result")


class Questions:
    """Gathers the questions of all of a node's items, to cross to the sandbox seldom."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._answers: dict[Question, Value] = {}
        self._open: dict[Question, Question] = {}
        self._guesses = 0

    async def settle(self, work: Callable[[int], Result], count: int) -> list[Result]:
        """`work` for each index, which may be called again and so must change nothing.

        A new question gets a guess. What was worked out from one is redone with the answer.
        """
        results: dict[int, Result] = {}
        unsettled = list(range(count))
        while unsettled:
            indexes, unsettled = unsettled, list[int]()
            for turn, index in enumerate(indexes, 1):
                guesses = self._guesses
                results[index] = work(index)
                if self._guesses != guesses:
                    unsettled.append(index)
                if turn % ITEMS_PER_TURN == 0:
                    await asyncio.sleep(0)
            if unsettled:
                await self._ask()
        return list(results.values())

    async def _ask(self) -> None:
        self._answers |= await call_trusted_for_each(self._context, SCRIPT, "answer", self._open)
        self._open.clear()

    def matches(self, text: str, pattern: str, ignore_case: bool = False) -> bool:
        """The pattern is bare, or written `/source/flags`."""
        return self._answer("match", text, pattern, ignore_case)

    def date(self, text: str) -> int:
        """Milliseconds, as `Date.parse` reads the text."""
        iso = _ISO.fullmatch(text)
        millis = iso_millis(text, None if iso["time"] else UTC) if iso else None
        return self._answer("date", text) if millis is None else millis

    def date_time(self, text: str) -> int:
        """Milliseconds, as Luxon reads the text in the workflow's time zone."""
        text, zone = text.strip(), self._context.run.timezone
        millis = iso_millis(text, ZoneInfo(zone)) if _ISO.fullmatch(text) else None
        return self._answer("dateTime", text, zone) if millis is None else millis

    def _answer(self, kind: str, text: str, *details: str | bool) -> Value:
        if (question := (kind, text, *details)) not in self._answers:
            self._open[question] = question
            self._guesses += 1
            return 0
        answer = self._answers[question]
        if answer is None:
            raise NodeError(f"A condition needs a date, but got {describe(text)}")
        if isinstance(answer, NodeError):
            raise NodeError(answer.message)
        return answer
