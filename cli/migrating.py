"""`migrate`."""

from pathlib import Path

import click

from ..audit.phrases import counted
from ..scheduler import Runtime, Settings
from ..store.location import shown
from .options import common
from .settings import key_file_option, setting
from .terminal import note, print_json


@click.command()
@setting("--to", required=True, metavar="URL", help="A new database, such as postgresql://host/db.")
@key_file_option
@common
def migrate(to: str, key_file: Path | None, db: str, as_json: bool) -> None:
    """Move everything to another database, waiting runs and their resume URLs included.

    From then on the old one can only be read, also by a server that is still running on it. Every
    row is read back and compared. If it is interrupted, run it again.
    """
    with Runtime.open(Settings(db, key_file), "read", uses_key=False) as runtime:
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
