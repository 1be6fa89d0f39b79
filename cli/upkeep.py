"""`prune`, `backup` and `migrate`."""

import sys
from pathlib import Path

import click

from ..audit.phrases import clock_time, counted
from ..scheduler import (
    ObjectsLeft,
    Retention,
    Runtime,
    Settings,
)
from ..store.location import shown
from .options import common, formerly
from .search_options import COUNT, age, note_if_unknown, of_option
from .settings import setting, with_key_file
from .terminal import EXIT_FAILED, note, print_json, print_outcome, say


@click.command(context_settings=formerly(workflow="of"))
@click.option("--older-than", type=age, help="Runs that ended so long ago: 30m, 12h, 7d.")
@click.option("--keep", type=COUNT, metavar="N", help="Keep the newest N finished runs.")
@of_option
@click.option("--dry-run", is_flag=True, help="Only say which runs it would be.")
@common
def prune(
    older_than: int | None,
    keep: int | None,
    of: str | None,
    dry_run: bool,
    db: str,
    as_json: bool,
) -> None:
    """Delete finished runs, and give their disk space back.

    With both --older-than and --keep, a run goes only if both allow it. Unfinished runs and run
    keys always stay. It is safe while a server is running.
    """
    retention = Retention(older_than, keep, of)
    if not retention.is_set:
        raise click.UsageError("Give --older-than, --keep or both.")
    pruned, fault = list[str](), None
    with Runtime.open(Settings(db), "read" if dry_run else "write", uses_key=False) as runtime:
        note_if_unknown(runtime.store, of)
        try:
            for batch in runtime.upkeep.prune(retention, dry_run=dry_run):
                pruned += [row.identity.id for row in batch]
                for row in batch if dry_run and not as_json else ():
                    ended = f"{row.summary.status} at {clock_time(row.summary.updated_at)}"
                    say(f"{row.identity.id}  {row.identity.workflow_name}, {ended}")
        except ObjectsLeft as error:
            fault = error
    words = f"{'Would prune' if dry_run else 'Pruned'} {counted(len(pruned), 'run')}."
    print_outcome(as_json, {"pruned": pruned, "dryRun": dry_run}, words)
    if fault:
        note(f"Error: {fault}", "red")
        sys.exit(EXIT_FAILED)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@with_key_file
def backup(file: Path, settings: Settings, as_json: bool) -> None:
    """Copy the database to a new file, also while a server is running.

    The copy is a database itself. Its unfinished runs are held until `stepfold release`, since
    they may go on after the backup is made. Its named tokens are held until `stepfold token
    release`, since they may be revoked. It has the data of any bucket in it, and uses none.
    """
    with Runtime.open(settings, "read", uses_key=False) as runtime:
        held, key = runtime.upkeep.back_up(file), runtime.settings.key_path
    words = f"Wrote {file}, with {counted(held, 'unfinished run')} held."
    print_outcome(as_json, {"file": str(file), "held": held, "keyFile": str(key)}, words)
    note(f"Keep a copy of the key file {key} too: credentials and resume URLs need it.", "yellow")


@click.command()
@setting("--to", required=True, metavar="URL", help="A new database, such as postgresql://host/db.")
@with_key_file
def migrate(to: str, settings: Settings, as_json: bool) -> None:
    """Move everything to another database, waiting runs and their resume URLs included.

    From then on the old one can only be read, also by a server that is still running on it. Every
    row is read back and compared. If it is interrupted, run it again.
    """
    with Runtime.open(settings, "read", uses_key=False) as runtime:
        done, key = runtime.upkeep.migrate(to), runtime.settings.key_path
    if as_json:
        counts = {"runs": done.runs, "unfinished": done.unfinished, "wasDone": done.was_done}
        print_json({"to": shown(to), **counts, "keyFile": str(key) if key.exists() else None})
    else:
        moved = f"{counted(done.runs, 'run')} ({done.unfinished:,} unfinished)"
        note(f"{'Had already moved' if done.was_done else 'Moved'} {moved} to {shown(to)}.")
    if key.exists():
        note(f"Give every process there a copy of {key}, with --key-file.", "yellow")
    else:
        note(f"There is no key file {key}. If you have one elsewhere, keep using it.", "yellow")
