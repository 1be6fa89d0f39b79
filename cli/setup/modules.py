"""`modules`."""

import click

from ...engine.errors import errors_about
from ...nodes.sandbox.fetching import fetch
from ...nodes.sandbox.packages import Package, built_in, offered
from ...scheduler import Runtime, Settings
from ..options import common
from ..settings import read_from
from ..terminal import note, print_json, print_list, print_outcome


@click.group()
def modules() -> None:
    """Add npm packages for JavaScript Code to require."""


@modules.command()
@click.argument("packages", metavar="PACKAGE...", nargs=-1, required=True)
@common
def install(packages: tuple[str, ...], db: str, as_json: bool) -> None:
    """Add pure JavaScript packages from npm, or replace them.

    PACKAGE is a name on npm, perhaps with @VERSION, or a path such as ./helpers. Its install
    scripts are not run. It is stored in the database with its dependencies, so every worker has it
    at once. It runs only in Code's sandbox, and is refused if it needs Node's own modules or
    native code. If one package is refused, none is added.
    """
    fetched: list[tuple[Package, str]] = []
    for wanted in packages:
        note(f"Fetching {wanted}")
        with errors_about(wanted):
            fetched.append(fetch(wanted))
    with Runtime.open(Settings(db), "create", uses_key=False) as runtime:
        runtime.modules.add(fetched)
    if as_json:
        print_json([{"name": each.name, "version": each.version} for each, _ in fetched])
        return
    for each, _ in fetched:
        note(f"✓ Code can now require {each.name} {each.version}", "green")


@modules.command("list")
@common
def list_modules(db: str, as_json: bool) -> None:
    """List the modules that Code can require."""
    added = read_from(Settings(db), lambda runtime: runtime.modules.added(), [])
    found = (
        dict.fromkeys(offered().modules, ("", "built in"))
        | {each.name: (each.version, "built in") for each in built_in().values()}
        | {each.name: (each.version, "added") for each in added}
    )
    rows = [(name, *found[name]) for name in sorted(found)]
    listed = [{"name": n, "version": v or None, "origin": origin} for n, v, origin in rows]
    print_list(as_json, listed, ("MODULE", "VERSION", "ORIGIN"), rows)


@modules.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@common
def remove(names: tuple[str, ...], db: str, as_json: bool) -> None:
    """Remove packages that were added. Code that requires one fails from then on."""
    with Runtime.open(Settings(db), "write", uses_key=False) as runtime:
        runtime.modules.remove(names)
    print_outcome(as_json, {"removed": names}, f"Removed {', '.join(names)}")
