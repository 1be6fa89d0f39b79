"""`migrate`."""

from pathlib import Path

import click

from ..audit.phrases import counted
from ..scheduler.settings import Settings
from ..scheduler.upkeep import migrating
from ..scheduler.vault.key import Key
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
    key = Key(Settings(db, key_file).key_path)
    done = migrating.migrate(db, to, key)
    if as_json:
        counts = {"runs": done.runs, "unfinished": done.unfinished, "wasDone": done.was_done}
        print_json({"to": shown(to), **counts, "keyFile": str(key.path) if key.exists() else None})
    else:
        moved = f"{counted(done.runs, 'run')} ({done.unfinished:,} unfinished)"
        note(f"{'Had already moved' if done.was_done else 'Moved'} {moved} to {shown(to)}.")
    if key.exists():
        note(f"Give every process there a copy of {key.path}, with --key-file.", "yellow")
    else:
        note(
            f"There is no key file {key.path}. If you have one elsewhere, keep using it.", "yellow"
        )
