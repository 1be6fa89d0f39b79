"""`export` and `import`."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import click

from ...audit.archive import ENDING, ExportedRun, export_run
from ...audit.archive_format import read_archive
from ...audit.phrases import counted
from ...engine.errors import Refusal, errors_about
from ...runs.run import find_run
from ...store import open_store
from ...store.location import is_url
from ...store.spool import Spool
from ..inputs import opened
from ..options import command_line, common, run_argument
from ..terminal import note, output, print_json, say


@click.command()
@run_argument
@click.option(
    "--output",
    "-o",
    "path",
    metavar="FILE",
    help="A new file, or - for standard output.  [default: RUN.stepfold.json]",
)
@common
def export(run_name: str, path: str | None, db: str, as_json: bool) -> None:
    """Write a run, with its workflow and its data, to one file.

    The file holds no credential and no resume token, but it does hold every item.
    """
    with closing(open_store(db, "read")) as store:
        parts, verdict = export_run(store, find_run(store, run_name).identity)
    path = path or verdict.run + ENDING
    if path == "-":
        for part in parts:
            output(part, newline=False)
    else:
        with errors_about(path):
            write_new(path, parts)
        if as_json:
            print_json({"file": path, "verdict": verdict})
        else:
            say(f"Run {verdict.run} is in {path}, with {counted(verdict.events, 'event')}.")
    if verdict.redacted:
        note(f"Resume tokens are masked in {counted(len(verdict.redacted), 'payload')}.")


def write_new(path: str, parts: Iterable[bytes]) -> None:
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(parts)
    except OSError as error:
        raise Refusal(f"cannot write it: {error.strerror}") from None


@click.command("import")
@click.argument("path", metavar="FILE")
@common
def import_(path: str, db: str, as_json: bool) -> None:
    """Verify an exported run, and add it to the database.

    If it is unfinished, it is held: it does nothing until you release it.
    """
    from ...scheduler import Runtime, Settings  # `export` starts faster without them

    with errors_about(path), opened(path) as file:
        exported = ExportedRun(read_archive(file.read, Spool([] if is_url(db) else [Path(db)])))
    run_id = exported.identity.id
    with Runtime.open(Settings(db), "create", uses_key=False) as runtime, errors_about(path):
        is_new = runtime.upkeep.import_run(exported)
        row = runtime.store.run(run_id)
    if as_json:
        print_json({"id": run_id, "is_new": is_new, "verdict": exported.verdict})
    elif not is_new:
        say(f"Run {run_id} is here already.")
    else:
        say(f"Run {run_id} of {exported.identity.workflow_name} is verified and imported.")
    if is_new and row and row.summary.held:
        note(f"It is unfinished, and held. To let it go on: {command_line(db, 'release', run_id)}")
