"""`cancel`, `release`, `move`, `pause` and `unpause`. None of them runs a node."""

from contextlib import suppress

import click
from msgspec import structs

from ...audit.phrases import clock_time
from ...engine.errors import Refusal
from ...nodes.sdk.items import Item
from ...nodes.sdk.moments import iso
from ...scheduler import Arrived, Runtime, Settings
from ...store.rows import RunRow
from ..inputs import given_items
from ..options import command_line, common, operator
from ..settings import operate, read_from, with_settings
from ..terminal import print_list, print_outcome
from .selection import Selection, with_selection
from .version import Version, with_version


@click.command()
@with_selection
@click.option("--force", is_flag=True, help="End a Python workflow without letting it clean up.")
@common
def cancel(selection: Selection, force: bool, db: str, as_json: bool) -> None:
    """Stop a run and its sub-workflows for good, in whichever process they are.

    An `async def` workflow gets CancelledError, and ends once a process that has its code has let
    it clean up.
    """

    async def action(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        if await runtime.repairs.cancel(run_id, operator(), force=force):
            return "canceled", True
        return "told to cancel, and ends once its code has cleaned up (or with --force)", True

    selection.apply(Settings(db, role="receiver"), "cancel", action, as_json)


@click.command()
@with_selection
@click.option("--arrived", is_flag=True, help="The calls in doubt did arrive: do not send them.")
@click.option(
    "--item",
    "items",
    type=click.IntRange(min=0),
    multiple=True,
    metavar="N",
    help="With --arrived: only the call of this item did, counting from 0. Repeatable.",
)
@click.option("--reply", metavar="JSON|@FILE", help="With --arrived: what the other side answered.")
@common
def release(
    selection: Selection,
    arrived: bool,
    items: tuple[int, ...],
    reply: str | None,
    db: str,
    as_json: bool,
) -> None:
    """Let a held run go on, under a worker or `resume`.

    A run is held after a restore or an import, for a call in doubt, for a request that has changed,
    and for want of code. Once it is released, a call in doubt is sent again, unless you say that
    it has arrived. --all leaves out imported runs.
    """
    if not arrived and (items or reply is not None):
        raise click.UsageError("--item and --reply go with --arrived.")
    [answered] = given_items("--reply", reply, lambda value: [Item(value)]) or [Item(None)]
    word = Arrived(items, answered.json) if arrived else None

    async def action(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        await runtime.repairs.release(run_id, operator(), word)
        return f"released. A worker takes it up, or: {command_line(db, 'resume', run_id)}", True

    selection.apply(Settings(db, role="receiver"), "release", action, as_json)


@click.command()
@with_selection
@with_settings
@with_version
def move(selection: Selection, version: Version | None, settings: Settings, as_json: bool) -> None:
    """Move waiting runs to another version of their workflow.

    They keep their ids, timers and resume URLs. A run whose pending nodes do not fit the new
    version stays as it is. Each run takes its own workflow from an export of many.
    """
    if version is None:
        raise click.UsageError("Give --workflow FILE or --deployed.")

    async def action(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        program = version.for_run(runtime, runtime.row(run_id))
        await runtime.repairs.move(run_id, program, operator())
        return "moved", True

    async def dry_action(runtime: Runtime, run_id: str) -> tuple[str, bool]:
        runtime.repairs.check_move(run_id, version.for_run(runtime, runtime.row(run_id)))
        return "fits", True

    def exclusion(runtime: Runtime, row: RunRow) -> str | None:
        if lack := version.exclusion(runtime, row):
            return lack
        with suppress(Refusal):  # the action reports it
            if runtime.repairs.has_version(row.identity.id, version.for_run(runtime, row)):
                return "on that version already"
        return None

    receiver = structs.replace(settings, role="receiver")
    selection.apply(receiver, "move", action, as_json, exclusion, dry_action)


@click.command()
@click.argument("workflow", required=False)
@common
def pause(workflow: str | None, db: str, as_json: bool) -> None:
    """Hold a workflow's runs, each before its next node.

    Its triggers still accept new runs, and these are held too, so nothing is lost. Without
    WORKFLOW, it lists who has paused and unpaused what.
    """
    if workflow is not None:
        _set_paused(workflow, db, as_json, is_paused=True)
        return
    log = read_from(Settings(db), lambda runtime: runtime.workflows.pause_log(), [])
    found = [
        {"workflow": e.workflow, "paused": e.is_paused, "by": e.by, "at": iso(e.at)} for e in log
    ]
    rows = [(clock_time(e.at), e.workflow, _state(e.is_paused), e.by) for e in log]
    print_list(as_json, found, ("WHEN", "WORKFLOW", "STATE", "BY"), rows)


@click.command()
@click.argument("workflow")
@common
def unpause(workflow: str, db: str, as_json: bool) -> None:
    """Let a paused workflow's runs go on, under a worker."""
    _set_paused(workflow, db, as_json, is_paused=False)


def _set_paused(workflow: str, db: str, as_json: bool, *, is_paused: bool) -> None:
    workflow_id = operate(
        Settings(db, role="receiver"),
        lambda r: r.workflows.set_paused(workflow, operator(), is_paused=is_paused),
    )
    way_on = "" if is_paused else " A worker takes up its held runs."
    words = f"Workflow {workflow_id} is {_state(is_paused)}.{way_on}"
    print_outcome(as_json, {"workflow": workflow_id, "paused": is_paused}, words)


def _state(is_paused: bool) -> str:
    return "paused" if is_paused else "unpaused"
