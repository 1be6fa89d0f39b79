"""`versions`, `rollback`, `activate` and `deactivate`."""

from datetime import datetime

import click

from ...engine.errors import NotFound
from ...scheduler import HistoryEntry, Settings
from ..options import common, operator
from ..settings import operate, read_from, with_settings
from ..terminal import note, print_json, say
from .deploy import print_accepted

_workflows_argument = click.argument("names", metavar="WORKFLOW...", nargs=-1, required=True)


@click.command()
@click.argument("workflow")
@common
def versions(workflow: str, db: str, as_json: bool) -> None:
    """Show who deployed a workflow, when, and what changed.

    WORKFLOW is an id or a name. The newest entry comes first.
    """
    entries = read_from(Settings(db), lambda runtime: runtime.workflows.history(workflow), None)
    if entries is None:
        raise NotFound(f"no workflow {workflow!r} is deployed")
    if as_json:
        print_json(entries)
        return
    for entry in entries:
        say(_headline(entry))
        for change in entry.changes:
            say(f"  {change}")


def _headline(entry: HistoryEntry) -> str:
    at = datetime.fromisoformat(entry.at).astimezone()
    is_back = entry.action == "rolled back"
    words = [f"{at:%Y-%m-%d %H:%M:%S %Z} ", entry.by or "someone", entry.action, *["to"] * is_back]
    words.append(f"version {entry.version}")
    if entry.action == "deployed":
        words += [f"from {entry.source}"] if entry.source else []
        words += [f"(n8n's {entry.version_id})"] if entry.version_id else []
    return " ".join(words)


@click.command()
@click.argument("workflow")
@click.option(
    "--to-version", "to", type=click.IntRange(1), metavar="N", help="That version, from `versions`."
)
@click.option("--dry-run", is_flag=True, help="Only print what would change.")
@with_settings
def rollback(
    workflow: str, to: int | None, dry_run: bool, settings: Settings, as_json: bool
) -> None:
    """Deploy the version that a workflow had before.

    It stays active or inactive, and keeps its static data. Runs under way keep their version.
    """
    accepted = operate(
        settings, lambda r: r.workflows.roll_back(workflow, operator(), to, dry_run=dry_run)
    )
    if as_json:
        print_json(accepted)
        return
    print_accepted(accepted, settings.db)
    note(f"{'Would roll' if dry_run else 'Rolled'} back to version {accepted.version}.")


@click.command()
@_workflows_argument
@with_settings
def activate(names: tuple[str, ...], settings: Settings, as_json: bool) -> None:
    """Turn on the triggers of deployed workflows."""
    _set_active(names, settings, as_json, is_active=True)


@click.command()
@_workflows_argument
@with_settings
def deactivate(names: tuple[str, ...], settings: Settings, as_json: bool) -> None:
    """Turn off the triggers of deployed workflows.

    Their runs under way go on, and other workflows can still call them.
    """
    _set_active(names, settings, as_json, is_active=False)


def _set_active(
    names: tuple[str, ...], settings: Settings, as_json: bool, *, is_active: bool
) -> None:
    found = operate(
        settings, lambda r: r.workflows.set_active(names, operator(), is_active=is_active)
    )
    if as_json:
        print_json(found)
        return
    for accepted in found:
        print_accepted(accepted, settings.db)
