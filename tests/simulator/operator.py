"""The person who cancels, retries and forks runs, and sees to those that need a word."""

from contextlib import suppress

from stepfold.engine.errors import Refusal
from stepfold.engine.events import UNFINISHED
from stepfold.engine.outcomes import Cancel
from stepfold.engine.reasons import CallsInDoubt
from stepfold.runs.run import StoredRun
from stepfold.scheduler.repair.repairs import Arrived
from stepfold.store.rows import RunFilter

from .world import Place

NAME = "the operator"
LOOK_EVERY_S = 2


class Operator:
    def __init__(self, simulation):
        self._simulation = simulation
        self._random = simulation.random

    def cancel(self):
        async def cancel(row, runtime):
            await runtime.ownership.post(row.identity.id, Cancel(NAME))
            if self._simulation.is_unfinished(row.identity.id):
                self._simulation.canceled.append(row.identity.id)

        self._pick(RunFilter(UNFINISHED, "main"), cancel)

    def retry(self):
        async def retry(row, runtime):
            await runtime.repairs.retry(row.identity.id, NAME)

        self._pick(RunFilter(("error", "canceled"), "main"), retry)

    def fork(self):
        async def fork(row, runtime):
            step = self._random.randint(0, row.summary.step)
            await runtime.repairs.fork(row.identity.id, step, NAME)

        self._pick(RunFilter(workflow="main"), fork)

    def keep_looking(self):
        """For as long as a run is unfinished, or another may yet be started."""
        simulation = self._simulation
        rows = simulation.store.runs(RunFilter(UNFINISHED))
        for row in rows:
            if row.summary.held == CallsInDoubt.__name__:
                self._ask(self._release, row)
            elif row.identity.origin and row.summary.status == "waiting":
                for node in self._forgotten_waits(row):
                    self._ask(self._end_wait, row, node)
        if rows or simulation.has_plans:
            simulation.after(LOOK_EVERY_S, self.keep_looking)

    async def _release(self, row, runtime):
        """Looks at the database, and says the truth. A word that is under way may be outdated."""
        simulation, run_id = self._simulation, row.identity.id
        if runtime.store.inbox(run_id) or any(
            run_id in each.runtime.ownership.drivers for each in simulation.processes
        ):
            return
        run = StoredRun(runtime.store, runtime.row(run_id).identity).replay()
        if isinstance(held := run.state.held, CallsInDoubt):
            step = run.state.step_in_hold(held)
            has_arrived = simulation.world.effects["rows"][
                Place.of(run, step.node, step.run_index, 0)
            ]
            await runtime.repairs.release(run_id, NAME, Arrived() if has_arrived else None)

    def _forgotten_waits(self, row):
        """A retry or a fork goes on with its origin's waits, whose approvers know only that.

        Those of a body are listed with ids of their own, and are answered by those.
        """
        run = StoredRun(self._simulation.store, row.identity).glance()
        for step, suspended in run.state.waits:
            is_known = (run.id, step.node, step.run_index) in self._simulation.world.asked
            if suspended.awaits == "callback" and not (is_known or step.id):
                yield step.node

    async def _end_wait(self, row, node, runtime):
        if self._simulation.is_unfinished(row.identity.id) and node in self._forgotten_waits(row):
            await runtime.repairs.resume(row.identity.id, now=True, node=node)

    def _pick(self, among, deed):
        if rows := self._simulation.store.runs(among):
            self._ask(deed, self._random.choice(rows))

    def _ask(self, deed, row, *arguments):
        async def work(runtime):
            with suppress(Refusal):  # the run may have gone on, ended or been pruned meanwhile
                await deed(row, *arguments, runtime)

        self._simulation.request(0, f"{deed.__name__.strip('_')} of {row.identity.id}", work)
