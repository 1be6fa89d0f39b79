"""The options by which runs are found, for listing, repairing or pruning them."""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

import click

from ..audit.phrases import counted
from ..audit.search import Search, find_runs
from ..engine.data import Millis
from ..engine.errors import did_you_mean
from ..engine.events import Status
from ..nodes.sdk.moments import to_millis
from ..store.interface import Store
from ..store.rows import RunFilter, RunRow
from .options import Decorator, option_group
from .terminal import Pacer, note

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}

COUNT = click.IntRange(0, 10**9)
RUNS_READ_FOR_NAMES = 1000


def _age_ms(text: str) -> int | None:
    age = re.fullmatch(r"(\d{1,5}) ?([smhd])", text)
    return age and int(age[1]) * _UNIT_MS[age[2]]


def age(text: str) -> int:
    """The type of an option. click names the value after it in the help, as it does for `when`."""
    if (age_ms := _age_ms(text)) is None:
        raise click.BadParameter(f"{text!r} is not an age such as 30m, 12h or 7d")
    return age_ms


def when(text: str) -> Millis:
    if (age_ms := _age_ms(text)) is not None:
        return round(time.time() * 1000) - age_ms
    try:
        return to_millis(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        problem = f"{text!r} is neither an age (30m, 12h, 7d) nor a date (2030-01-31)"
        raise click.BadParameter(problem) from None


def pairs_option(*names: str, metavar: str, help: str) -> Decorator:
    """One that can be repeated, and whose values have an equals sign."""

    def pair(text: str) -> tuple[str, str]:
        left, sign, right = text.partition("=")
        if not sign:
            raise click.BadParameter(f"{text!r} is not {metavar}")
        return left, right

    return click.option(*names, multiple=True, type=pair, metavar=metavar, help=help)


of_option = click.option("--of", metavar="ID|NAME", help="Runs of this workflow.")
since_option = click.option("--since", type=when, help="Started since: 30m, 12h, 7d or a date.")
until_option = click.option("--until", type=when, help="Started before then.")


def _search(
    statuses: tuple[Status, ...],
    of: str | None,
    since: Millis | None,
    until: Millis | None,
    ended_since: Millis | None,
    key: str | None,
    node: str | None,
    error: str | None,
    containing: tuple[str, ...],
    whole_words: bool,
    labels: tuple[tuple[str, str], ...],
    parent: str | None,
    held: bool,
    mended: bool | None,
) -> Search:
    if whole_words and not containing:
        raise click.UsageError("--whole-words goes with --containing.")
    rows = RunFilter(
        statuses,
        of,
        since,
        until,
        ended_since,
        mended,
        key=key,
        node=node,
        parent=parent,
        is_held=held,
    )
    return Search(rows, error, dict(labels), containing, whole_words)


with_search = option_group(
    "search",
    _search,
    click.option(
        "--status",
        "statuses",
        multiple=True,
        type=click.Choice(get_args(Status)),
        help="Repeatable.",
    ),
    of_option,
    since_option,
    until_option,
    click.option("--ended-since", type=when, help="Ended since then."),
    click.option("--key", help="Started with this key."),
    click.option("--node", metavar="NODE", help="Waiting, failed or ended at this node."),
    click.option("--error", metavar="TEXT", help="With this text in their error."),
    click.option(
        "--containing",
        multiple=True,
        metavar="TEXT",
        help="With this text anywhere in their data. Repeat it to find any of several.",
    ),
    click.option("--whole-words", is_flag=True, help="With --containing: not within a word."),
    pairs_option("--label", "labels", metavar="KEY=VALUE", help="Execution Data."),
    click.option("--parent", metavar="ID", help="Started by this run."),
    click.option("--held", is_flag=True, help="Held, for whatever reason."),
    click.option(
        "--mended/--not-mended", default=None, help="Failed, and then retried with success."
    ),
)


def runs_found(store: Store, search: Search) -> Iterator[RunRow]:
    """As `find_runs`, and tells the user how far a long search has come."""
    note_if_unknown(store, search.rows.workflow)
    pacer, found = Pacer(), 0

    def tell(seen: int, size: int) -> None:
        data = f" and {size / 1e6:,.0f} MB" if size else ""
        pacer.note(lambda: f"Searched {counted(seen, 'run')}{data} so far, and found {found:,}.")

    for row in find_runs(store, search, tell):
        found += 1
        yield row


def note_if_unknown(store: Store, workflow: str | None) -> None:
    """A misspelt --of matches nothing, which would pass for there being nothing to do."""
    if workflow is None or store.runs(RunFilter(workflow=workflow, limit=1)):
        return
    recent = [row.identity for row in store.runs(RunFilter(limit=RUNS_READ_FOR_NAMES))]
    names = {name for each in recent for name in (each.workflow, each.workflow_name)}
    hint = did_you_mean(workflow, names) or "."
    note(f"Note: no run belongs to a workflow {workflow!r}{hint}", "yellow")
