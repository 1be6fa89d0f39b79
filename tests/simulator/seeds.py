"""Runs one seed: with faults, and then calmly and in n8n's order, to learn what must come out.

Python workflows have races, so no one result is right, and their seeds have no calm run.
"""

import logging
import os
import socket
import tempfile
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from random import Random

from .bodies import checks as body_checks
from .bodies.simulation import BodySimulation
from .bodies.workload import BodyWorkload
from .checks import check, compare
from .simulation import Simulation, odds_of
from .workload import Workload

MEMORY = Path("/dev/shm")
SHARE_WITH_BODIES = 0.25


class SeedFailed(AssertionError):
    pass


def simulate(seed, tell=None, flaw=nullcontext, with_bodies=None):
    """Raises `SeedFailed`. `tell` is given each line of what happened.

    `with_bodies` says whether its workflows are Python's. By default, the seed picks that too.
    """
    with_bodies = has_bodies(seed) if with_bodies is None else with_bodies
    try:
        with flaw(), _simulation(seed, tell, with_bodies) as stormy:
            stormy.with_faults()
            stormy.examine_finished()
            if with_bodies:
                body_checks.check(stormy)
                return
            check(stormy)
        with _simulation(seed, tell, with_bodies) as calm:
            calm.without_faults()
            calm.examine_finished()
            assert not calm.surprises, calm.surprises
        compare(stormy, calm.examined.values())
    except Exception as error:
        raise SeedFailed(f"seed {seed} fails: {error!r}") from error


def traits_of(seed, with_bodies):
    """The kinds of fault that it picks, and what its workflows hold. This runs nothing."""
    faults = {fault for fault, odds in odds_of(seed).items() if odds}
    return faults | _workload_of(seed, with_bodies).traits


def has_bodies(seed):
    return Random(f"bodies {seed}").random() < SHARE_WITH_BODIES


def _workload_of(seed, with_bodies):
    return (BodyWorkload if with_bodies else Workload)(Random(seed))


@contextmanager
def _simulation(seed, tell, with_bodies):
    with ExitStack() as stack:
        place = MEMORY if MEMORY.is_dir() else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=place))
        kind = BodySimulation if with_bodies else Simulation
        simulation = kind(seed, f"{folder}/stepfold.db", _workload_of(seed, with_bodies))
        handler = _Log(simulation)
        for log in map(logging.getLogger, ("stepfold", "apscheduler")):
            log.addHandler(handler)
            stack.callback(log.removeHandler, handler)
        if tell:
            stack.callback(_tell, simulation.story, tell)
        yield stack.enter_context(closing(simulation))


def _tell(story, tell):
    """Without the part of owners' names that says which real process this is."""
    here = f"{socket.gethostname()}-{os.getpid()}-"
    for seconds, words in story:
        tell(f"{seconds:9.3f}  {' '.join(map(str, words))}".replace(here, ""))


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
