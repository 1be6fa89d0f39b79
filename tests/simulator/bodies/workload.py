"""The Python workflows that a seed picks."""

import asyncio
from datetime import timedelta

from stepfold import Flow, Workflow, workflow
from stepfold.library.app import App

from . import parts
from .entries import OLD, PATCHED, UNFITTING, Entry
from .steps import FUNCTIONS, Job, Receipt, Signal, undo

SIGNALS = ("yes", "no")
ENDED = "ended"


class BodyWorkload:
    def __init__(self, random):
        self._random, self.traits = random, {"bodies"}
        self.versions = random.choice([[OLD], [OLD, PATCHED], [OLD, PATCHED, UNFITTING]])
        self._may_have_child = False
        self.child = self._workflow("child", random.randint(1, 2))
        child_traits, self.traits = self.traits, {"bodies", *self.versions}
        self._may_have_child = True
        self.main = self._workflow("main", random.randint(3, 5))
        self.traits |= child_traits if "Child" in self.traits else set()
        self.app = App([self.main, self.child, *FUNCTIONS, undo])

    def _workflow(self, name, length):
        if self._random.random() < 0.15:
            return self._built(name)
        script = [self._part(depth=2) for _ in range(length)]
        # Only a cancel of the whole run is sure to reach a saga once, so it lies within no race.
        for extra in (self._saga, lambda: self._made(parts.Patch)):
            if self._random.random() < 0.6:
                script.insert(self._random.randint(0, length), extra())

        @workflow(name=name)
        async def body(flow: Flow, label: str) -> str:
            entry = Entry(flow)
            entry.see(label, "begun")
            try:
                await parts.Sequence(script)(entry, label)
            finally:
                entry.see(label, ENDED)
            return label

        return body

    def _made(self, kind, *fields):
        self.traits.add(kind.__name__)
        return kind(*fields)

    def _part(self, depth):
        random = self._random
        kinds = [self._call, self._call, self._sleep, self._wait]
        kinds += [lambda: self._made(parts.Child)] * self._may_have_child
        if depth == 0 or random.random() < 0.4:
            part = random.choice(kinds)()
        else:
            part = random.choice([self._fan_out, self._race, self._timeout, self._both])(depth - 1)
        return parts.Caught(part) if random.random() < 0.5 else part

    def _function(self):
        function = self._random.choice(FUNCTIONS)
        self.traits.add(function.__name__)
        return function

    def _call(self, function=None):
        refusals = self._random.choice([0, 0, 0, 0, 0, 1, 2])
        return parts.Call(function or self._function(), refusals)

    def _sleep(self):
        return self._made(parts.Sleep, self._seconds(), self._random.random() < 0.5)

    def _wait(self):
        timeout = self._random.choice([None, timedelta(seconds=self._seconds())])
        return self._made(parts.WaitFor, self._random.choice(SIGNALS), timeout)

    def _seconds(self):
        return self._random.choice([0.1, 0.3, 1, 2, 5])

    def _fan_out(self, _depth):
        function, count = self._function(), self._random.randint(2, 5)
        if self._random.random() < 0.3:
            return self._made(parts.Twins, function, count)
        calls = [self._call(function) for _ in range(count)]
        return self._made(self._random.choice([parts.Gather, parts.Group]), calls)

    def _both(self, depth):
        arms = [parts.Sequence([self._part(depth), self._part(0)]) for _ in range(2)]
        return self._made(self._random.choice([parts.Gather, parts.Group]), arms)

    def _race(self, depth):
        arms = [self._part(depth) for _ in range(self._random.randint(2, 3))]
        return self._made(parts.Race, arms, self._random.random() < 0.7)

    def _timeout(self, depth):
        return self._made(parts.Timeout, self._part(depth), self._seconds())

    def _saga(self):
        bookings = [(self._call(), self._part(0)) for _ in range(self._random.randint(2, 3))]
        return self._made(parts.Saga, bookings)

    def _built(self, name):
        random, function = self._random, self._function()
        refusals = [self._call(function).refusals for _ in range(random.randint(3, 6))]
        self.traits.add("side by side")

        async def list_jobs(label: str) -> list[Job]:
            return [Job(f"{label}.{at}", refusals=each) for at, each in enumerate(refusals)]

        list_jobs.__name__ = f"jobs_of_{name}"
        each = Workflow(Job)
        each = each.attempt(function, excuse) if random.random() < 0.5 else each.then(function)
        each = each.sleep(timedelta(seconds=self._seconds()))
        each = each.wait_for(SIGNALS[0], Signal, timeout=timedelta(seconds=self._seconds()))
        jobs = Workflow(str, name=name).then(list_jobs)
        return jobs.for_each(each, concurrency=random.randint(2, 4)).then(sum_up)


async def excuse(job: Job, error: str) -> Receipt:
    return Receipt(job, "")


async def sum_up(results: list[tuple[Receipt, Signal | None]]) -> str:
    label = results[0][0].job.label.rpartition(".")[0]
    for number, (receipt, signal) in enumerate(results):
        labels = {receipt.job.label, signal and signal.request} - {None}
        if labels != {f"{label}.{number}"}:
            asyncio.get_running_loop().process.complain(f"an element got another's: {results}")
    return label
