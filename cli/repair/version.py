"""The version of its workflow that a run is to go on under: a file's, or the deployed one."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import click
from msgspec import Struct

from ...engine.errors import NotFound, Refusal, errors_about
from ...nodes.loading.workflow_file import WorkflowChoice
from ...nodes.program import Program
from ...scheduler import Runtime
from ...store.rows import RunRow
from ..inputs import app_document, read_bytes, tell_of_draft, workflow_to_run
from ..options import option_group


class Version(Struct, frozen=True):
    for_run: Callable[[Runtime, RunRow], Program]
    """Raises `NotFound` if there is none."""
    lack: str
    """Why --all then leaves the run out."""

    def exclusion(self, runtime: Runtime, row: RunRow) -> str | None:
        try:
            is_other = self.for_run(runtime, row).workflow.id != row.identity.workflow
        except NotFound:
            is_other = True
        except Refusal:
            is_other = False  # each of its runs is refused, with the reason
        return self.lack if is_other else None


def _version(file: str | None, deployed: bool) -> Version | None:
    if file is None:
        return Version(_deployed, "not deployed") if deployed else None
    if deployed:
        raise click.UsageError("Give either --workflow or --deployed.")
    return Version(_in_file(file), "of another workflow")


with_version = option_group(
    "version",
    _version,
    click.option(
        "--workflow",
        "file",
        metavar="FILE",
        help="Go on under the version in this file, which may be an export of many workflows.",
    ),
    click.option("--deployed", is_flag=True, help="Go on under the version that is deployed."),
)
"""Put it below `with_settings`, which loads `--app`."""


def _deployed(runtime: Runtime, row: RunRow) -> Program:
    return runtime.repairs.deployed_version(row.identity.id)


def _in_file(path: str) -> Callable[[Runtime, RunRow], Program]:
    with errors_about(path):
        if app_document(path):
            program = Program(workflow_to_run(path).workflow)
            return lambda runtime, row: program
        if path != "-" and not (Path(path).suffix or Path(path).exists()):
            raise Refusal("there is no such file. To choose the runs of a workflow, use --of")
        choice = WorkflowChoice(read_bytes(path), Path(click.format_filename(path)).stem)

    @cache
    def read(workflow_id: str) -> Program:
        with errors_about(path):
            return Program(tell_of_draft(choice.for_id(workflow_id)).workflow)

    if choice.is_single:
        program = read("")
        return lambda runtime, row: program
    return lambda runtime, row: read(row.identity.workflow)
