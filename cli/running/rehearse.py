"""`rehearse`."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from ...audit.archive import ExportedRun, exports_at
from ...audit.phrases import counted
from ...audit.search import Search
from ...engine.errors import Refusal, errors_about
from ...nodes.loading.pin_data import pin_in
from ...nodes.program import Program
from ...runs.run import find_run
from ...scheduler import DEFAULT_REHEARSED_RUNS, Rehearsed, Runtime, Settings, report_of
from ...store.rows import Identity
from ...store.spool import Spool
from ..inputs import given_pins, one_workflow, tell_of_draft, workflows_in
from ..options import Decorator, choose_option
from ..search_options import pairs_option, with_search
from ..settings import only_reading, with_settings
from ..terminal import EXIT_FAILED, Pacer, print_json, say

Recorded = Identity | ExportedRun

rehearse_option = click.option(
    "--rehearse",
    is_flag=True,
    help=f"Deploy a workflow only if none of its latest {DEFAULT_REHEARSED_RUNS} runs would be "
    "different under it.",
)


def latest_option(what: str) -> Decorator:
    return click.option(
        "--limit",
        type=click.IntRange(1, 10**9),
        metavar="N",
        default=DEFAULT_REHEARSED_RUNS,
        show_default=True,
        help=f"At most so many {what} of each workflow, the latest first.",
    )


@click.command()
@click.argument("path", metavar="FILE")
@click.argument("run_names", metavar="[RUN]...", nargs=-1)
@choose_option
@with_search
@latest_option("runs")
@pairs_option(
    "--pin",
    "pins",
    metavar="NODE=FILE",
    help="Where the log cannot answer the node, it gives the items in this JSON file, or a "
    "requested step its value.",
)
@with_settings
def rehearse(
    path: str,
    run_names: tuple[str, ...],
    name: str | None,
    search: Search,
    limit: int,
    pins: tuple[tuple[str, str], ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Run a workflow against recorded runs, and say what would be different.

    Inputs, replies, callbacks, time and randomness come from each run's log. Nothing is sent,
    nothing is stored, and Waits take no time. It exits 1 if any run differs.

    Without RUN, it takes the latest runs of the same workflow that the options match. A RUN may
    also be an exported run's file, or a folder of those.
    """
    if run_names and search != Search():
        raise click.UsageError("Give either RUN, or the options that choose runs.")
    with errors_about(path):
        files = [one_workflow(path, name)] if name else workflows_in(path)
    programs = [Program(tell_of_draft(file).workflow) for file in files]
    if len(programs) > 1 and (pins or search.rows.workflow):
        raise Refusal(f"{path} holds {len(programs):,} workflows. Choose one with --choose")
    pinned = given_pins(pins, partial(pin_in, programs[0].workflow))

    async def work(runtime: Runtime) -> list[Rehearsed]:
        named = [*_named(runtime, run_names)]
        # A file of one workflow may be a copy under another id.
        unknown = {*map(_workflow_of, named)} - {each.workflow.id for each in programs}
        if unknown and programs[1:]:
            raise Refusal(f"{path}: none of its workflows has the id {min(unknown)!r}")
        found, pacer = list[Rehearsed](), Pacer()
        for program in programs:
            own = [r for r in named if not programs[1:] or _workflow_of(r) == program.workflow.id]
            runs = own if run_names else runtime.rehearsals.latest(program, search, limit)
            if runs:
                with errors_about(path):
                    async for each in runtime.rehearsals.rehearse(program, runs, pinned):
                        found.append(each)
                        pacer.note(lambda: f"Rehearsed {counted(len(found), 'run')} so far.")
        return found

    if not (found := only_reading(settings, work)):
        which = repr(programs[0].workflow.id) if len(programs) == 1 else "its workflows"
        raise Refusal(
            "no run matches"
            if search != Search()
            else f"there are no runs of {which}. To take those of another workflow, use --of"
        )
    print_findings(found, as_json)
    if not all(run.same for run in found):
        sys.exit(EXIT_FAILED)


def print_findings(runs: Sequence[Rehearsed], as_json: bool) -> None:
    if as_json:
        print_json({"runs": runs})
    else:
        for line in report_of(runs):
            say(line)


def _named(runtime: Runtime, names: Sequence[str]) -> Iterator[Recorded]:
    spool = Spool()
    for name in names:
        if name != "last" and (Path(name).exists() or not name.isalnum()):
            yield from exports_at(Path(name), spool)
        else:
            yield find_run(runtime.store, name).identity


def _workflow_of(run: Recorded) -> str:
    return (run if isinstance(run, Identity) else run.identity).workflow
