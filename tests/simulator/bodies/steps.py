"""The functions that the workflows call. Each asks the pretend service to do a job."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from stepfold import current_step, step

AT_ONCE = 2
STARTS, PERIOD_S = 2, 3
PAUSE = timedelta(milliseconds=300)


class Declined(Exception):
    pass


@dataclass
class Job:
    label: str
    """Says where in which run it is asked for. A retry or a fork has the same labels."""
    fed: str = ""
    """Comes from all that the body has seen before: answers, times and draws."""
    refusals: int = 0
    copies: int = 1
    """So many calls have these very arguments."""


@dataclass
class Receipt:
    job: Job
    key: str


@dataclass
class Signal:
    number: int
    request: str | None
    """The label of the wait that it is addressed to."""


async def _ask_service(function, job):
    process = asyncio.get_running_loop().process
    return await process.simulation.world.do(process, function, job, current_step())


def group_of(job):
    return job.label[-1] in "02468"


@step
async def once(job: Job) -> Receipt:
    return await _ask_service("once", job)


@step(tries=3, pause=PAUSE, backoff=4, timeout=timedelta(seconds=1))
async def retried(job: Job) -> Receipt:
    return await _ask_service("retried", job)


@step(tries=2, pause=PAUSE, concurrency=AT_ONCE)
async def limited(job: Job) -> Receipt:
    return await _ask_service("limited", job)


@step(concurrency=1, limit_key=group_of, never_retry=Declined, tries=2, pause=PAUSE)
async def grouped(job: Job) -> Receipt:
    return await _ask_service("grouped", job)


@step(rate=(STARTS, timedelta(seconds=PERIOD_S)))
async def paced(job: Job) -> Receipt:
    return await _ask_service("paced", job)


@step(tries=1000, pause=PAUSE)
async def undo(job: Job) -> Receipt:
    return await _ask_service("undo", job)


FUNCTIONS = (once, retried, limited, grouped, paced)
