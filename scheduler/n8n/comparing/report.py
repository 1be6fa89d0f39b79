"""What a comparison has found, for one execution and for all."""

from collections.abc import Iterator

from ....audit.phrases import counted
from ...rehearse.differences import Rehearsed
from ...rehearse.report import MAX_GROUPS, Groups

MAX_REASONS = 1000
"""A reason may name a file, so each execution could have its own."""


class Compared(Rehearsed, frozen=True, rename="camel"):
    not_compared: str | None = None
    """Why nothing can be said of it. It is then not `same`, and has no differences."""
    computed: int = 0
    """The node runs whose results stepfold has worked out itself."""
    answered: int = 0
    """Those for which it has taken the output that n8n stored."""


class ComparisonReport:
    """It keeps one execution for each way in which they differ, and only counts the rest."""

    def __init__(self) -> None:
        self.seen = self.compared = self.same = 0
        self._computed = self._answered = 0
        self._groups = Groups()
        self._left_out: dict[str, tuple[int, str]] = {}
        """By the reason, how many there are and which was the first."""

    def add(self, execution: Compared) -> None:
        self.seen += 1
        if why := execution.not_compared:
            count, first = self._left_out.get(why, (0, f"{execution.id} of {execution.workflow}"))
            if count or len(self._left_out) < MAX_REASONS:
                self._left_out[why] = count + 1, first
            return
        self.compared += 1
        self.same += execution.same
        self._computed += execution.computed
        self._answered += execution.answered
        self._groups.add(execution)

    def lines(self) -> Iterator[str]:
        """They hold users' text as it is."""
        verb = "gives" if 1 in (self.same, self.compared) else "give"
        yield f"{self.same:,} of {counted(self.compared, 'execution')} {verb} the same result."
        yield (
            f"stepfold computed {counted(self._computed, 'node run')}, and took {self._answered:,} "
            "from n8n's stored output."
        )
        yield from self._groups.lines()
        if not self._left_out:
            return
        yield ""
        yield f"{self.seen - self.compared:,} more could not be compared:"
        reasons = sorted(self._left_out.items(), key=lambda each: -each[1][0])
        for why, (count, first) in reasons[:MAX_GROUPS]:
            yield f"  {f'{count:,}, such as {first}' if count > 1 else first}: {why}"
        if others := self.seen - self.compared - sum(each[1][0] for each in reasons[:MAX_GROUPS]):
            yield f"  {others:,} for other reasons"
