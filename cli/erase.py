"""`erase` and `erasures`."""

import sys

import click
import msgspec

from ..audit.phrases import clock_time, counted
from ..audit.search import Search
from ..engine.errors import Refusal, errors_about
from ..nodes.sdk.json_input import parse_json
from ..nodes.sdk.moments import to_millis
from ..runs.run import find_run
from ..scheduler import ErasedRun, Erasure, Incomplete, Runtime, Settings
from .inputs import read_bytes
from .options import common, operator
from .repair.selection import all_option, dry_run_option
from .search_options import runs_found, with_search
from .settings import operate, with_key_file
from .terminal import EXIT_FAILED, note, print_json, print_list, say


@click.command()
@click.argument("run_names", metavar="[RUN]...", nargs=-1)
@all_option
@with_search
@click.option("--from", "file", metavar="FILE", help="The runs that `erasures --json` has listed.")
@dry_run_option
@click.option("--yes", is_flag=True, help="With --all at a terminal: do not ask first.")
@with_key_file
def erase(
    run_names: tuple[str, ...],
    is_all: bool,
    search: Search,
    file: str | None,
    dry_run: bool,
    yes: bool,
    settings: Settings,
    as_json: bool,
) -> None:
    """Remove the data of runs from the disk, and keep their decisions.

    It reaches what a run put in an agent's memory or a vector store, and names the related runs
    that may still hold a copy. If a part cannot be done, or a run that matches has not finished,
    it exits with 1: erase again later. It is safe while a server is running. It reads the whole
    database, so erase many runs with one command.
    """
    if [bool(run_names), is_all, file is not None].count(True) != 1 or is_all == (
        search == Search()
    ):
        raise click.UsageError("Give RUN, or --all with options that narrow it, or --from.")
    settings = msgspec.structs.replace(settings, role="receiver")
    earlier = None if file is None else _erasures_in(file)
    if earlier is not None and not dry_run:
        operate(settings, lambda r: r.upkeep.end(earlier, operator()))

    with Runtime.open(settings, "read" if dry_run else "write", uses_key=False) as runtime:
        upkeep, store, fault = runtime.upkeep, runtime.store, None
        try:
            if earlier is not None:
                done = upkeep.erase_again(earlier, dry_run=dry_run)
            elif is_all:
                found = [*runs_found(store, search)]
                if not (dry_run or yes) and sys.stdin.isatty():
                    _confirm(runtime, upkeep.erase_found(found, operator(), dry_run=True))
                done = upkeep.erase_found(found, operator(), dry_run=dry_run)
            else:
                rows = [find_run(store, name) for name in run_names]
                done = upkeep.erase(rows, operator(), dry_run=dry_run)
        except Incomplete as incomplete:
            done, fault = incomplete.erasure, str(incomplete)
        if as_json:
            print_json(done)
        else:
            _tell(runtime, done, is_dry=dry_run, is_partial=fault is not None)

    if not run_names:
        note(f"{'Would erase' if dry_run else 'Erased'} {counted(len(done.erased), 'run')}.")
    if done.unfinished:
        left = counted(len(done.unfinished), "unfinished run")
        note(f"Left out: {left}. Cancel each or let it end, and then erase again.", "red")
    if fault:
        note(f"Error: {fault}", "red")
    if fault or done.unfinished:
        sys.exit(EXIT_FAILED)
    if done.erased and not dry_run:
        note(
            "What a run put in static data or a data table, or sent to a service, stays.", "yellow"
        )


def _erasures_in(path: str) -> list[ErasedRun]:
    subject = f"{path}: it must be the output of `stepfold erasures --json`"
    with errors_about(subject, msgspec.ValidationError, Refusal):
        return msgspec.convert(parse_json(read_bytes(path)), list[ErasedRun])


def _confirm(runtime: Runtime, planned: Erasure) -> None:
    for name in planned.erased:
        note(_described(runtime, name))
    if planned.erased:
        question = f"Erase the data of {counted(len(planned.erased), 'run')}? It cannot be undone."
        click.confirm(question, abort=True, err=True)


def _tell(runtime: Runtime, done: Erasure, *, is_dry: bool, is_partial: bool) -> None:
    for name in done.erased:
        erased = f"The data of run {name} is {'partly ' * is_partial}erased."
        say(_described(runtime, name) if is_dry else erased)
    for copy in done.copies:
        say(f"Run {copy.id}, {copy.relation} of {copy.of}, may still hold a copy.", "yellow")
    for name in done.unfinished:
        say(f"Run {name} has not finished, so it keeps its data.", "red")


def _described(runtime: Runtime, run_id: str) -> str:
    if (row := runtime.store.run(run_id)) is None:
        return f"{run_id}  pruned"
    started = clock_time(row.identity.started_at)
    return f"{run_id}  {row.identity.workflow_name}, {row.summary.status}, started at {started}"


@click.command()
@common
def erasures(db: str, as_json: bool) -> None:
    """List the runs that have been erased, by whom and when.

    Keep the output of --json beside your backups. After you restore one, give it to
    `erase --from`. It holds none of the erased data.
    """
    # A database that is not there is an error, or a wrong path would pass for an empty list.
    with Runtime.open(Settings(db), "read", uses_key=False) as runtime:
        listed = runtime.upkeep.erasures()
    rows = [(each.id, clock_time(to_millis(each.at)), each.by) for each in listed]
    print_list(as_json, listed, ("RUN", "ERASED", "BY"), rows, "No run has been erased.")
