"""`n8n`. Each of its commands has a module of its own."""

import click

from .compare import compare
from .importing import import_
from .sync import sync


@click.group("n8n")
def n8n() -> None:
    """Move from n8n, with what it has stored."""


n8n.add_command(sync)
n8n.add_command(import_)
n8n.add_command(compare)
