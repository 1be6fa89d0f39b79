"""`run` and `resume`."""

from collections.abc import Awaitable, Callable

import click
from msgspec import structs

from ...engine.errors import Refusal, errors_about
from ...engine.events import Entry
from ...nodes.footprints import with_max_parallel
from ...nodes.sdk.items import Item
from ...runs.run import StoredRun, find_run
from ...scheduler import Plan, Runtime, Settings, make_plan
from ...store import Access
from ..apps import app_workflows
from ..history.opening import opened_run
from ..inputs import given_items, workflow_to_run
from ..options import (
    choose_option,
    command_line,
    formerly,
    max_parallel_option,
    operator,
    run_argument,
    store_if_any,
)
from ..progress import Progress
from ..report import report
from ..settings import Stopped, in_runtime, with_settings
from ..terminal import note

_PARTS_OF_A_REQUEST = frozenset(("body", "query", "params", "headers"))


@click.command(context_settings=formerly(until="stop-after", workflow="choose"))
@click.argument("file")
@click.option("--input", "given", metavar="JSON|@FILE", help="The trigger's item, or a list.")
@click.option("--start", metavar="NODE", help="Start at this node.")
@click.option(
    "--stop-after", "until", metavar="NODE", help="Run only this node and those that lead to it."
)
@click.option("--pinned", is_flag=True, help="Use the file's pinned test data.")
@click.option("--key", help="The same key gives the same run of this workflow.")
@click.option("--reuse", metavar="RUN", help="Run only what has changed since that run.")
@choose_option
@click.option(
    "--live", is_flag=True, help="Change the deployed workflow's static data and seen keys."
)
@max_parallel_option
@with_settings
def run(
    file: str,
    given: str | None,
    start: str | None,
    until: str | None,
    pinned: bool,
    key: str | None,
    reuse: str | None,
    name: str | None,
    live: bool,
    max_parallel: int | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Run a workflow to its end, or to a long Wait.

    FILE is a workflow as n8n exports it. The run starts at the Manual Trigger, or else at the only
    trigger. Waits under 65 seconds stay in the foreground.

    If the workflow is deployed, the run is a trial: it works on a private copy of the static data
    and seen keys, unless --live is given. Its calls are real.
    """
    if (built := app_workflows().get(file)) and start is None:
        if given:
            items = given_items("--input", given, built.input_items)
        else:
            with errors_about("--input is missing"):
                items = built.input_items() if built.has_default else built.input_items({})
    else:
        items = given_items("--input", given)
    if key == "":
        raise Refusal("--key is empty")
    if key is not None and reuse is not None:
        raise Refusal("--key and --reuse cannot be used together")
    earlier = None
    if reuse is not None:
        with opened_run(settings.db, reuse) as origin:
            earlier, start = origin.identity, start or origin.replay(0).state.start.node
    with errors_about(file):
        chosen = workflow_to_run(file, name)
        if max_parallel is not None:
            workflow = with_max_parallel(chosen.workflow, max_parallel)
            chosen = structs.replace(chosen, workflow=workflow)
        plan = make_plan(chosen, start, until, pinned)
    with store_if_any(settings.db) as store, errors_about(file):
        for lack in plan.check(store, settings.permissions):
            note(f"Note: {lack}", "yellow")
        if not (live or built):  # an app's workflow is named, and so is no draft
            plan = plan.as_trial_if_deployed(store)
    if given and _is_a_bare_body(plan, items or []):
        note(
            f"Note: {plan.start} is a webhook, so what a caller sends is in its item's field body. "
            """To give it that, write --input '{"body": ...}'.""",
            "yellow",
        )
    if plan.is_trial:
        note(
            f"Note: {plan.program.workflow.id} is deployed, so this run works on a private copy "
            "of its static data and seen keys. Add --live to change the real ones.",
            "yellow",
        )

    async def begin(runtime: Runtime) -> str:
        if earlier is not None:
            return await runtime.start_reusing(plan, items, earlier)
        run_id, is_new = await runtime.start(plan, items, key)
        if not is_new:
            note(f"The key already belongs to run {run_id}, so no new run is started.")
        return run_id

    run_in_foreground(settings, "create", begin, as_json)


def _is_a_bare_body(plan: Plan, items: list[Item]) -> bool:
    """The workflow would find nothing where it looks, and might well succeed with nulls."""
    if plan.program.workflow.nodes[plan.start].type != "n8n-nodes-base.webhook":
        return False
    return any(item.json and _PARTS_OF_A_REQUEST.isdisjoint(item.json) for item in items)


@click.command()
@run_argument
@click.option("--now", is_flag=True, help="End the run's waits early.")
@click.option(
    "--data",
    metavar="JSON|@FILE",
    help="End the wait with this as a callback's body or a signal's data.",
)
@click.option("--node", metavar="NODE", help="Which Wait to end, if several are open.")
@with_settings
def resume(
    run_name: str, now: bool, data: str | None, node: str | None, settings: Settings, as_json: bool
) -> None:
    """Go on with a run that crashed, was stopped or is due."""
    items = given_items("--data", data, lambda value: [Item(value)])

    async def begin(runtime: Runtime) -> str:
        run_id = find_run(runtime.store, run_name).identity.id
        if not await runtime.repairs.resume(run_id, operator(), now=now, items=items, node=node):
            owner = find_run(runtime.store, run_id).owner
            note(f"{owner} is running it. Waiting for that." if owner else "Nothing to resume.")
        return run_id

    run_in_foreground(settings, "write", begin, as_json)


def run_in_foreground(
    settings: Settings, access: Access, begin: Callable[[Runtime], Awaitable[str]], as_json: bool
) -> None:
    """Shows the run that `begin` names while it goes on, and then how it stands."""
    followed: list[str] = []
    progress = Progress()

    def listen(live: StoredRun, entries: list[Entry]) -> None:
        if live.id in followed or not followed:
            progress.show(live, entries)

    async def work(runtime: Runtime) -> str:
        runtime.listeners.append(listen)
        followed.append(await begin(runtime))
        await runtime.settled(followed[0])
        await runtime.idle()
        progress.end()
        return followed[0]

    try:
        run_id = in_runtime(structs.replace(settings, role="alone"), access, work)
    except Stopped:
        for run_id in followed:
            note(f"Stopped. To go on: {command_line(settings.db, 'resume', run_id)}", "yellow")
        raise
    with opened_run(settings.db, run_id) as run:
        report(run.replay() if as_json else run.glance(), settings.db, as_json)
