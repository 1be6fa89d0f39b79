"""`n8n import`."""

import sys
from collections import Counter
from pathlib import Path

import click

from ...audit.phrases import counted
from ...engine.errors import Refusal
from ...scheduler import Finding, N8nSource, Runtime, Settings
from ..options import operator
from ..settings import in_runtime, leaving_no_database, with_settings
from ..terminal import EXIT_FAILED, note, print_json, say
from .source import opened, source_options

_MARKS = {
    "imported": ("✓", "green"),
    "left out": ("-", None),
    "here already": ("=", None),
    "cannot come": ("✗", "red"),
    "in both": ("!", "red"),
}


@click.command("import")
@source_options
@click.option("--dry-run", is_flag=True, help="Only list what would come, and what cannot.")
@click.option(
    "--n8n-is-stopped",
    "is_stopped",
    is_flag=True,
    help="Go ahead although there are signs, but no proof, that n8n is running.",
)
@with_settings
def import_(
    source: str,
    folder: Path | None,
    dry_run: bool,
    is_stopped: bool,
    settings: Settings,
    as_json: bool,
) -> None:
    """Bring n8n's workflows, credentials, data and waiting executions here.

    SOURCE is n8n's data folder, or the URL of its PostgreSQL database. Nothing is changed there.
    The encryption key comes from N8N_ENCRYPTION_KEY, or else from the data folder.

    Stop n8n first, except for a dry run. Running this again adds only what is new. It exits 1 if
    something cannot come.
    """

    async def bring(runtime: Runtime) -> list[Finding]:
        findings: list[Finding] = []
        async for each in runtime.n8n_import.bring(
            n8n, operator(), is_dry_run=dry_run, is_said_to_be_stopped=is_stopped
        ):
            findings.append(each)
            if not as_json:
                _print(each)
        return findings

    with opened(source, folder) as n8n, leaving_no_database(settings) as trial:
        try:
            _check(trial, n8n, is_stopped)
        except Refusal as refusal:
            if not dry_run:
                raise
            note(f"The import itself would be refused now: {refusal}.", "yellow")
        findings = in_runtime(trial if dry_run else settings, "create", bring)

    if as_json:
        print_json(findings)
    _sum_up(findings, dry_run, n8n.database.executions_table)
    if any(each.is_fault for each in findings):
        sys.exit(EXIT_FAILED)


def _check(settings: Settings, n8n: N8nSource, is_stopped: bool) -> None:
    with Runtime.open(settings, "create", uses_key=False) as runtime:
        runtime.n8n_import.check(n8n, is_said_to_be_stopped=is_stopped)


def _print(finding: Finding) -> None:
    if finding.fate == "here already" and not finding.notes:
        return
    mark, colour = _MARKS[finding.fate]
    subject = f"{finding.kind} {finding.name}"
    if finding.kind == "execution":
        subject = f"execution {finding.id} of {finding.name}"
    elif finding.kind in ("static data", "seen keys"):
        subject = f"{finding.kind} of {finding.name}"
    say(f"{mark} {subject}{f', as run {finding.run}' if finding.run else ''}", colour)
    for each in finding.notes:
        say(f"  {each}")


def _sum_up(findings: list[Finding], dry_run: bool, table: str) -> None:
    fates = Counter(each.fate for each in findings)
    new = fates.pop("imported", 0)
    others = "".join(f"; {fate}: {count:,}" for fate, count in fates.items())
    note(f"{'Would import' if dry_run else 'Imported'}: {new:,}{others}.")
    runs = [each for each in findings if each.run and not each.is_fault]
    if runs and not dry_run:
        note(
            f"n8n still has {counted(len(runs), 'execution')} that stepfold now has too. Before "
            "you start n8n again, cancel them in its database, or both will go on with them:",
            "yellow",
        )
        note(
            f"  UPDATE {table} SET status = 'canceled', \"waitTill\" = NULL "
            f"WHERE status = 'waiting' AND id IN ({', '.join(each.id for each in runs)});"
        )
