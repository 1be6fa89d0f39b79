"""`check`: whether a workflow can run, and what it needs."""

import shlex
import sys
from itertools import groupby
from typing import Literal

import click
from msgspec import Struct

from ...engine.errors import Refusal
from ...engine.workflow import Node
from ...nodes.loading.workflow_file import WorkflowFile
from ...nodes.program import Program, behaviour_of
from ...nodes.sdk.errors import NotInstalledError, UnsupportedError
from ...nodes.sdk.permissions import Permissions
from ...scheduler import Settings, lacks
from ...store.interface import Store
from ..folders import files_at
from ..inputs import workflows_in
from ..options import store_if_any
from ..settings import with_settings
from ..terminal import EXIT_BAD_INPUT, EXIT_FAILED, print_json, say


class NodeSupport(Struct, omit_defaults=True):
    name: str
    type: str
    support: Literal["native", "hosted", "installable", "unsupported"]
    command: str | None = None


class CheckResult(Struct):
    file: str
    workflow: str | None
    runnable: bool
    problems: list[str]
    needs: list[str]
    nodes: list[NodeSupport] = []
    notice: str | None = None


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--pinned", is_flag=True, help="Leave out the nodes that have pinned test data.")
@with_settings
def check(files: tuple[str, ...], pinned: bool, settings: Settings, as_json: bool) -> None:
    """Say whether workflows can run, and what they need first.

    Problems are what stepfold cannot do. Needs are what you must supply: credentials, variables,
    permissions, modules, data tables and fields that are not filled in. Each node is native, hosted
    (one of n8n's own), installable or unsupported. A folder stands for the .json files in it.
    Exits 1 if a workflow has a problem, and 2 if a file is no workflow.
    """
    results: list[CheckResult] = []
    with store_if_any(settings.db) as store:
        for path in (each for given in files for each in files_at(given)):
            name = click.format_filename(path)
            try:
                found = workflows_in(path)
            except Refusal as error:
                results.append(CheckResult(name, None, False, [str(error)], []))
            else:
                results += [_check(name, f, pinned, store, settings.permissions) for f in found]

    if as_json:
        print_json(results)
    else:
        for result in results:
            _print_result(result)
        stuck = (node for each in results if not each.runnable for node in each.nodes)
        if any(node.support == "installable" for node in stuck):
            command = shlex.join(["stepfold", "nodes", "install", "--for", *files])
            say(f"To install all the packages that are needed, run: {command}")
    if any(result.workflow is None for result in results):
        sys.exit(EXIT_BAD_INPUT)
    if not all(result.runnable for result in results):
        sys.exit(EXIT_FAILED)


def _check(
    path: str, file: WorkflowFile, pinned: bool, store: Store | None, permissions: Permissions
) -> CheckResult:
    program = Program(file.workflow)
    nodes = program.reachable_nodes(file.pin_data if pinned else ())
    problems = program.problems(nodes, listening=True)
    needs = [str(lack) for lack in lacks(program, nodes, store, permissions, listening=True)]
    supports = [_support_for(node) for node in file.workflow.nodes.values()]
    return CheckResult(
        path, file.workflow.name, not problems, problems, needs, supports, file.notice
    )


def _support_for(node: Node) -> NodeSupport:
    try:
        behaviour = behaviour_of(node)
    except NotInstalledError as error:
        return NodeSupport(node.name, node.type, "installable", error.command)
    except UnsupportedError:
        return NodeSupport(node.name, node.type, "unsupported")
    return NodeSupport(node.name, node.type, "hosted" if behaviour.is_hosted else "native")


def _print_result(result: CheckResult) -> None:
    subject = f"{result.file} ({result.workflow})" if result.workflow else result.file
    if result.runnable:
        say(f"✓ {subject} can run{', once it has what it needs' * bool(result.needs)}", "green")
    else:
        say(f"✗ {subject} cannot run", "red")
    if result.notice:
        say(f"  note: {result.notice}", "yellow")
    for problem in result.problems:
        say(f"  problem: {problem}")
    for need in result.needs:
        say(f"  needs: {need}")

    def heading(node: NodeSupport) -> str:
        return f"{node.support} with `{node.command}`" if node.command else node.support

    for title, group in groupby(sorted(result.nodes, key=heading), heading):
        say(f"  {title}: {', '.join(node.name for node in group)}")
