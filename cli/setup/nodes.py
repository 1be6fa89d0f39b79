"""`nodes`."""

from collections.abc import Iterator

import click

from ...nodes.catalog import CLASSES, added_classes, classes_of
from ...nodes.hosted.catalog import hosted_types
from ...nodes.sdk.errors import UnsupportedError
from ..options import common
from ..terminal import note, print_list
from .install import install


@click.group()
def nodes() -> None:
    """See which node types stepfold has, and install more."""


nodes.add_command(install)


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
    listed = [dict(zip(("type", "name", "versions", "support"), t, strict=True)) for t in types]
    rows = [
        (title, kind, support, ", ".join(f"{v:g}" for v in versions))
        for kind, title, versions, support in types
    ]
    print_list(as_json, listed, ("NODE", "TYPE", "SUPPORT", "VERSIONS"), rows)
