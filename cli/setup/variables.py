"""`vars`."""

import re

import click

from ...engine.errors import Refusal
from ...scheduler import Settings
from ..options import common
from ..settings import operate, read_from
from ..terminal import print_list, print_outcome

_NAME = re.compile(r"\w+", re.ASCII)


@click.group("vars")
def variables() -> None:
    """Set the values that workflows read as $vars.NAME."""


@variables.command("set")
@click.argument("name")
@click.argument("value")
@common
def set_variable(name: str, value: str, db: str, as_json: bool) -> None:
    """Set a variable. Values are text, and are not secret."""
    if not _NAME.fullmatch(name):
        raise Refusal(f"{name!r} is not a variable's name: use letters, digits and _")
    text = click.format_filename(value)
    operate(Settings(db), lambda r: r.variables.set(name, text), "create")
    print_outcome(as_json, {"set": name}, f"Set $vars.{name}")


@variables.command("delete")
@click.argument("name")
@common
def delete_variable(name: str, db: str, as_json: bool) -> None:
    """Remove a variable."""
    operate(Settings(db), lambda r: r.variables.delete(name))
    print_outcome(as_json, {"deleted": name}, f"Deleted $vars.{name}")


@variables.command("list")
@common
def list_variables(db: str, as_json: bool) -> None:
    """List the variables."""
    values = read_from(Settings(db), lambda runtime: runtime.variables.all(), {})
    print_list(as_json, values, ("NAME", "VALUE"), [*values.items()])
