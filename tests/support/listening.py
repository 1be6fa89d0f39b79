"""A worker in this process, on the real clock, for triggers that keep a connection open."""

import asyncio
from contextlib import asynccontextmanager

from stepfold.scheduler.clock import SystemClock
from stepfold.scheduler.worker import Worker

from .command import PATIENCE_S
from .deployed import runs_of
from .running import running
from .workflows import chain, node


def listener(trigger, *nodes, **keys):
    """An active workflow."""
    return chain(*nodes or [node("End")], start=trigger, id="ears", active=True, **keys)


@asynccontextmanager
async def working(db, **settings):
    async with running(db, SystemClock(), **settings) as runtime, Worker(runtime.ownership):
        yield runtime


async def until(condition):
    """The condition's first true value."""
    async with asyncio.timeout(PATIENCE_S):
        while not (value := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return value


def connection(runtime):
    ((only,),) = (each.connections for each in runtime.workflows.deployed())
    return only


async def listening(runtime):
    return await until(lambda: connection(runtime).listener)


async def problem(runtime):
    return await until(lambda: connection(runtime).problem)


async def finished(runtime, count):
    """The runs in the order of their starts, once so many have ended."""

    def ended():
        runs = [each for each in runs_of(runtime) if each.state.finished]
        return len(runs) >= count and runs

    return await until(ended)


async def heard(runtime, count):
    """What the trigger gave to those runs."""
    return [each for run in await finished(runtime, count) for each in run.json(run.order[0])]
