"""Opens the run that a command names."""

from collections.abc import Generator
from contextlib import closing, contextmanager

from ...audit.phrases import clock_time
from ...engine.events import RunErased
from ...runs.run import StoredRun, check_step, find_run
from ...store import open_store
from ...store.formats import FIRST_TO_LOG_ERASURES
from ...store.interface import Store
from ...store.log_format import from_row
from ...store.rows import EventRow
from ..terminal import note


@contextmanager
def opened_run(db: str, run_name: str, step: int | None = None) -> Generator[StoredRun]:
    """The run before any of its events is folded. `step` is checked to be one of its steps."""
    with closing(open_store(db, "read")) as store:
        row = find_run(store, run_name)
        # The sweep that ends a run belongs to a step that never comes.
        last = next(store.events(row.identity.id, row.summary.seq - 1), None)
        if last is None or step != last.step:
            check_step(row, step)
        run = StoredRun(store, row.identity)
        if run.payloads.is_erased:
            fate = _fate(store, last)
            note(f"The data of run {run.id} {fate}. Only its decisions remain.", "yellow")
        yield run


def _fate(store: Store, last: EventRow | None) -> str:
    if last and isinstance(event := from_row(last).event, RunErased):
        return f"has been erased by {event.by} at {clock_time(last.at)}"
    if store.format < FIRST_TO_LOG_ERASURES:
        return "has been erased"
    return "is gone, though its log has no erasure"
