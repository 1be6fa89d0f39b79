"""`nodes`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import click

from ...audit.phrases import counted
from ...nodes.catalog import CLASSES, added_classes, classes_of
from ...nodes.hosted.catalog import hosted_types
from ...nodes.hosted.index import Package, read_package
from ...nodes.hosted.installation import BASE, PINNED, folder_of
from ...nodes.hosted.vendor_package import VENDORS, VENDORS_VERSION
from ...nodes.sdk.errors import UnsupportedError
from ..options import common
from ..terminal import note, print_json, print_table

LICENCE = (
    "n8n's packages are not part of stepfold. They come from npm under n8n's Sustainable Use "
    "License, which is not an open-source one: https://docs.n8n.io/sustainable-use-license/"
)


@click.group()
def nodes() -> None:
    """See which node types stepfold has, and install more."""


@nodes.command()
@click.argument("packages", metavar="[PACKAGE]...", nargs=-1)
@common
def install(packages: tuple[str, ...], db: str, as_json: bool) -> None:
    """Install n8n's integration nodes, and any community packages.

    PACKAGE is a name on npm, perhaps with @VERSION, or a path. Its install scripts are not run.
    @n8n/n8n-nodes-langchain adds the OpenAI, Google Gemini and Anthropic nodes and their kin.
    All go into your data folder, or into STEPFOLD_NODES_DIR. After an upgrade of stepfold, this
    brings n8n's packages up to date, and keeps the community ones.
    """
    from ...nodes.hosted.installing import (
        BASE_FETCHES,
        install_base,
        install_community,
        install_vendors,
        up_to_date,
    )

    note(LICENCE)
    base = up_to_date(BASE) or _with_progress(f"{BASE} {PINNED[BASE]}", BASE_FETCHES, install_base)
    installed = [base]
    if VENDORS in packages or read_package(VENDORS):
        title = f"{VENDORS} {VENDORS_VERSION}"
        installed.append(up_to_date(VENDORS) or _with_progress(title, None, install_vendors))
    for wanted in (each for each in packages if each not in (BASE, VENDORS)):
        note(
            f"{wanted} is trusted code: it is not sandboxed as workflows are, it can reach the "
            "network, and it can see the credentials of any of n8n's nodes.",
            "yellow",
        )
        installed.append(_with_progress(wanted, None, partial(install_community, wanted)))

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


def _with_progress(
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


def _added_types() -> Iterator[str]:
    for kind in added_classes().keys() - CLASSES.keys():
        try:
            classes_of(kind)
        except UnsupportedError as error:
            note(f"✗ {kind}: {error}", "red")
        else:
            yield kind


@nodes.command("list")
@common
def list_nodes(db: str, as_json: bool) -> None:
    """List the node types and their versions."""
    native = [
        (kind, classes_of(kind)[0].title, sorted(v for c in classes_of(kind) for v in c.versions))
        for kind in sorted([*CLASSES, *_added_types()])
    ]
    hosted = [each for each in hosted_types() if each[0] not in CLASSES | added_classes()]
    types = [(*each, "native") for each in native] + [(*each, "hosted") for each in hosted]
    if as_json:
        print_json(
            [dict(zip(("type", "name", "versions", "support"), t, strict=True)) for t in types]
        )
    else:
        rows = (
            (title, kind, support, ", ".join(f"{v:g}" for v in versions))
            for kind, title, versions, support in types
        )
        print_table(("NODE", "TYPE", "SUPPORT", "VERSIONS"), rows)
