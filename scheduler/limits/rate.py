"""How many calls of one function may start within any one period, in all processes together.

A record has the starts of the last period for each key. A call that may not start yet is told when
to ask again, so it can wait as a Wait does, in no process's memory.
"""

import asyncio
from collections import defaultdict, deque
from functools import partial
from typing import NamedTuple

from ...engine.data import Millis
from ...nodes.sdk.functions import Rate
from ...nodes.sdk.tasks import Tasks
from ...store.interface import StoreError
from ...store.records import Records
from ...store.rows import Write
from ..conflicts import retry_conflicts
from ..leases import Process

GRAINS = 100
"""Starts within so small a share of the period are noted as one entry, at the time of the last."""

_Starts = list[tuple[Millis, int]]
"""When, and how many. The oldest come first."""

_STARTS = Records("rates", dict[str, _Starts])
"""By key, in one record for each function and each first two characters of a key."""


class _Asking(NamedTuple):
    key: str
    waits: int
    answer: asyncio.Future[Millis | None]


class RateLimit:
    """That of one function, as one process deals with it."""

    def __init__(self, process: Process, tasks: Tasks, function: str, rate: Rate) -> None:
        self._process = process
        self._tasks = tasks
        self._function = function
        self.rate = rate
        self._asking: list[_Asking] = []
        self._promised: dict[tuple[str, int], deque[Millis]] = {}
        self._prune_at = 0
        self._task: asyncio.Task[None] | None = None

    async def admit(self, key: str, waits: int) -> Millis | None:
        """None if the call may start now, and else when to ask again.

        `waits` is how often its step has waited so far.
        """
        self._asking.append(asking := _Asking(key, waits, asyncio.Future[Millis | None]()))
        self._task = self._task or self._tasks.start(self._answer_all())
        return await asking.answer

    async def _answer_all(self) -> None:
        """Calls that ask at about the same time share a commit."""
        try:
            while batch := self._asking:
                self._asking, by_record = [], defaultdict[str, list[_Asking]](list)
                for each in batch:
                    by_record[f"{self._function} {each.key[:2]}"].append(each)
                await asyncio.gather(*map(self._answer, by_record, by_record.values()))
        finally:
            self._task = None

    async def _answer(self, record: str, batch: list[_Asking]) -> None:
        try:
            noting = partial(self._note_starts, record, batch)
            starts, refused = await retry_conflicts(f"the rate of {self._function}", noting)
        except StoreError as error:
            for each in (each for each in batch if not each.answer.done()):
                each.answer.set_exception(error)
            return
        for each in (each for each in refused if not each.answer.done()):
            each.answer.set_result(self._next_turn(each, starts[each.key]))
        for each in (each for each in batch if not each.answer.done()):
            each.answer.set_result(None)

    async def _note_starts(
        self, record: str, batch: list[_Asking]
    ) -> tuple[dict[str, _Starts], list[_Asking]]:
        process, (most, period_ms) = self._process, self.rate
        stored, version = _STARTS.read(process.store, record)
        now, grain_ms = process.clock.now(), max(1, period_ms // GRAINS)
        starts = {
            key: recent
            for key, each in (stored or {}).items()
            if (recent := [entry for entry in each if entry[0] + period_ms > now])
        }
        refused: list[_Asking] = []
        for each in batch:
            recent = starts.setdefault(each.key, [])
            if each.answer.done() or sum(count for _, count in recent) >= most:
                refused.append(each)
            elif recent and recent[-1][0] // grain_ms >= now // grain_ms:
                recent[-1] = max(now, recent[-1][0]), recent[-1][1] + 1
            else:
                recent.append((now, 1))
        if len(refused) < len(batch):
            await process.writer.write(Write(changes=[_STARTS.put(record, starts, version)]))
        return starts, refused

    def _next_turn(self, asking: _Asking, starts: _Starts) -> Millis:
        """The time at which the call could start if all that this process has sent away did.

        That spreads them out, so that they do not all wake for each start that comes free. It is
        no reservation: a call that is canceled meanwhile wastes nothing. One that has come back in
        vain joins a shorter line, of those that have waited as often.
        """
        now, line = self._process.clock.now(), (asking.key, asking.waits)
        if now >= self._prune_at:
            self._promised = {key: each for key, each in self._promised.items() if each[-1] > now}
            self._prune_at = now + self.rate.period_ms
        times = self._promised.get(line)
        if times is None or times[-1] <= now:
            each_start = (at for at, count in starts for _ in range(count))
            times = self._promised[line] = deque(each_start, maxlen=self.rate.starts)
        times.append(max(times[0] + self.rate.period_ms, now + 1))
        return times[-1]
