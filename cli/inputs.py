"""Reads the files and the JSON that commands are given."""

import json
import os
import shlex
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

import click

from ..engine.errors import Refusal, did_you_mean, errors_about
from ..nodes.loading.workflow_file import WorkflowFile, read_workflow, read_workflows
from ..nodes.sdk.items import Item
from ..nodes.sdk.json_input import MAX_JSON_BYTES, items_from, parse_json
from ..nodes.sdk.values import JsonObject, Value
from .apps import app_workflows
from .terminal import note

T = TypeVar("T")


@contextmanager
def opened(path: str) -> Generator[IO[bytes]]:
    """`-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            yield file
    except OSError as error:
        hint = _similar_file(Path(path)) if isinstance(error, FileNotFoundError) else ""
        raise Refusal(f"cannot read it: {error.strerror}{hint}") from None


def _similar_file(missing: Path) -> str:
    with suppress(OSError):
        return did_you_mean(missing.name, (each.name for each in missing.parent.glob("*.json")))
    return ""


def read_bytes(path: str, limit: int = MAX_JSON_BYTES) -> bytes:
    """It reads just enough of an oversized file for it to be refused."""
    with opened(path) as file:
        return file.read(limit + 1)


def app_document(path: str) -> JsonObject | None:
    """The name of a workflow of `--app` can stand for a file."""
    if path in (built := app_workflows()):
        return built[path].document
    if path.endswith(".py"):
        raise Refusal(f"for Python, give the name of a workflow and add --app {path}")
    if built and path != "-" and not Path(path).exists():
        raise Refusal(f"it is no file, and no workflow of the app, which has {', '.join(built)}")
    return None


def workflows_in(path: str, only: str | None = None) -> list[WorkflowFile]:
    if document := app_document(path):
        return [read_workflow(document, path)]
    return read_workflows(read_bytes(path), Path(click.format_filename(path)).stem, only)


def one_workflow(path: str, name: str | None = None) -> WorkflowFile:
    """`name` chooses among the workflows of an export."""
    files = workflows_in(path, name)
    chosen = [file for file in files if name in (None, file.workflow.id, file.workflow.name)]
    if len(chosen) == 1:
        return chosen[0]
    names = ", ".join(f"{file.workflow.id} ({file.workflow.name})" for file in files[:10])
    found = (
        f"{len(chosen)} workflows" if name is None else f"{len(chosen)} workflows named {name!r}"
    )
    raise Refusal(f"it holds {found}. Choose one with --choose: {names}")


def workflow_to_run(path: str, name: str | None = None) -> WorkflowFile:
    return tell_of_draft(one_workflow(path, name))


def tell_of_draft(file: WorkflowFile) -> WorkflowFile:
    """Tells the user which version that is, if the file has a draft."""
    if file.notice:
        note(f"Note: {file.notice}.", "yellow")
    return file


def given_items(
    option: str, given: str | None, to_items: Callable[[Value], list[Item]] = items_from
) -> list[Item] | None:
    return None if given is None else given_json(option, given, to_items)


def given_json(option: str, given: str, convert: Callable[[Value], T]) -> T:
    """JSON, or `@FILE`."""
    is_file = given.startswith("@")
    if not given.lstrip().startswith(("@", "{", "[")) and os.path.isfile(given):  # noqa: PTH113
        raise Refusal(f"{option} takes JSON. To read that file, write {option} @{given}")
    with errors_about(f"{option} {given}" if is_file else option):
        return convert(parse_json(read_bytes(given[1:])) if is_file else _typed_json(given))


def given_pins(pins: Iterable[tuple[str, str]], convert: Callable[[str, Value], T]) -> dict[str, T]:
    """By node, what `convert` makes of the JSON in each file of `--pin`."""
    pinned: dict[str, T] = {}
    for node, path in pins:
        with errors_about(f"--pin {node}={path}"):
            pinned[node] = convert(node, parse_json(read_bytes(path)))
    return pinned


def _typed_json(given: str) -> Value:
    try:
        return parse_json(os.fsencode(given))
    except Refusal:
        if given in ("True", "False", "None"):
            raise Refusal("it is not JSON, which has true, false and null") from None
        if not given[:1].isalpha():
            raise
        quoted = shlex.quote(json.dumps(given, ensure_ascii=False))
        raise Refusal(f"it is not JSON. A text needs quotes of its own: {quoted}") from None
