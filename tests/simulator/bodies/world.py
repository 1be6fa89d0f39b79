"""What Python workflows reach: a service that watches their limits, and senders of signals."""

import asyncio
import itertools
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from typing import NamedTuple

from stepfold.engine.errors import Refusal

from ..world import World
from .entries import UNFIT
from .steps import AT_ONCE, PERIOD_S, STARTS, Declined, Receipt, Signal, group_of
from .workload import SIGNALS

SETTLING_S = 3
"""So long after a fault, a process may still act on what it was granted before."""
RATE_SLACK_S = 0.1
"""A start is counted one commit before its call."""


class Where(NamedTuple):
    run: str
    label: str


class BodyWorld(World):
    def __init__(self, simulation):
        super().__init__(simulation)
        self.entries = defaultdict(list)
        """By run, each entry into its body."""
        self.misfits = set()
        """Each process and run whose code and log did not fit."""
        self.done = {}
        """By idempotency key, the run that has had a job done, and the job."""
        self.signals = []
        """Those that were acknowledged, each with its run."""
        self.jumped_at = -SETTLING_S
        self._under_way, self._starts, self._declined = defaultdict(list), [], Counter()
        self._numbers = itertools.count(1)

    # The service

    async def do(self, process, function, job, step):
        where, key = Where(step.run_id, job.label), step.idempotency_key
        await self._arrive(process, where, key)
        if job.fed == UNFIT:
            process.complain(f"code that does not fit has called for {where}")
        with self._within_limits(process, function, job):
            await asyncio.sleep(self._random.uniform(0, 0.2))
            if self._declined[job.label] < job.refusals:
                self._declined[job.label] += 1
                raise Declined(job.label)
            if self.done.setdefault(key, (step.run_id, job))[1] != job:
                process.complain(f"the key of {where} came with another job")
            if self._disturbs(where, "the service is slow"):
                await asyncio.sleep(2)
            await self._leave(process)
            if self._disturbs(where, "the answer is lost"):
                raise ConnectionError
        return Receipt(job, key)

    @contextmanager
    def _within_limits(self, process, function, job):
        now = self._simulation.time.seconds
        if function == "paced":
            self._count_start(process, now)
        limit = {"limited": AT_ONCE, "grouped": 1}.get(function)
        calls = self._under_way[function, function == "grouped" and group_of(job)]
        calls.append((process, now))
        if limit and sum(self._has_lease(*each) for each in calls) > limit:
            process.complain(f"more than {limit} calls of {function} are under way")
        try:
            yield
        finally:
            calls.remove((process, now))

    def _has_lease(self, process, since):
        """After a freeze, or a jump of the clock, the others may have taken it for dead."""
        thawed_at = process.frozen_until or -SETTLING_S
        return not process.is_dead and since >= max(thawed_at, self.jumped_at) + SETTLING_S

    def _count_start(self, process, now):
        if self._has_lease(process, now) and now >= process.failed_at + SETTLING_S:
            self._starts.append(now)
        since = max(now - PERIOD_S + RATE_SLACK_S, self.jumped_at)
        if sum(each > since for each in self._starts) > STARTS:
            process.complain(f"more than {STARTS} calls have started within {PERIOD_S} s")

    # Signals

    def signal_blindly(self, run_id):
        """Whether or not the run waits for them, or ever will."""
        for _ in range(self._random.choice([0, 1, 3])):
            self._send(run_id, self._random.choice(SIGNALS), None, None)

    def answer(self, run_id, request):
        if request.id not in self.asked:
            self.asked.add(request.id)
            about = request.about
            label = about if isinstance(about, str) else about["job"]["label"]
            self._send(run_id, request.name, request.id, label)

    def _send(self, run_id, name, request, label):
        """Soon or late, and sometimes again. Only a key makes two sendings one signal."""
        simulation, random = self._simulation, self._random
        number = next(self._numbers) if random.random() < 0.5 else None

        async def send(runtime):
            signal, key = Signal(number or next(self._numbers), label), number and str(number)
            with suppress(Refusal):
                await simulation.session(runtime).signal(
                    run_id, name, signal, key=key, request=request
                )
                self.signals.append((run_id, signal.number))

        for _ in range(random.choice([1, 2, 3])):
            delay_s = random.choice([0, 0.3, 1, 6]) * random.random()
            simulation.request(delay_s, f"the signal {name} for {label} of {run_id}", send)
