"""Records runs in this process, and rehearses workflows against them."""

import json
import socket
from contextlib import contextmanager
from unittest.mock import patch

from stepfold.nodes.loading.pin_data import pin_in
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler import report_of

from .running import VirtualClock, complete, plan_of, running


class RestlessClock(VirtualClock):
    """It moves on whenever it is read, so that a node never reads the time of its step's start."""

    def now(self):
        self.ms += 7
        return self.ms


@contextmanager
def no_sockets():
    """The command's event loop makes its own, so a test also counts what its server gets."""
    with patch.object(socket.socket, "connect", side_effect=AssertionError("it has connected")):
        yield


def as_if_read(document):
    return plan_of(json.loads(json.dumps(document)))


class Stage:
    def __init__(self, db, **settings):
        self.db, self.clock, self.settings = db, RestlessClock(), settings

    def within(self, work):
        async def go():
            async with running(self.db, self.clock, **self.settings) as runtime:
                return await work(runtime)

        return complete(go())

    def record(self, document, *inputs):
        """A run for each input. Gives their ids."""
        plan = as_if_read(document)

        async def work(runtime):
            ids = []
            for given in inputs or [{}]:
                ids.append((await runtime.start(plan, items_from(given)))[0])
                await runtime.settled(ids[-1])
            return ids

        return self.within(work)

    def resume(self, run_id, data=None):
        async def work(runtime):
            await runtime.repairs.resume(run_id, now=not data, items=data and items_from(data))
            await runtime.settled(run_id)

        self.within(work)

    def rehearse(self, document, **pins):
        """The findings for all its runs, oldest first."""
        program = as_if_read(document).program
        pinned = {node: pin_in(program.workflow, node, given) for node, given in pins.items()}

        async def work(runtime):
            runs = runtime.rehearsals.latest(program)[::-1]
            with no_sockets():
                return [each async for each in runtime.rehearsals.rehearse(program, runs, pinned)]

        return self.within(work)

    def said(self, document, **pins):
        """For each run, the sentences of its differences."""
        return [[each.text for each in run.differences] for run in self.rehearse(document, **pins)]

    def assert_same(self, document):
        found = self.rehearse(document)
        assert found and all(run.same for run in found), "\n".join(report_of(found))
        return found
