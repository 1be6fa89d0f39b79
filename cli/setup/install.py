"""`nodes install`."""

import sys
from collections.abc import Callable
from functools import partial

import click

from ...audit.phrases import counted
from ...engine.errors import Refusal
from ...nodes.hosted import installing
from ...nodes.hosted.index import Package, is_community, read_package
from ...nodes.hosted.installation import BASE, PINNED, folder_of
from ...nodes.hosted.vendor_package import VENDORS, VENDORS_VERSION
from ...nodes.processes.nodejs import Progress
from ...nodes.sdk.values import JsonObject
from ..options import common, store_if_any
from ..terminal import EXIT_FAILED, note, print_json
from .packages_for import Missing, ask_to_install, missing_for, read_all, show_packages, show_rest

LICENCE = (
    "n8n's packages are not part of stepfold. They come from npm under n8n's Sustainable Use "
    "License, which is not an open-source one: https://docs.n8n.io/sustainable-use-license/"
)


@click.command()
@click.argument("packages", metavar="[PACKAGE]...", nargs=-1)
@click.option(
    "--for",
    "files",
    metavar="FILE...",
    multiple=True,
    help="Install what the workflows in these files or folders need, in place of PACKAGE.",
)
@click.option("--yes", is_flag=True, help="With --for: do not ask first.")
@common
def install(
    packages: tuple[str, ...], files: tuple[str, ...], yes: bool, db: str, as_json: bool
) -> None:
    """Install n8n's integration nodes, and any community packages.

    PACKAGE is a name on npm, perhaps with @VERSION, or a path. Its install scripts are not run.
    @n8n/n8n-nodes-langchain adds the AI nodes that are not built in.
    All go into your data folder, or into STEPFOLD_NODES_DIR. After an upgrade of stepfold, this
    brings n8n's packages up to date, and keeps the community ones.

    With --for, it lists the packages that the workflows lack, and asks before it installs them.
    Sub-workflows and error workflows count too, if their files are in the same folder. It exits 1
    if a package could not be installed, or if one of stepfold's pip extras is lacking.
    """
    if files:
        _install_for((*files, *packages), db, yes=yes, as_json=as_json)
        return
    note(LICENCE)
    installed = [_install_n8ns(BASE)]
    if VENDORS in packages or read_package(VENDORS):
        installed.append(_install_n8ns(VENDORS))
    for wanted in (each for each in packages if each not in (BASE, VENDORS)):
        note(
            f"{wanted} is trusted code: it is not sandboxed as workflows are, it can reach the "
            "network, and it can see the credentials of any of n8n's nodes.",
            "yellow",
        )
        work = partial(installing.install_community, wanted)
        installed.append(_with_progress(wanted, None, work))
    _renew_indexes()

    if as_json:
        print_json([_described(each) for each in installed])
        return
    for each in installed:
        _tell(each)


def _install_for(paths: tuple[str, ...], db: str, *, yes: bool, as_json: bool) -> None:
    workflows = read_all(paths)
    installed: dict[str, Package] = {}
    failed: dict[str, str] = {}
    # Only once a package is there can its nodes say that they need another, so we look again.
    while True:
        with store_if_any(db) as store:
            missing = missing_for(workflows, store)
        names = [name for name in _in_order(missing) if name not in installed | failed]
        if not names or "n8n" in missing.extras:
            break
        show_packages(names, missing)
        if not all(map(is_community, names)):
            note(LICENCE)
        if not yes:
            ask_to_install(len(names))
        for name in names:
            try:
                installed[name] = _install_listed(name)
            except Refusal as error:
                if name == BASE:  # every other package is loaded with its help
                    raise
                failed[name] = str(error)
                note(f"✗ {name}: {error}", "red")
            else:
                _tell(installed[name])
        if BASE in installed:  # the community packages have come along as they were
            _renew_indexes()

    if as_json:
        print_json(
            {
                "installed": [_described(each) for each in installed.values()],
                "failed": [{"name": name, "error": error} for name, error in failed.items()],
                "extras": sorted(missing.extras),
                "modules": missing.modules,
                "problems": missing.problems,
            }
        )
    else:
        if not (installed or missing.packages or missing.extras):
            note("No package of nodes needs to be installed.")
        show_rest(missing)
    if missing.packages or missing.extras:
        sys.exit(EXIT_FAILED)


def _renew_indexes() -> None:
    for name in installing.with_old_index():
        note(f"Reading the node types of {name} again")
        try:
            installing.describe_again(name)
        except Refusal as error:
            note(f"Note: {error}. Its earlier list of node types stays.", "yellow")


def _in_order(missing: Missing) -> list[str]:
    """Every package needs n8n's first one, and an upgrade of that takes the AI one along."""
    if not missing.packages:
        return []
    names = sorted(filter(is_community, missing.packages))
    needs_base = not installing.up_to_date(BASE)
    if VENDORS in missing.packages or (needs_base and read_package(VENDORS)):
        names.insert(0, VENDORS)
    return [BASE, *names] if needs_base else names


def _install_listed(name: str) -> Package:
    if is_community(name):
        return _with_progress(name, None, partial(installing.install_from_registry, name))
    return _install_n8ns(name)


def _install_n8ns(name: str) -> Package:
    if package := installing.up_to_date(name):
        return package
    if name == VENDORS:
        return _with_progress(f"{VENDORS} {VENDORS_VERSION}", None, installing.install_vendors)
    title = f"{BASE} {PINNED[BASE]}"
    return _with_progress(title, installing.BASE_FETCHES, installing.install_base)


def _with_progress(
    title: str, downloads: int | None, work: Callable[[Progress], Package]
) -> Package:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bars

    if not sys.stderr.isatty():
        note(f"Fetching {title}")
        return work(lambda: None)
    with Bars(console=Console(stderr=True), transient=True) as bars:
        task = bars.add_task(f"Fetching {escape(title)}", total=downloads)
        return work(partial(bars.advance, task))


def _described(package: Package) -> JsonObject:
    return {
        "name": package.name,
        "version": package.version,
        "nodes": len(package.nodes),
        "folder": str(folder_of(package.name)),
    }


def _tell(package: Package) -> None:
    types, folder = counted(len(package.nodes), "node type"), folder_of(package.name)
    note(f"✓ {package.name} {package.version}, with {types}, is in {folder}", "green")
