"""`worker`, and what it shares with `serve`."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import wraps
from typing import Any

import click
from msgspec import structs

from ...scheduler import DEFAULT_MAX_RUNS, Retention, Runtime, Settings
from ..apps import listed_workflows
from ..options import Action
from ..search_options import COUNT, Age
from ..settings import Stopped, in_runtime, setting, with_settings
from .logs import logger, run_reporter, start_log

Duty = Callable[[Runtime], AbstractAsyncContextManager[object]]
"""Something that a process does for as long as it is up."""


def with_service_settings(command: Action) -> Action:
    """As `with_settings`, for a command that stays up. It also adds `retention` and `verbose`."""

    @setting(
        "--max-runs",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_RUNS,
        help="Drive at most so many runs at once. Those that wait for long do not count.",
    )
    @setting("--verbose", is_flag=True, help="Log every run, not only troubled ones.")
    @setting("--prune-older-than", type=Age(), help="Prune runs that ended so long ago: 12h, 30d.")
    @setting("--prune-keep", type=COUNT, metavar="N", help="Prune all but N finished runs.")
    @with_settings
    @wraps(command)
    def gather(
        settings: Settings,
        max_runs: int,
        prune_older_than: int | None,
        prune_keep: int | None,
        **others: Any,
    ) -> None:
        settings = structs.replace(settings, max_runs=max_runs)
        command(settings=settings, retention=Retention(prune_older_than, prune_keep), **others)

    return gather


def until_stopped(
    settings: Settings,
    retention: Retention,
    as_json: bool,
    verbose: bool,
    *duties: Duty,
    **facts: str,
) -> None:
    """Says that it is ready, with those facts, once every duty has begun."""

    async def work(runtime: Runtime) -> None:
        start_log(as_json)
        runtime.listeners.append(run_reporter(verbose))
        async with AsyncExitStack() as stack:
            for duty in duties:
                await stack.enter_async_context(duty(runtime))
            await stack.enter_async_context(runtime.upkeep.pruning(retention))
            await stack.enter_async_context(runtime.working())
            doing = f"Listening on {facts['url']}" if "url" in facts else "Working"
            logger.info("%s. Press Ctrl-C to stop.", doing, extra={"facts": facts})
            if "console" in facts and not as_json:
                logger.info("The console is at %s", facts["console"])
            await asyncio.Event().wait()

    with suppress(Stopped):
        in_runtime(settings, "create", work)
    logger.info("Stopped. Unfinished runs go on at the next start.")


@asynccontextmanager
async def _app_schedules(runtime: Runtime) -> AsyncGenerator[None]:
    await runtime.workflows.keep_schedules(listed_workflows())
    yield


@click.command()
@with_service_settings
def worker(settings: Settings, retention: Retention, as_json: bool, verbose: bool) -> None:
    """Take up new, due and crashed runs, fire schedules, and keep triggers connected."""
    until_stopped(settings, retention, as_json, verbose, _app_schedules)
