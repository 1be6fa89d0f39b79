"""A history in which the runs are of Python workflows, and processes differ in their code."""

from stepfold.audit.open_requests import open_requests
from stepfold.engine import events as e
from stepfold.engine.events import UNFINISHED
from stepfold.engine.reasons import CodeChanged
from stepfold.library.session import Session
from stepfold.library.workflow import definition_of
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.runs.run import StoredRun
from stepfold.store.rows import RunFilter

from ..simulation import FAULTS_END_S, Simulation
from .checks import ExaminedBody
from .entries import OLD, PATCHED
from .world import BodyWorld

LOOK_EVERY_S = 1


class BodySimulation(Simulation):
    World, Examined = BodyWorld, ExaminedBody

    def __init__(self, seed, db, workload):
        super().__init__(seed, db, workload)
        self.permissions = Permissions(
            functions=workload.app.functions, workflows=workload.app.documents
        )
        self._versions = [OLD]
        self._sessions, self._seen_at = {}, {}

    def session(self, runtime):
        if runtime not in self._sessions:
            self._sessions[runtime] = Session(runtime, self.workload.app, [])
        return self._sessions[runtime]

    def start_process(self, trying=None):
        process = super().start_process(trying)
        process.version = self.random.choice(self._versions)
        return process

    def acknowledge(self, process, run_id, entries):
        super().acknowledge(process, run_id, entries)
        if (process.name, run_id) in self.world.misfits:
            return
        for event in (each.event for each in reversed(entries)):
            if isinstance(event, e.RunForked):  # those before it are copies
                return
            if isinstance(event, e.RunHeld) and isinstance(event.reason, CodeChanged):
                process.complain(f"{run_id} is held although the code fits: {event.reason}")

    def _set_up(self):
        self._versions = self.workload.versions

    def _plan_changes(self):
        if len(self._versions) > 1:
            for _ in range(3):
                self.after(self._moment() / 2, self._stop)
            self.after(FAULTS_END_S, self._roll_out)

    def _plan_the_rest(self):
        self._look_for_requests()

    def _roll_out(self):
        """The patched code fits every run."""
        self._versions = [PATCHED]
        for process in self.processes:
            if process.version != PATCHED:
                process.stop()

    async def _start_run(self, runtime, key):
        main = definition_of(self.workload.main)
        run_id, _ = await runtime.start(main.plan, main.input_items(f"run {key}"), key, mode="api")
        self.world.signal_blindly(run_id)
        return run_id

    def _look_for_requests(self):
        rows = self.store.runs(RunFilter(UNFINISHED))
        for row in rows:
            run_id, seq = row.identity.id, row.summary.seq
            if self._seen_at.get(run_id) != seq:
                self._seen_at[run_id] = seq
                for request in open_requests(StoredRun(self.store, row.identity).glance()):
                    if request.kind == "signal":
                        self.world.answer(run_id, request)
        if rows or self.time.seconds < FAULTS_END_S or self._requests:
            self.after(LOOK_EVERY_S, self._look_for_requests)

    def _jump(self):
        super()._jump()
        self.world.jumped_at = self.time.seconds
