"""`nodes install`."""

import sys
from collections.abc import Callable
from functools import partial

import click

from ..audit.phrases import counted
from ..nodes.hosted.index import Package, read_package
from ..nodes.hosted.installation import BASE, PINNED, folder_of
from ..nodes.hosted.vendor_package import VENDORS, VENDORS_VERSION
from .options import common
from .terminal import note, print_json

LICENCE = (
    "n8n's packages are not part of stepfold. They come from npm under n8n's Sustainable Use "
    "License, which is not an open-source one: https://docs.n8n.io/sustainable-use-license/"
)


@click.command()
@click.argument("packages", metavar="[PACKAGE]...", nargs=-1)
@common
def install(packages: tuple[str, ...], db: str, as_json: bool) -> None:
    """Install n8n's integration nodes, and any community packages.

    PACKAGE is a name on npm, perhaps with @VERSION, or a path. Its install scripts are not run.
    @n8n/n8n-nodes-langchain adds the OpenAI, Google Gemini and Anthropic nodes and their kin.
    All go into your data folder, or into STEPFOLD_NODES_DIR. After an upgrade of stepfold, this
    brings n8n's packages up to date, and keeps the community ones.
    """
    from ..nodes.hosted.installing import (
        BASE_FETCHES,
        install_base,
        install_community,
        install_vendors,
        up_to_date,
    )

    note(LICENCE)
    base = up_to_date(BASE) or _shown(f"{BASE} {PINNED[BASE]}", BASE_FETCHES, install_base)
    installed = [base]
    if VENDORS in packages or read_package(VENDORS):
        title = f"{VENDORS} {VENDORS_VERSION}"
        installed.append(up_to_date(VENDORS) or _shown(title, None, install_vendors))
    for wanted in (each for each in packages if each not in (BASE, VENDORS)):
        note(
            f"{wanted} is trusted code: it is not sandboxed as workflows are, it can reach the "
            "network, and it can see the credentials of any of n8n's nodes.",
            "yellow",
        )
        installed.append(_shown(wanted, None, partial(install_community, wanted)))

    if as_json:
        print_json(
            [
                {"name": p.name, "version": p.version, "nodes": len(p.nodes)}
                | {"folder": str(folder_of(p.name))}
                for p in installed
            ]
        )
        return
    for each in installed:
        types = counted(len(each.nodes), "node type")
        note(f"✓ {each.name} {each.version}, with {types}, is in {folder_of(each.name)}", "green")


def _shown(
    title: str, downloads: int | None, work: Callable[[Callable[[], None]], Package]
) -> Package:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    if not sys.stderr.isatty():
        note(f"Fetching {title}")
        return work(lambda: None)
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(f"Fetching {escape(title)}", total=downloads)
        return work(partial(progress.advance, task))
