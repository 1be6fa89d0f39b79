"""`why`, `diff` and `verify`. They run nothing and write nothing."""

import sys
from collections.abc import Iterator
from contextlib import closing

import click

from ...audit import diff as diffs
from ...audit import verify as verifying
from ...audit import why as explaining
from ...audit.changes import MAX_CHANGES, ValueChange, value_shown
from ...audit.phrases import counted
from ...audit.search import Search, find_runs
from ...audit.verify import Verification
from ...runs.run import StoredRun, find_run
from ...store import open_store
from ..options import common, formerly, optional_run_argument, run_argument
from ..terminal import EXIT_FAILED, print_json, say, say_quoted
from .opening import opened_run

MAX_FAULTS_SHOWN = 10


@click.command(context_settings=formerly(output="from-output"))
@run_argument
@click.argument("node")
@click.option("--step", type=int, metavar="N", help="Its run at that step, or how it stood then.")
@click.option("--item", type=int, metavar="N", help="Follow that item back. The first is 0.")
@click.option(
    "--from-output",
    "output",
    type=click.IntRange(min=1),
    metavar="N",
    help="With --item: which output. The default is the first that has items.",
)
@common
def why(
    run_name: str,
    node: str,
    step: int | None,
    item: int | None,
    output: int | None,
    db: str,
    as_json: bool,
) -> None:
    """Say why a node ran when it did, or did not run.

    With --item, it follows one of the items that the node gave back to the trigger. If the node
    gave none, as when it failed, it follows one of those that it got.
    """
    if output is not None and item is None:
        raise click.UsageError("--from-output needs --item")
    with opened_run(db, run_name, step) as run:
        answer = explaining.why(run, node, step, item, output and output - 1)
    if as_json:
        print_json(answer)
        return
    for sentence in answer.sentences:
        say(sentence.text)
        say_quoted(sentence.traceback or "")


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if they differ, as `git diff` does.")
@common
def diff(first: str, second: str, exit_code: bool, db: str, as_json: bool) -> None:
    """Show the first step at which two runs part, and what differs."""
    with closing(open_store(db, "read")) as store:
        a, b = (StoredRun(store, find_run(store, name).identity) for name in (first, second))
        difference = diffs.Pairing(a, b).difference()
    if as_json:
        print_json(difference)
    else:
        for line in _difference_lines(difference):
            say(line)
    if exit_code and difference.parting:
        sys.exit(EXIT_FAILED)


def _difference_lines(difference: diffs.Difference) -> Iterator[str]:
    yield diffs.verdict_of(difference)
    if parting := difference.parting:
        yield f"  A ({difference.a}): {parting.a}"
        yield f"  B ({difference.b}): {parting.b}"
        yield from _change_lines("The data differs:", parting.changes)
        yield from _change_lines("The workflow differs there:", parting.edits)
    yield from diffs.caveats_of(difference)


def _change_lines(title: str, changes: list[ValueChange]) -> Iterator[str]:
    if changes:
        yield title
    for change in changes[:MAX_CHANGES]:
        yield f"  {change.path}: {value_shown(change.a)} in A, {value_shown(change.b)} in B"
    if len(changes) > MAX_CHANGES:
        yield "  and more"


@click.command()
@optional_run_argument
@common
def verify(run_name: str | None, db: str, as_json: bool) -> None:
    """Check that logs are whole, and that they follow the rules.

    It checks one run, or all. Keep the hashes that it prints elsewhere: they show later that a
    log has not been rewritten as a whole.
    """
    verdicts: list[Verification] = []
    with closing(open_store(db, "read")) as store:
        rows = find_runs(store, Search()) if run_name is None else [find_run(store, run_name)]
        for verdict in filter(None, (verifying.verify(store, row.identity.id) for row in rows)):
            verdicts.append(verdict)
            if not as_json:
                _print_verdict(verdict)

    faulty = sum(bool(verdict.faults) for verdict in verdicts)
    if as_json:
        print_json(verdicts)
    elif run_name is None:
        say(f"{counted(len(verdicts), 'run')} checked, {faulty or 'none'} with faults.")
    if faulty:
        sys.exit(EXIT_FAILED)


def _print_verdict(verdict: Verification) -> None:
    log = f"{counted(verdict.events, 'event')}, last hash {verdict.last_hash or 'unreadable'}"
    word, colour = ("FAULTY", "red") if verdict.faults else ("ok", None)
    say(f"{verdict.run}  {word}  {log}", colour)
    for fault in verdict.faults[:MAX_FAULTS_SHOWN]:
        say(f"  {fault}", "red")
    if (more := len(verdict.faults) - MAX_FAULTS_SHOWN) > 0:
        say(f"  and {more:,} more, which --json lists", "red")
    if verdict.is_erased:
        say("  Its data has been erased, so only its events were checked.")
    if verdict.redacted:
        payloads = counted(len(verdict.redacted), "payload")
        say(f"  An export masked resume tokens in {payloads}, which the log cannot vouch for.")
