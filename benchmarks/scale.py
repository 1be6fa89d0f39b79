"""Many runs that wait: what they cost while they do, and how punctually they wake."""

import os
import statistics
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from client import WEBHOOK, runs_per_second
from msgspec import structs
from servers import stepfold, stepfold_server
from table import Row, at_least, at_most
from workflows import chain, node, run_words

from stepfold.engine.events import RunResumed, RunSuspended
from stepfold.runs.run import StoredRun
from stepfold.scheduler.drive.starting import new_run_id
from stepfold.store import open_store
from stepfold.store.log_format import first_link, from_row, to_rows
from stepfold.store.rows import Append, RunFilter, Write

WAITING = 1_000_000
DAY_MS = 86_400_000
RUNS_PER_COMMIT = 5000
LEAD_MS = 10_000
ROUNDS = 3


def many_waiting(folder: Path) -> Iterator[Row]:
    empty, full = folder / "empty", folder / "full"
    for each in (empty, full):
        each.mkdir()
    _add_waiting_runs(full, (_now() + DAY_MS + number for number in range(WAITING)))
    rounds = [[_figures(each) for each in (empty, full)] for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        few, many = (statistics.median(each[side][name] for each in rounds) for side in (0, 1))
        target = at_least(many / few, 0.8) if "runs/s" in name else at_most(many / few, 1.2)
        row: Row = {"What": name, "None waiting": few, f"{WAITING:,} waiting": many}
        yield row | {"Ratio": many / few, "Target": target}


def timers(folder: Path) -> Iterator[Row]:
    late = _lateness_ms(folder / "steady", range(0, 20_000, 10))
    p99 = statistics.quantiles(late, n=100)[98]
    yield {"Timers": "100 a second, 99th percentile", "Late, ms": p99, "Target": at_most(p99, 100)}
    last = max(_lateness_ms(folder / "burst", (number // 10 for number in range(10_000))))
    yield {"Timers": "10,000 in one second, the latest", "Late, ms": last, "Target": "each once"}


def _figures(folder: Path) -> dict[str, float]:
    with stepfold_server(folder) as server:
        figures = {
            "Start to first reply, s": server.start_s,
            "Memory when idle, MB": server.idle_mb(),
            "`webhook`, runs/s": runs_per_second(server.port, WEBHOOK),
        }
    listing = statistics.median(stepfold(folder, "runs").seconds for _ in range(5))
    return figures | {"`stepfold runs`, ms": 1000 * listing}


def _lateness_ms(folder: Path, offsets_ms: Iterable[int]) -> list[int]:
    folder.mkdir()
    first = _now() + LEAD_MS
    names = _add_waiting_runs(folder, (first + offset for offset in offsets_ms))
    with stepfold_server(folder), closing(open_store(str(folder / "stepfold.db"), "read")) as store:
        while store.census(_now()).statuses.get("waiting", 0) > 1:
            time.sleep(0.5)
        late: list[int] = []
        for name in names:
            entries = map(from_row, store.events(name))
            suspended, resumed = (
                e for e in entries if isinstance(e.event, RunSuspended | RunResumed)
            )
            late.append(resumed.at - suspended.event.until)
    assert min(late) >= 0, "a run woke early"
    return late


def _add_waiting_runs(folder: Path, due: Iterator[int]) -> list[str]:
    """One run really reaches its Wait. The others are copies of it, each with a time of its own."""
    document = chain(node("Wait", "wait", 1.1, amount=1, unit="days"), node("End", "noOp"))
    stepfold(folder, *run_words(folder, document, 1))
    with closing(open_store(str(folder / "stepfold.db"), "write")) as store:
        (row,) = store.runs(RunFilter())
        original = StoredRun(store, row.identity)
        *entries, last = original.unfold()
        payloads = {each: original.payloads.read(each) for each in store.digests(original.id)}

        def copy(until: int) -> Append:
            identity = structs.replace(row.identity, id=new_run_id(_now(), os.urandom))
            suspended = structs.replace(last, event=structs.replace(last.event, until=until))
            events = to_rows(identity.id, [*entries, suspended], first_link(identity.id))
            summary = structs.replace(row.summary, wake_at=until)
            return Append(identity, "benchmark", 0, events, summary, payloads, release=True)

        names: list[str] = []
        while appends := [copy(until) for until in islice(due, RUNS_PER_COMMIT)]:
            assert store.write([Write(appends)], 10) == [None]
            names += [each.identity.id for each in appends]
    return names


def _now() -> int:
    return time.time_ns() // 1_000_000
