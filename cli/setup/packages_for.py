"""For `nodes install --for`: what some workflow files need that is not installed."""

import sys
from pathlib import Path

import click
from msgspec import Struct, field

from ...audit.phrases import counted
from ...engine.errors import Refusal, errors_about
from ...nodes.ai.extra import MissingExtraError
from ...nodes.hosted.index import is_community
from ...nodes.hosted.installation import BASE
from ...nodes.hosted.vendor_package import VENDORS
from ...nodes.loading.callees import Located, with_callees
from ...nodes.processes.nodejs import node_program
from ...nodes.program import Program, behaviour_of
from ...nodes.sdk.errors import NotInstalledError, UnsupportedError
from ...nodes.sdk.permissions import Permissions
from ...scheduler import lacks
from ...store.interface import Store
from ..folders import files_at
from ..inputs import workflows_in
from ..terminal import note

_ORIGINS = {
    BASE: "n8n's integrations, with their drivers",
    VENDORS: "n8n's AI nodes, with LangChain",
}


class Missing(Struct):
    packages: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """By their names on npm, each with the nodes that need it."""
    extras: set[str] = field(default_factory=set[str])
    """Those of stepfold itself, which only pip can add."""
    modules: list[str] = field(default_factory=list[str])
    """What to do about each module that Code requires."""
    problems: list[str] = field(default_factory=list[str])
    """What no install would mend."""


def read_all(paths: tuple[str, ...]) -> list[Located]:
    """The workflows of those files and folders, and those beside them that they call."""
    found: list[Located] = []
    for file in (file for path in paths for file in files_at(path)):
        with errors_about(click.format_filename(file)):
            found += [(Path(file), each.workflow) for each in workflows_in(file)]
    return with_callees(found)


def missing_for(workflows: list[Located], store: Store | None) -> Missing:
    missing = Missing()
    for path, workflow in workflows:
        program, file = Program(workflow), click.format_filename(path)
        nodes = program.reachable_nodes()
        for node in nodes:
            try:
                behaviour_of(node)
            except NotInstalledError as error:
                missing.packages.setdefault(error.package, []).append(f"{node.name!r} in {file}")
            except MissingExtraError as error:
                missing.extras.add(error.extra)
            except UnsupportedError as error:
                missing.problems.append(f"{file}: node {node.name!r}: {error}")
        lacking = lacks(program, nodes, store, Permissions())
        missing.modules += [f"{file}: {each}" for each in lacking if each.need.kind == "module"]
    if missing.packages and node_program() is None:
        missing.extras.add("n8n")
    return missing


def show_packages(names: list[str], missing: Missing) -> None:
    note("To install from npm:")
    for name in names:
        note(f"  {name}: {_ORIGINS.get(name, 'a community package')}")
        if users := missing.packages.get(name):
            others = f" and {counted(len(users) - 1, 'other node')}" if users[1:] else ""
            note(f"    for {users[0]}{others}")
    if any(map(is_community, names)):
        note(
            "Anyone can publish a community package, and a workflow file can name any. Such a "
            "package is not sandboxed, can reach the network, and can see the credentials of any "
            "of n8n's nodes. Check each name, and go on only if you trust its author.",
            "yellow",
        )


def ask_to_install(count: int) -> None:
    """Only a person can say yes, so an answer that is piped in does not count."""
    if not sys.stdin.isatty():
        raise Refusal("there is no terminal to ask at. Add --yes to install what is listed above")
    click.confirm(f"Install {counted(count, 'package')}?", abort=True, err=True)


def show_rest(missing: Missing) -> None:
    for extra in sorted(missing.extras):
        command = f'pip install ".[{extra}]"'
        note(f"✗ The extra {extra} is lacking. In a clone of stepfold, run: {command}", "red")
    for line in (*missing.modules, *missing.problems):
        note(f"Note: {line}", "yellow")
