"""`n8n sync`."""

import asyncio
import sys
from collections import Counter
from contextlib import nullcontext

import click

from ...audit.phrases import counted
from ...engine.errors import Refusal
from ...scheduler import N8nApi, N8nOutage, Runtime, Settings, SyncChoices, Synced, report_of
from ...store.interface import StoreError
from ..options import command_line, operator
from ..running.rehearse import rehearse_option
from ..settings import leaving_no_database, operate, with_settings
from ..terminal import EXIT_FAILED, note, print_json, say

SETTLE_S = 60
LONGEST_S = 86_400


@click.command()
@click.argument("url")
@click.argument("names", metavar="[WORKFLOW]...", nargs=-1)
@click.option(
    "--api-key",
    envvar="N8N_API_KEY",
    show_envvar=True,
    required=True,
    metavar="KEY",
    help="A key of n8n's API. Prefer the variable, since other users can read a command line.",
)
@click.option("--dry-run", is_flag=True, help="Only print what would change.")
@click.option("--watch", is_flag=True, help="Go on syncing, also through outages of n8n.")
@click.option(
    "--interval",
    type=click.FloatRange(0.01, LONGEST_S),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The pause between two syncs of --watch.",
)
@click.option(
    "--settle",
    type=click.IntRange(0, LONGEST_S),
    metavar="SECONDS",
    help="Take a draft only once nobody has edited it for so long.  "
    f"[default: {SETTLE_S} with --watch, or else 0]",
)
@rehearse_option
@with_settings
def sync(
    url: str,
    names: tuple[str, ...],
    api_key: str,
    dry_run: bool,
    watch: bool,
    interval: float,
    settle: int | None,
    rehearse: bool,
    settings: Settings,
    as_json: bool,
) -> None:
    """Deploy what is new or changed in a running n8n.

    URL is the address of n8n's editor. It takes all workflows, or those with these ids or names. A
    new workflow comes inactive, a changed one stays active or inactive, and one that has gone from
    n8n stays deployed. It exits 1 if a workflow could not be deployed.
    """
    api = N8nApi(url, api_key)
    settle_s = SETTLE_S * watch if settle is None else settle
    choices = SyncChoices(operator(), names, dry_run, settle_s * 1000, rehearse)
    printer = _Printer(settings.db, as_json, dry_run)

    async def work(runtime: Runtime) -> list[Synced]:
        syncing = runtime.sync_with(api, choices)
        if not watch:
            return await syncing.once()
        while True:
            try:
                printer.news(await syncing.once())
            except (Refusal, StoreError) as error:
                # A mistake in the command is not waited out, but a key that expires later is.
                if not (printer.has_synced or isinstance(error, N8nOutage | StoreError)):
                    raise
                printer.outage(str(error))
            await asyncio.sleep(interval)

    with leaving_no_database(settings) if dry_run else nullcontext(settings) as there:
        found = operate(there, work, "create")
    printer.whole(found)
    if any(each.problem for each in found):
        sys.exit(EXIT_FAILED)


class _Printer:
    def __init__(self, db: str, as_json: bool, dry_run: bool) -> None:
        self._db, self._as_json, self._dry_run = db, as_json, dry_run
        self._last: list[Synced] = []
        self._outage: str | None = None
        self.has_synced = False

    def whole(self, found: list[Synced], *, one_line: bool = False) -> None:
        self._show(found, one_line=one_line)
        counts = Counter(each.status for each in found)
        kinds = ", ".join(
            f"{counts[each]:,} {each}" for each in ("new", "changed", "unchanged", "gone")
        )
        deployed = counted(sum(each.deployed for each in found), "workflow")
        note(f"{kinds}. {'Would deploy' if self._dry_run else 'Deployed'} {deployed}.")

    def news(self, found: list[Synced]) -> None:
        """Prints only what the last sync did not find too."""
        if self._outage:
            note("Syncing again.")
        last = {each.id: each for each in self._last}
        fresh = [each for each in found if each != last.get(each.id) and _is_notable(each)]
        if not self.has_synced:
            self.whole(found, one_line=True)
        elif fresh:
            self._show(fresh, one_line=True)
        self._last, self._outage, self.has_synced = found, None, True

    def outage(self, cause: str) -> None:
        if cause != self._outage:
            note(f"Cannot sync, and will keep trying: {cause}", "yellow")
        self._outage = cause

    def _show(self, found: list[Synced], *, one_line: bool) -> None:
        if self._as_json:
            print_json({"workflows": found}, one_line=one_line)
            return
        for each in filter(_is_notable, found):
            self._one(each)

    def _one(self, workflow: Synced) -> None:
        name = "" if workflow.name == workflow.id else f" ({workflow.name})"
        mark, colour = ("✓", "green") if workflow.deployed else ("·", None)
        mark, colour = ("✗", "red") if workflow.problem else (mark, colour)
        say(f"{mark} {workflow.id}{name}: {workflow.status}", colour)
        for change in workflow.changes:
            say(f"    {change}")
        state = "active" if workflow.active else "inactive"
        if workflow.status == "gone":
            command = command_line(self._db, "undeploy", workflow.id)
            say(
                f"  {workflow.held}. It stays deployed and {state}. To remove it: {command}",
                "yellow",
            )
        elif why := workflow.problem or workflow.held:
            say(f"  not deployed: {why}", colour or "yellow")
        elif workflow.deployed:
            verb = "would be deployed" if self._dry_run else "deployed"
            deed = f"{verb} as version {workflow.version}"
            if workflow.status == "new":
                command = command_line(self._db, "activate", workflow.id)
                say(f"  {deed}, inactive. To turn its triggers on: {command}")
            else:
                say(f"  {deed}, and stays {state}")
        for line in report_of(workflow.runs) if workflow.runs else ():
            say(f"  {line}".rstrip())
        for warning in workflow.warnings:
            say(f"  {warning}", "yellow")


def _is_notable(workflow: Synced) -> bool:
    return workflow.status != "unchanged" or bool(workflow.warnings)
