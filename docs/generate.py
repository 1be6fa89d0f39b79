"""Writes the reference pages that come from the code. `make docs` runs it."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from stepfold.cli.main import COMMANDS, main
from stepfold.nodes.catalog import CLASSES, classes_of

HERE = Path(__file__).parent

CLI_HEAD = """# Commands

Every command takes `--db` and `--json` after its name. Results go to standard output, and
progress and errors to standard error. RUN is a run's id, a unique prefix of one, or `last`.

| Exit status | Means |
| --- | --- |
| 0 | Done, or waiting |
| 1 | The run failed or was canceled, or a check found a fault |
| 2 | Bad input |
| 130, 143 | Stopped by Ctrl-C or SIGTERM. The run can be resumed |

This page is made from `--help` by `make docs`.
"""

NODES_HEAD = """# Nodes

These node types are built in. `stepfold check FILE` names any node, version or option of a
workflow that is not supported, and `run` and `deploy` refuse it before anything starts.
A trigger of any other type can still start `stepfold run`, with its items from `--input`.

This page is made from the code by `make docs`.
"""


def cli_page() -> Iterator[str]:
    yield CLI_HEAD
    settings = main.context_settings | {"terminal_width": 100, "max_content_width": 100}
    root = click.Context(main, info_name="stepfold", **settings)
    for title, names in COMMANDS.items():
        yield f"## {title}\n"
        for name in names:
            yield from _help_of(main.get_command(root, name), name, root)


def _help_of(command: click.Command, name: str, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, info_name=name, parent=parent)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from _help_of(command.get_command(context, inner), inner, context)
    else:
        yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


def nodes_page() -> Iterator[str]:
    yield NODES_HEAD
    for kind in sorted(CLASSES, key=lambda kind: (classes_of(kind)[0].title.lower(), kind)):
        classes = sorted(classes_of(kind), key=lambda each: max(each.versions), reverse=True)
        yield f"## {classes[0].title}\n"
        for each in classes:
            versions = ", ".join(f"{version:g}" for version in sorted(each.versions))
            yield f"`{kind}`, version{'s' * (len(each.versions) > 1)} {versions}\n"
            yield f"{inspect.cleandoc(each.__doc__)}\n"


def pages() -> dict[Path, str]:
    return {HERE / "cli.md": "\n".join(cli_page()), HERE / "nodes.md": "\n".join(nodes_page())}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
