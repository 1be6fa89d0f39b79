"""Notes what the code of a body sees, each time that it is entered."""

import zlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from stepfold.store.interface import StoreError

from .steps import Declined, Job, Signal

OLD, PATCHED, UNFITTING = "old", "patched", "unfitting"
"""The versions of the code that a process may have."""
UNFIT = "unfit"


class Seen(NamedTuple):
    heard: int
    label: str
    what: object
    now: datetime
    draw: float


class Entry:
    def __init__(self, flow):
        self.flow, self._runner = flow, flow._runner
        context = self._runner._context
        self.process = context.host.resources.process
        self.workload, self._world = self.process.simulation.workload, self.process.simulation.world
        self._run_id, self.seen, self._has_strayed = context.run.id, [], False
        self._record_seen = self.record
        self._world.entries[self._run_id].append(self)
        self._changed = self._labels_to_change(context.run.payloads)

    @property
    def record(self):
        return self._runner._host.record

    def see(self, label, what):
        if not (self._runner.loop.is_closed() or self._has_strayed):
            flow, self._record_seen = self.flow, self.record
            self.seen.append(
                Seen(self._runner._heard, label, what, flow.now(), flow.random.random())
            )

    def durable(self, body):
        """What it saw for as long as its log, of which a crash may take the end, was the final."""
        own = self._record_seen
        for each in self.seen if own.began_at == body.began_at else ():
            if own.answers[: each.heard] != body.answers[: each.heard]:
                return
            if each.what in (OLD, PATCHED) and (each.what == PATCHED) != (
                each.label in body.patches
            ):
                return
            yield each

    async def call(self, function, label, refusals=0, copies=1):
        job = Job(label, f"{zlib.crc32(repr(self.seen[-1]).encode())}", refusals, copies)
        if label in self._changed:
            self._stray()
            job = replace(job, fed=UNFIT)
        try:
            receipt = await self.flow.run(function, job)
        except Exception as error:
            self._expect(not isinstance(error, Declined) or error.args == (label,), label, error)
            self.see(label, repr(error))
            raise
        self._expect(receipt.job == job, label, receipt)
        self.see(label, receipt)

    async def child(self, label):
        answer = await self.flow.child(self.workload.child, label)
        self._expect(answer == label, label, answer)
        self.see(label, answer)

    async def wait_for(self, name, label, at_most):
        signal = await self.flow.wait_for(name, Signal, timeout=at_most, about=label)
        self._expect(signal is None or signal.request in (None, label), label, signal)
        self.see(label, signal)

    def is_patched(self, label):
        is_patched = self.process.version != OLD and self.flow.patched(label)
        if self.process.version == OLD and label in self.record.patches:
            self._stray()
        self.see(label, PATCHED if is_patched else OLD)
        return is_patched

    def _labels_to_change(self, payloads):
        """The unfitting code gives other arguments to the last call that the run has asked for."""
        requests = self.record.requests.values() if self.process.version == UNFITTING else ()
        calls = [each for each in requests if each.kind == "function" and not each.is_void]
        with suppress(StoreError):  # which the body must not see as a failure of its own
            return [payloads.items(each.input)[0].json["job"]["label"] for each in calls[-1:]]
        return []

    def _stray(self):
        self._has_strayed = True
        self._world.misfits.add((self.process.name, self._run_id))

    def _expect(self, is_own, label, answer):
        if not is_own:
            self.process.complain(f"{label} of {self._run_id} got another's answer: {answer!r}")
