"""`worker`, and what it shares with `serve`."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import click
from msgspec import Struct, structs

from ...scheduler import DEFAULT_MAX_RUNS, Retention, Runtime, Settings
from ..apps import listed_workflows
from ..options import option_group
from ..search_options import COUNT, age
from ..settings import Stopped, in_runtime, setting, with_settings
from .logs import logger, run_reporter, start_log

Duty = Callable[[Runtime], AbstractAsyncContextManager[object]]
"""Something that a process does for as long as it is up."""


class Service(Struct, frozen=True):
    """The options of a command that stays up."""

    max_runs: int
    verbose: bool
    prune_older_than: int | None
    prune_keep: int | None


with_service = option_group(
    "service",
    Service,
    setting(
        "--max-runs",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_RUNS,
        help="Drive at most so many runs at once. Those that wait for long do not count.",
    ),
    setting("--verbose", is_flag=True, help="Log every run, not only troubled ones."),
    setting("--prune-older-than", type=age, help="Prune runs that ended so long ago: 12h, 30d."),
    setting("--prune-keep", type=COUNT, metavar="N", help="Prune all but N finished runs."),
)


def until_stopped(
    settings: Settings, service: Service, as_json: bool, duty: Duty, **facts: str
) -> None:
    """Says that it is ready, with those facts, once the duty has begun."""
    retention = Retention(service.prune_older_than, service.prune_keep)

    async def work(runtime: Runtime) -> None:
        start_log(as_json)
        runtime.listeners.append(run_reporter(service.verbose))
        async with duty(runtime), runtime.upkeep.pruning(retention), runtime.working():
            doing = f"Listening on {facts['url']}" if "url" in facts else "Working"
            logger.info("%s. Press Ctrl-C to stop.", doing, extra={"facts": facts})
            if "console" in facts and not as_json:
                logger.info("The console is at %s", facts["console"])
            await asyncio.Event().wait()

    with suppress(Stopped):
        in_runtime(structs.replace(settings, max_runs=service.max_runs), "create", work)
    logger.info("Stopped. Unfinished runs go on at the next start.")


@asynccontextmanager
async def _app_schedules(runtime: Runtime) -> AsyncGenerator[None]:
    await runtime.workflows.keep_schedules(listed_workflows())
    yield


@click.command()
@with_service
@with_settings
def worker(settings: Settings, service: Service, as_json: bool) -> None:
    """Take up new, due and crashed runs, fire schedules, and keep triggers connected."""
    until_stopped(settings, service, as_json, _app_schedules)
