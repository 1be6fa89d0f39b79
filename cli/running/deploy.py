"""`deploy`, `undeploy` and `workflows`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

import click
import msgspec
from msgspec import structs

from ...audit.phrases import counted
from ...engine.errors import Refusal, errors_about
from ...nodes.builtin.triggers.timetable import Missed
from ...nodes.loading.workflow_file import MAX_CONCURRENT_RUNS
from ...scheduler import (
    Accepted,
    CannotRun,
    Choices,
    Deployed,
    Report,
    Settings,
    SourceFile,
    WouldDiffer,
)
from ..folders import files_at
from ..inputs import app_document, read_bytes
from ..options import command_line, common, max_parallel_option, operator, option_group
from ..settings import leaving_no_database, operate, read_from, with_settings
from ..terminal import EXIT_FAILED, note, print_json, print_list, print_outcome, say
from .rehearse import print_findings, rehearse_option


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@option_group(
    "choices",
    Choices,
    click.option(
        "--activate", is_flag=True, help="Turn on even those whose file says active: false."
    ),
    click.option(
        "--max-concurrent",
        "max_concurrent_runs",
        type=click.IntRange(1, MAX_CONCURRENT_RUNS),
        metavar="N",
        help="Let each workflow have N runs at once. The others wait their turn.",
    ),
    click.option(
        "--missed-ticks",
        type=click.Choice(get_args(Missed)),
        help="How many runs to start for ticks that pass while nothing is running.  [default: one]",
    ),
    max_parallel_option,
    click.option(
        "--skip-unsupported", is_flag=True, help="Leave out the workflows that cannot run."
    ),
    click.option("--dry-run", is_flag=True, help="Only print what would change."),
    rehearse_option,
)
@with_settings
def deploy(paths: tuple[str, ...], choices: Choices, settings: Settings, as_json: bool) -> None:
    """Store workflows and turn their triggers on.

    FILE is a workflow, n8n's export of many, a folder of such files, or the name of a workflow of
    --app. Either all are deployed or none is. A running server takes them up at once; runs under
    way keep their old version.
    """
    sources = [source for path in paths for source in _sources(path)]
    try:
        report = _deploy(settings, sources, choices)
    except WouldDiffer as refusal:
        note("Nothing was deployed, since runs would be different.", "red")
        print_findings(refusal.runs, as_json)
        sys.exit(EXIT_FAILED)
    except CannotRun as refusal:
        for each in refusal.unsupported:
            note(f"✗ {each}", "red")
        way_on = ". Add --skip-unsupported to deploy the rest" if refusal.supported else ""
        count = counted(len(refusal.unsupported), "workflow")
        raise Refusal(f"{count} cannot run, so nothing was deployed{way_on}") from None

    for each in report.skipped:
        note(f"✗ Left out {each}", "yellow")
    if as_json:
        print_json(report)
        return
    if report.runs:
        print_findings(report.runs, as_json)
    elif choices.rehearse:
        note("There were no runs to rehearse against.", "yellow")
    for accepted in report.workflows:
        print_accepted(accepted, settings.db)
    count = counted(len(report.workflows), "workflow")
    note(f"Would deploy {count}." if choices.dry_run else f"Deployed {count}.")


def _sources(path: str) -> Iterator[SourceFile]:
    with errors_about(path):
        document = app_document(path)
    if document:
        yield SourceFile(path, msgspec.json.encode(document))
        return
    for file in files_at(path):
        with errors_about(name := click.format_filename(file)):
            yield SourceFile(name, read_bytes(file))


def _deploy(settings: Settings, sources: list[SourceFile], choices: Choices) -> Report:
    def into(there: Settings, choices: Choices) -> Report:
        return operate(there, lambda r: r.workflows.deploy(sources, choices, operator()), "create")

    with leaving_no_database(settings) as trial:
        if choices.dry_run:
            return into(trial, choices)
        if trial != settings:
            into(trial, structs.replace(choices, dry_run=True))
    return into(settings, choices)


def print_accepted(workflow: Accepted, db: str) -> None:
    name = "" if workflow.name == workflow.id else f" ({workflow.name})"
    say(f"✓ {workflow.id}{name}: {workflow.status}", "green" if workflow.active else None)
    say(f"  {_version(workflow)}")
    for change in workflow.changes:
        say(f"    {change}")
    if workflow.was_active == (not workflow.active):
        say(f"  until now it was {'active' if workflow.was_active else 'inactive'}", "yellow")
    if workflow.notice:
        say(f"  note: {workflow.notice}", "yellow")
    for line in _triggers(workflow):
        say(f"  {line}")
    if not workflow.active:
        command = command_line(db, "activate", workflow.id)
        say(f"  other workflows can call it. To turn its triggers on: {command}")
    if workflow.max_concurrent_runs:
        say(f"  at most {counted(workflow.max_concurrent_runs, 'run')} at once")
    if workflow.max_parallel > 1:
        say(f"  up to {workflow.max_parallel} steps of a run are open at once")
    for need in workflow.needs:
        say(f"  needs: {need}", "yellow")
    for each in workflow.static_data:
        fate, colour = ("used", None) if each.is_used else ("not used", "yellow")
        say(f"  the file's static data ({each.part}) is {fate}: {each.reason}", colour)
    if not all(each.is_used for each in workflow.static_data):
        command = command_line(db, "static", "import", workflow.source, "--choose", workflow.id)
        say(f"  to use it all the same: {command}", "yellow")


def _version(workflow: Accepted) -> str:
    if workflow.replaced is None:
        return f"version {workflow.version}, new"
    if workflow.replaced == workflow.version:
        return f"version {workflow.version}, unchanged"
    return f"version {workflow.version}, in place of {workflow.replaced}:"


def _triggers(workflow: Deployed) -> Iterator[str]:
    for address in workflow.addresses:
        yield f"{address.method} {address.url}"
    for schedule in workflow.schedules:
        at = datetime.fromisoformat(schedule.next).astimezone(ZoneInfo(workflow.timezone))
        yield f"{schedule.node}: next at {at:%a %Y-%m-%d %H:%M:%S} {workflow.timezone}"
    for each in workflow.connections:
        idle = f"not listening ({each.problem})" if each.problem else "waits for a worker to listen"
        yield f"{each.node}: {f'listening in {each.listener}' if each.listener else idle}"


@click.command()
@click.argument("names", metavar="WORKFLOW...", nargs=-1, required=True)
@common
def undeploy(names: tuple[str, ...], db: str, as_json: bool) -> None:
    """Remove workflows, by id or name. Their runs under way go on."""
    removed = operate(Settings(db), lambda r: r.workflows.undeploy(names, operator()))
    print_outcome(as_json, {"undeployed": removed}, f"Undeployed {', '.join(removed)}")


@click.command()
@with_settings
def workflows(settings: Settings, as_json: bool) -> None:
    """List the deployed workflows, with their addresses, next ticks and connections."""
    found = read_from(settings, lambda runtime: runtime.workflows.deployed(), [])
    rows = [(each.id, each.name, each.status, "; ".join(_triggers(each))) for each in found]
    print_list(
        as_json, found, ("ID", "NAME", "STATUS", "TRIGGERS"), rows, "No workflow is deployed."
    )
