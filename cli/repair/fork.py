"""`fork` and `retry`."""

from functools import partial

import click

from ...nodes.program import Program
from ...runs.run import find_run
from ...scheduler import Runtime, Settings
from ...store.rows import RunRow
from ..inputs import given_pins
from ..options import operator, run_argument
from ..running.run import run_in_foreground
from ..search_options import pairs_option
from ..settings import with_settings
from ..terminal import note
from .selection import Selection, describe_match, with_selection
from .version import Version, with_version


@click.command()
@run_argument
@click.option("--step", type=int, required=True, metavar="N", help="The last step to keep.")
@pairs_option(
    "--pin",
    "pins",
    metavar="NODE=FILE",
    help="From here on, the node gives the items in this JSON file, or a requested step its value.",
)
@with_settings
@with_version
def fork(
    run_name: str,
    step: int,
    version: Version | None,
    pins: tuple[tuple[str, str], ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Start a new run from the state of a run at a step.

    Nothing up to that step is done again, and the original stays as it is. What comes after it is
    really done, calls included. The fork changes only its own copy of static data and seen keys.
    """

    async def begin(runtime: Runtime) -> str:
        row = find_run(runtime.store, run_name)
        origin, program = row.identity.id, version and version.for_run(runtime, row)
        pinned = given_pins(pins, partial(runtime.repairs.pin_for, origin, program))
        return await runtime.repairs.fork(origin, step, operator(), program, pinned)

    run_in_foreground(settings, "write", begin, as_json)


@click.command()
@with_selection
@with_settings
@with_version
def retry(selection: Selection, version: Version | None, settings: Settings, as_json: bool) -> None:
    """Start a new run from the step at which a run failed.

    All before that step is kept, and so are that step's successful calls. With --all, it retries
    the failed runs that match. It leaves out those that have been retried already, forks,
    imported runs, sub-workflows (which go on with their callers), and the runs for which
    --workflow or --deployed has no version.
    """
    told: set[str] = set()

    async def program_for(runtime: Runtime, run_id: str) -> Program | None:
        row = runtime.row(run_id)
        if version:
            return version.for_run(runtime, row)
        if (workflow := row.identity.workflow) not in told and row.summary.status != "success":
            newer = await runtime.repairs.newer_version(run_id)
            if newer and workflow not in told:
                told.add(workflow)
                note(
                    f"Note: version {newer} of {workflow} has been deployed since, and a retry "
                    "keeps its run's own version. Add --deployed to take the deployed one.",
                    "yellow",
                )
        return None

    async def begin(runtime: Runtime, run_id: str) -> str:
        program = await program_for(runtime, run_id)
        return await runtime.repairs.retry(run_id, operator(), program)

    async def retry_one(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        new = await begin(runtime, run_id)
        await runtime.settled(new)
        status = runtime.row(new).summary.status
        return f"retried as {new}: {status}", status not in ("error", "canceled")

    async def dry_action(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        runtime.repairs.check_retry(run_id, await program_for(runtime, run_id))
        return await describe_match(runtime, run_id)

    def exclusion(runtime: Runtime, row: RunRow) -> str | None:
        return version and version.exclusion(runtime, row)

    if selection.run_name is not None and not selection.is_dry:
        name = selection.run_name
        run_in_foreground(
            settings, "write", lambda rt: begin(rt, find_run(rt.store, name).identity.id), as_json
        )
    else:
        selection.apply(settings, "retry", retry_one, as_json, exclusion, dry_action)
