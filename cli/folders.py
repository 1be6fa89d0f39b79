"""Finds the workflow files in a folder that a command is given."""

import os
from pathlib import Path

import click

from ..audit.archive import ENDING
from ..engine.errors import Refusal
from .apps import app_workflows


def files_at(path: str) -> list[str]:
    """A folder stands for the JSON files in it, at any depth. Anything else stands for itself."""
    if not os.path.isdir(path) or path in app_workflows():  # noqa: PTH112
        return [path]
    # `export` writes runs into the current folder, which is often that of the workflows.
    found = map(str, sorted(Path(path).rglob("*.json")))
    if not (files := [each for each in found if not each.endswith(ENDING)]):
        raise Refusal(f"{click.format_filename(path)}: the folder has no .json file")
    return files
