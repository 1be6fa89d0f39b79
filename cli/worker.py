"""`worker`, and what it shares with `serve`."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

import click
from msgspec import structs

from ..scheduler import DEFAULT_MAX_RUNS, Runtime, Settings
from .logs import logger, run_reporter, start_log
from .options import Command
from .settings import Stopped, in_runtime, setting, with_settings
from .upkeep import with_pruning

Duty = Callable[[Runtime], AbstractAsyncContextManager[object]]


def service_options(command: Command) -> Command:
    """Adds `max_runs` and `verbose`."""
    command = setting("--verbose", is_flag=True, help="Log every run, not only troubled ones.")(
        command
    )
    return setting(
        "--max-runs",
        type=click.IntRange(1),
        metavar="N",
        default=DEFAULT_MAX_RUNS,
        help="Drive at most so many runs at once. Those that wait for long do not count.",
    )(command)


def until_stopped(
    settings: Settings, duties: list[Duty], as_json: bool, verbose: bool, **facts: str
) -> None:
    """Says that it is ready, with those facts, once every duty has begun."""

    async def work(runtime: Runtime) -> None:
        start_log(as_json)
        runtime.listeners.append(run_reporter(verbose))
        async with AsyncExitStack() as stack:
            for duty in duties:
                await stack.enter_async_context(duty(runtime))
            doing = f"Listening on {facts['url']}" if "url" in facts else "Working"
            logger.info("%s. Press Ctrl-C to stop.", doing, extra={"facts": facts})
            await asyncio.Event().wait()

    with suppress(Stopped):
        in_runtime(settings, "create", work)
    logger.info("Stopped. Unfinished runs go on at the next start.")


@click.command()
@service_options
@with_pruning
@with_settings
def worker(settings: Settings, pruning: Duty, as_json: bool, max_runs: int, verbose: bool) -> None:
    """Take up new, due and crashed runs, fire schedules, and keep triggers connected."""
    until_stopped(
        structs.replace(settings, max_runs=max_runs), [Runtime.working, pruning], as_json, verbose
    )
