"""`check` and `nodes`: what stepfold can run, and what a workflow needs."""

import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import click
from msgspec import Struct

from ..engine.errors import Refusal
from ..engine.workflow import Node
from ..nodes.catalog import CLASSES, added_classes, class_for, classes_of
from ..nodes.hosted.catalog import hosted_types
from ..nodes.loading.workflow_file import WorkflowFile
from ..nodes.program import Program
from ..nodes.sdk.errors import NotInstalledError, UnsupportedError
from ..nodes.sdk.permissions import Permissions
from ..scheduler import Settings, lacks
from ..store.interface import Store
from .inputs import workflows_in
from .installing import install
from .main import EXIT_BAD_INPUT
from .options import common, store_if_any
from .report import EXIT_FAILED
from .settings import with_settings
from .terminal import note, print_json, print_table, say


class Standing(Struct, omit_defaults=True):
    name: str
    type: str
    support: Literal["native", "hosted", "installable", "unsupported"]
    command: str | None = None


class Verdict(Struct):
    file: str
    workflow: str | None
    runnable: bool
    problems: list[str]
    needs: list[str]
    nodes: list[Standing] = []
    notice: str | None = None


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--pinned", is_flag=True, help="Leave out the nodes that have pinned test data.")
@with_settings
def check(files: tuple[str, ...], pinned: bool, settings: Settings, as_json: bool) -> None:
    """Say whether workflows can run, and what they need first.

    Problems are what stepfold cannot do. Needs are what you must supply: credentials, variables,
    permissions, modules and data tables. Each node is native, hosted (one of n8n's own),
    installable or unsupported. Exits 1 if a workflow has a problem, and 2 if a file is no workflow.
    """
    verdicts: list[Verdict] = []
    with store_if_any(settings.db) as store:
        for path in files:
            name = click.format_filename(path)
            try:
                found = workflows_in(path)
            except Refusal as error:
                verdicts.append(Verdict(name, None, False, [str(error)], []))
            else:
                verdicts += [_judge(name, f, pinned, store, settings.permissions) for f in found]

    if as_json:
        print_json(verdicts)
    else:
        for verdict in verdicts:
            _print_verdict(verdict)
    if any(verdict.workflow is None for verdict in verdicts):
        sys.exit(EXIT_BAD_INPUT)
    if not all(verdict.runnable for verdict in verdicts):
        sys.exit(EXIT_FAILED)


def _judge(
    path: str, file: WorkflowFile, pinned: bool, store: Store | None, permissions: Permissions
) -> Verdict:
    program = Program(file.workflow)
    # Without a trigger, any node may be given as the start.
    starts = [node.name for node in program.triggers()] or list(file.workflow.nodes)
    nodes = program.in_play(starts, None, file.pin_data if pinned else ())
    problems = program.problems(nodes, listening=True)
    needs = [str(lack) for lack in lacks(program, nodes, store, permissions, listening=True)]
    standings = [_standing(node) for node in file.workflow.nodes.values()]
    return Verdict(path, file.workflow.name, not problems, problems, needs, standings, file.notice)


def _standing(node: Node) -> Standing:
    try:
        behaviour = class_for(node)(node)
    except NotInstalledError as error:
        return Standing(node.name, node.type, "installable", error.command)
    except UnsupportedError:
        return Standing(node.name, node.type, "unsupported")
    return Standing(node.name, node.type, "hosted" if behaviour.is_hosted else "native")


def _print_verdict(verdict: Verdict) -> None:
    subject = f"{verdict.file} ({verdict.workflow})" if verdict.workflow else verdict.file
    if verdict.runnable:
        say(f"✓ {subject} can run{', once it has what it needs' * bool(verdict.needs)}", "green")
    else:
        say(f"✗ {subject} cannot run", "red")
    if verdict.notice:
        say(f"  note: {verdict.notice}", "yellow")
    for problem in verdict.problems:
        say(f"  problem: {problem}")
    for need in verdict.needs:
        say(f"  needs: {need}")

    def heading(node: Standing) -> str:
        return f"{node.support} with `{node.command}`" if node.command else node.support

    for title, group in groupby(sorted(verdict.nodes, key=heading), heading):
        say(f"  {title}: {', '.join(node.name for node in group)}")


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
