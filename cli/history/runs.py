"""`runs`."""

from itertools import islice

import click

from ...audit.listing import listed_run
from ...audit.phrases import clock_time
from ...audit.search import Search
from ...store import location
from ...store.rows import RunRow
from ..options import common, formerly, store_if_any
from ..search_options import COUNT, runs_found, with_search
from ..terminal import note, print_json, print_table


@click.command(context_settings=formerly(workflow="of"))
@with_search
@click.option(
    "--limit",
    type=COUNT,
    metavar="N",
    help="At most so many; 0 is all. The default is 50 in a table, and 1,000 in JSON.",
)
@common
def runs(search: Search, limit: int | None, db: str, as_json: bool) -> None:
    """List runs, newest first."""
    most = (1000 if as_json else 50) if limit is None else limit
    with store_if_any(db) as store:
        rows = runs_found(store, search) if store else ()
        found = list(islice(rows, most + (limit is None) if most else None))
    shown = found[: most or None]

    if as_json:
        print_json([listed_run(row) for row in shown])
    elif shown:
        print_table(("RUN", "STATUS", "WORKFLOW", "STARTED", "STEPS", "AT"), map(_cells, shown))
    else:
        absent = f"No runs: there is no stepfold database at {location.shown(db)}."
        note("No runs." if store else absent)
    if limit is None and len(found) > len(shown):
        note(f"These are the newest {most:,}. Use --limit to see more.")


def _cells(row: RunRow) -> list[str]:
    identity, summary = row.identity, row.summary
    where = summary.node or ""
    if summary.status == "waiting" and summary.wake_at is not None:
        where += f", until {clock_time(summary.wake_at)}"
    if summary.held:
        where = f"{where} (held)".lstrip()
    if row.mended_by:
        where = f"{where} (mended by {row.mended_by})".lstrip()
    started = clock_time(identity.started_at)
    return [identity.id, summary.status, identity.workflow_name, started, str(summary.step), where]
