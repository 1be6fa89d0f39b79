"""Finds the workflows that some others call, among the files that lie beside theirs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...engine.errors import Refusal
from ...engine.workflow import Workflow
from ..program import Program
from ..sdk.json_input import MAX_JSON_BYTES
from .workflow_file import WorkflowChoice

Located = tuple[Path, Workflow]
"""A workflow, after the file that it is in."""


def with_callees(given: Iterable[Located]) -> list[Located]:
    """Adds their sub-workflows and error workflows, and those that these name in turn."""
    found = list(given)
    known = {workflow.id for _, workflow in found}
    files_in = cache(_files_in)
    for path, workflow in found:  # the list grows as it is read
        for called in sorted(_called_by(workflow) - known):
            if callee := next(_with_id(called, files_in(path.parent)), None):
                known.add(called)
                found.append(callee)
    return found


def _called_by(workflow: Workflow) -> set[str]:
    program = Program(workflow)
    needs = program.needs(program.reachable_nodes())
    called = {need.name for _, need in needs if need.kind == "workflow"}
    on_error = workflow.settings.get("errorWorkflow")
    return called | {str(on_error)} if on_error else called


def _files_in(folder: Path) -> dict[Path, WorkflowChoice]:
    """Nobody has named these files, so one that holds no workflow is passed over."""
    files: dict[Path, WorkflowChoice] = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, Refusal):
            if path.is_file() and path.stat().st_size <= MAX_JSON_BYTES:
                files[path] = WorkflowChoice(path.read_bytes(), path.stem)
    return files


def _with_id(workflow_id: str, files: dict[Path, WorkflowChoice]) -> Iterator[Located]:
    for path, choice in files.items():
        if choice.has(workflow_id):
            with suppress(Refusal):
                yield path, choice.for_id(workflow_id).workflow
