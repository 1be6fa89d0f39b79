"""Regular expressions and unusual dates, which only JavaScript reads as users expect."""

import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from ..context import Context
from ..conversion import describe
from ..errors import NodeError
from ..values import Value

SCRIPT = Path(__file__).with_suffix(".js")

_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)

Question = tuple[str | bool, ...]


class Questions:
    """Crosses to the sandbox once for all of a node's items.

    Conditions are tried twice. Before `ask`, each question is noted and gets a stand-in answer;
    after it, the real one.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._answers: dict[Question, Value] = {}

    async def ask(self) -> None:
        if self._answers:
            from ..javascript import call_trusted

            questions = list(self._answers)
            answers = await call_trusted(self._context, SCRIPT, "answer", [*map(list, questions)])
            self._answers = dict(zip(questions, answers, strict=True))

    def matches(self, text: str, pattern: str, ignore_case: bool = False) -> bool:
        """The pattern is bare, or written `/source/flags`."""
        return self._answer("match", text, pattern, ignore_case)

    def date(self, text: str) -> int:
        """Milliseconds, as `Date.parse` reads the text."""
        iso = _ISO.fullmatch(text)
        millis = _iso_millis(text, None if iso["time"] else UTC) if iso else None
        return self._answer("date", text) if millis is None else millis

    def date_time(self, text: str) -> int:
        """Milliseconds, as Luxon reads the text in the workflow's time zone."""
        text, zone = text.strip(), self._context.run.timezone
        millis = _iso_millis(text, ZoneInfo(zone)) if _ISO.fullmatch(text) else None
        return self._answer("dateTime", text, zone) if millis is None else millis

    def _answer(self, kind: str, text: str, *details: str | bool) -> Value:
        answer = self._answers.setdefault((kind, text, *details), 0)
        if answer is None:
            raise NodeError(f"A condition needs a date, but got {describe(text)}")
        if isinstance(answer, str):
            raise NodeError(answer)
        return answer


def _iso_millis(text: str, zone: tzinfo | None) -> int | None:
    """With no offset and no zone, the time is the machine's."""
    try:
        moment = datetime.fromisoformat(text)
        seconds = moment.replace(microsecond=0, tzinfo=moment.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        return None
    return int(seconds) * 1000 + moment.microsecond // 1000
