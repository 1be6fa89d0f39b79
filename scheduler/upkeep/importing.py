"""Adds an exported run to the store. If it is unfinished, it is held."""

from ...audit.archive import ExportedRun
from ...engine import reasons
from ...engine.data import Millis
from ...engine.decide import decide
from ...engine.errors import Refusal
from ...engine.events import Entry
from ...engine.fold import fold
from ...engine.outcomes import Erase, Hold
from ...store.formats import UNKNOWN_ERASER
from ...store.interface import Conflict, Store, write_now
from ...store.log_format import to_rows
from ...store.removing import without_strays
from ...store.rows import IMPORTS, Append, Change, Write, summary_of
from ...store.staging import in_stages


def import_run(store: Store, run: ExportedRun, now: Millis) -> bool:
    """False if the store has all of it already."""
    rows, last, state = list(run.rows), run.rows[-1], run.state
    outcome = Erase(UNKNOWN_ERASER) if run.verdict.is_erased else Hold(reasons.Imported())
    for event in decide(run.workflow, state, outcome, now).events:
        fold(state, event, now)
        rows += to_rows(last.run, [Entry(state.seq, state.step, now, event)], last.hash)

    append = Append(run.identity, None, 0, rows, summary_of(state), {**run.payloads}, release=True)
    mark = Change(IMPORTS, last.run, last.hash.hex().encode())
    try:
        for stage in without_strays(store, last.run):  # it may have been pruned only in part
            write_now(store, stage)
        for stage in in_stages(store, Write([append], run.workflows, [mark])):
            write_now(store, stage)
    except Conflict:
        for stage in without_strays(store, last.run):
            write_now(store, stage)
        if next(store.events(last.run, last.seq - 1), None) == last:
            return False
        raise Refusal(
            f"run {last.run} is here already, and its log lacks some of the file's events. "
            "Import the file into another database, with --db"
        ) from None
    return True
