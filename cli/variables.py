"""`vars`."""

import re

import click

from ..engine.errors import Refusal
from ..scheduler.runtime import Runtime
from ..scheduler.settings import Settings
from ..scheduler.shared.state import VARIABLES
from ..scheduler.shared.state import variables as stored_variables
from ..store.rows import Write
from .options import common, store_if_any
from .settings import in_runtime
from .terminal import note, print_json, print_table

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

    async def work(runtime: Runtime) -> None:
        change = VARIABLES.put(name, click.format_filename(value))
        await runtime.services.writer.write(Write(changes=[change]))

    in_runtime(Settings(db), "create", work, uses_key=False)
    print_json({"set": name}) if as_json else note(f"Set $vars.{name}")


@variables.command("delete")
@click.argument("name")
@common
def delete_variable(name: str, db: str, as_json: bool) -> None:
    """Remove a variable."""

    async def work(runtime: Runtime) -> None:
        if name not in stored_variables(runtime.store):
            raise Refusal(f"there is no variable {name!r}")
        await runtime.services.writer.write(Write(changes=[VARIABLES.delete(name)]))

    in_runtime(Settings(db), "write", work, uses_key=False)
    print_json({"deleted": name}) if as_json else note(f"Deleted $vars.{name}")


@variables.command("list")
@common
def list_variables(db: str, as_json: bool) -> None:
    """List the variables."""
    with store_if_any(db) as store:
        values = stored_variables(store) if store else {}
    print_json(values) if as_json else print_table(("NAME", "VALUE"), values.items())
