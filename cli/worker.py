"""`worker`."""

import asyncio
from contextlib import suppress

import click

from ..audit.phrases import clock_time, iso
from ..audit.run import Run
from ..audit.words import describe
from ..engine import events as e
from ..scheduler.runtime import Runtime
from ..scheduler.settings import Settings
from ..scheduler.worker import Worker
from .settings import Stopped, in_runtime, with_settings
from .terminal import note, print_json

_NOTABLE = (e.RunStarted, e.RunSuspended, e.RunResumed, e.RunRecovered, e.RunFinished)


@click.command()
@with_settings
def worker(settings: Settings, as_json: bool) -> None:
    """Wake runs that are due and recover crashed ones, until stopped."""

    def listen(run: Run, entries: list[e.Entry]) -> None:
        for entry in entries:
            if not isinstance(entry.event, _NOTABLE):
                continue
            text = describe(run, entry)
            if as_json:
                kind = type(entry.event).__name__
                line = {"at": iso(entry.at), "run": run.id, "type": kind, "text": text}
                print_json(line, one_line=True)
            else:
                note(f"{clock_time(entry.at)}  {run.id}  {text}")

    async def work(runtime: Runtime) -> None:
        runtime.services.listeners.append(listen)
        async with Worker(runtime):
            note(f"Working on {settings.db}. Press Ctrl-C to stop.")
            await asyncio.Event().wait()

    with suppress(Stopped):
        in_runtime(settings, "create", work)
