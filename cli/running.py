"""`run`, `resume` and `cancel`."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import closing

import click

from ..audit.run import Run, find_run
from ..engine.errors import Refusal
from ..engine.events import Entry
from ..scheduler.plans import Plan, lacks, make_plan
from ..scheduler.runtime import Runtime
from ..scheduler.settings import Settings
from ..store import Access, open_store
from .inputs import given_items, one_workflow
from .options import about, command_line, common, run_argument, store_if_any
from .report import report, show_progress, standing
from .settings import Stopped, in_runtime, with_settings
from .terminal import note, print_json


@click.command()
@click.argument("file")
@click.option("--input", "given", metavar="JSON|@FILE", help="The trigger's item, or a list.")
@click.option("--start", metavar="NODE", help="Start at this node.")
@click.option("--until", metavar="NODE", help="Run only this node and those that lead to it.")
@click.option("--pinned", is_flag=True, help="Use the file's pinned test data.")
@click.option("--key", help="The same key gives the same run of this workflow.")
@click.option("--workflow", "name", metavar="ID", help="Which one, if FILE holds several.")
@with_settings
def run(
    file: str,
    given: str | None,
    start: str | None,
    until: str | None,
    pinned: bool,
    key: str | None,
    name: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Run a workflow to its end, or to a long Wait.

    FILE is a workflow as n8n exports it. The run starts at the Manual Trigger, or else at the only
    trigger. Waits under 65 seconds stay in the foreground.
    """
    items = given_items("--input", given)
    if key == "":
        raise Refusal("--key is empty")
    with about(file):
        plan = make_plan(one_workflow(file, name), start, until, pinned)
    check_needs(plan, settings, file)

    async def begin(runtime: Runtime) -> str:
        run_id, is_new = await runtime.start(plan, items, key)
        if not is_new:
            note(f"The key already belongs to run {run_id}, so no new run is started.")
        return run_id

    follow(settings, "create", begin, as_json)


@click.command()
@run_argument
@click.option("--now", is_flag=True, help="End the run's Wait early.")
@with_settings
def resume(run_name: str, now: bool, settings: Settings, as_json: bool) -> None:
    """Go on with a run that crashed, was stopped or is due."""

    async def begin(runtime: Runtime) -> str:
        run_id = find_run(runtime.store, run_name).identity.id
        if not await runtime.resume(run_id, now=now):
            owner = find_run(runtime.store, run_id).owner
            note(f"{owner} is running it. Waiting for that." if owner else "Nothing to resume.")
        return run_id

    follow(settings, "write", begin, as_json)


@click.command()
@run_argument
@common
def cancel(run_name: str, db: str, as_json: bool) -> None:
    """Stop a run for good, in whichever process it is."""

    async def work(runtime: Runtime) -> Run:
        identity = find_run(runtime.store, run_name).identity
        await runtime.cancel(identity.id)
        canceled = Run(runtime.store, identity).replay()
        if canceled.state.status != "canceled":
            raise Refusal(f"run {identity.id} has already ended as {canceled.state.status}")
        if as_json:
            print_json({"id": identity.id, "status": "canceled"})
        else:
            note(*standing(canceled, db)[0])
        return canceled

    in_runtime(Settings(db), "write", work)


def check_needs(plan: Plan, settings: Settings, subject: str) -> None:
    with store_if_any(settings.db) as store:
        lacking = list(lacks(plan.program, plan.nodes, store, settings.permissions))
    if fatal := [str(lack) for lack in lacking if lack.is_fatal]:
        raise Refusal(f"{subject}: {'; '.join(fatal)}")
    for lack in lacking:
        note(f"Note: {lack}", "yellow")


def follow(
    settings: Settings, access: Access, begin: Callable[[Runtime], Awaitable[str]], as_json: bool
) -> None:
    """Shows the run that `begin` names while it goes on, and then how it stands."""
    followed: list[str] = []

    def listen(live: Run, entries: list[Entry]) -> None:
        if live.id in followed or not followed:
            show_progress(live, entries)

    async def work(runtime: Runtime) -> str:
        runtime.services.listeners.append(listen)
        followed.append(await begin(runtime))
        await runtime.settled(followed[0])
        return followed[0]

    try:
        run_id = in_runtime(settings, access, work)
    except Stopped as stopped:
        for run_id in followed:
            note(f"Stopped. To go on: {command_line(settings.db, 'resume', run_id)}", "yellow")
        sys.exit(stopped.exit_code)
    with closing(open_store(settings.db, "read")) as store:
        report(Run(store, find_run(store, run_id).identity).replay(), settings.db, as_json)
