"""How a command names n8n's storage."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import click

from ...scheduler import N8nSource, open_source
from ..options import Command


def source_options(command: Command) -> Command:
    """Adds `source` and `folder`."""
    command = click.option(
        "--folder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="n8n's data folder, with its key and files, if SOURCE is a URL.",
    )(command)
    return click.argument("source")(command)


def opened(source: str, folder: Path | None) -> AbstractContextManager[N8nSource]:
    """The key is never an option, since other users of the machine can read those."""
    return open_source(source, os.environ.get("N8N_ENCRYPTION_KEY"), folder)
