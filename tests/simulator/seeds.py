"""Runs one seed, with every source of time and chance in the simulation's hands."""

import logging
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from random import Random
from unittest.mock import patch

from stepfold.nodes import catalog

from .checks import check
from .simulation import Simulation
from .workload import TYPES, Workload

MEMORY = Path("/dev/shm")

# Shorter leases and longer pauses keep a seed short. Snapshots come often enough to be used.
SETTINGS = {
    "stepfold.scheduler.drive.ownership.LEASE_TTL_MS": 5000,
    "stepfold.scheduler.drive.ownership.WATCH_INTERVAL_S": 1,
    "stepfold.scheduler.worker.SWEEP_INTERVAL_S": 1.5,
    "stepfold.scheduler.triggers.supervisor.LOOK_EVERY_S": 1.5,
    "stepfold.scheduler.upkeep.erasing.unsaved.LOOK_EVERY_S": 60,
    "stepfold.scheduler.drive.driver.LINGER_MS": 3000,
    "stepfold.engine.decide.LINGER_MS": 3000,
    "stepfold.runs.snapshots.MIN_EVENTS_BETWEEN": 25,
}


class SeedFailed(AssertionError):
    pass


def simulate(seed, tell=lambda line: None):
    """Raises `SeedFailed`. `tell` is given each line of what happened."""
    workload = Workload(Random(seed))
    with tempfile.TemporaryDirectory(dir=MEMORY if MEMORY.is_dir() else None) as folder:
        try:
            with _simulation(seed, f"{folder}/calm.db", workload, tell) as reference:
                reference.without_faults()
                reference.examine_finished()
                assert not reference.surprises, reference.surprises
            with _simulation(seed, f"{folder}/stormy.db", workload, tell) as simulation:
                simulation.with_faults()
                simulation.examine_finished()
                check(simulation, reference)
        except Exception as error:
            raise SeedFailed(f"seed {seed} fails: {error!r}") from error
    return simulation


@contextmanager
def _simulation(seed, db, workload, tell):
    simulation = Simulation(seed, db, workload)
    with ExitStack() as stack:
        for name, value in (SETTINGS | _stand_ins(simulation)).items():
            stack.enter_context(patch(name, value))
        stack.enter_context(patch.dict(catalog.CLASSES, TYPES))
        for log in map(logging.getLogger, ("stepfold", "apscheduler")):
            stack.enter_context(patch.multiple(log, handlers=[_Log(simulation)], propagate=False))
        stack.callback(lambda: [tell(line) for line in simulation.story])
        yield stack.enter_context(closing(simulation))


def _stand_ins(simulation):
    return {"os.getpid": lambda: 1}


class _Log(logging.Handler):
    def __init__(self, simulation):
        super().__init__()
        self._simulation = simulation

    def emit(self, record):
        process = self._simulation.running
        if not process.is_dead:
            self._simulation.note(f"{process.name} logs: {record.getMessage()}")
        if record.exc_info:
            process.complain(self.format(record))
