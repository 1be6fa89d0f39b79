"""How the cost of one run grows with its size."""

import asyncio
import gc
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from servers import stepfold
from table import Row, at_least, at_most
from workflows import Json, chain, copy_n, loop, node, run_words

from stepfold.cli.main import YOUNG_OBJECTS
from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.sdk.items import Item
from stepfold.scheduler.plans import make_plan
from stepfold.scheduler.runtime import Runtime
from stepfold.scheduler.settings import Settings
from stepfold.store import open_store
from stepfold.store.rows import RunFilter

REPEATS = 5
LONG_RUN_STEPS = 200_000

SHAPES: dict[str, tuple[int, Callable[[int], tuple[Json, int]]]] = {
    "rounds": (1000, lambda size: (loop(), size)),
    "items": (10_000, lambda size: (chain(*map(copy_n, "ABCDE")), size)),
    "nodes": (200, lambda size: (chain(*map(copy_n, map(str, range(size)))), 1)),
}


class Cost(NamedTuple):
    ms: float
    """From the start of the run until its end is on disk, in a process that is running."""
    peak_mb: float
    disk_bytes: float
    item_bytes: float
    steps: float


def tenfold(folder: Path) -> Iterator[Row]:
    costs: dict[str, Cost] = {}
    for name, (size, make) in SHAPES.items():
        small, costs[name] = (_median_cost(folder, *make(each)) for each in (size, 10 * size))
        took, memory, disk, *_ = (
            large / less for large, less in zip(costs[name], small, strict=True)
        )
        row: Row = {"Growth": f"{size:,} to {10 * size:,} {name}", "Time": took, "Memory": memory}
        yield row | {"Bytes": disk, "Target": at_most(max(took, memory, disk), 12)}

    cost = costs["rounds"]
    rate = 1000 * cost.steps / cost.ms
    cost = _cost(folder, loop(body=20), 500)
    size = (cost.disk_bytes - cost.item_bytes) / cost.steps
    yield {"What": "Steps a second in a loop", "Figure": rate, "Target": at_least(rate, 3000)}
    yield {"What": "Bytes a Set, besides items", "Figure": size, "Target": at_most(size, 1000)}


def long_run(folder: Path) -> Iterator[Row]:
    pause = node("Wait", "wait", 1.1, amount=1, unit="days")
    stepfold(folder, *run_words(folder, loop(pause), LONG_RUN_STEPS // 2))
    steps = range(1, LONG_RUN_STEPS, LONG_RUN_STEPS // 7)
    replay = max(stepfold(folder, "replay", "last", "--step", step).seconds for step in steps)
    resume = stepfold(folder, "resume", "last", "--now").seconds
    for command, seconds in [("`replay`, the slowest of 8 steps", replay), ("`resume`", resume)]:
        yield {"At 200,000 steps": command, "Seconds": seconds, "Target": at_most(seconds, 1)}


def _median_cost(parent: Path, document: Json, items: int) -> Cost:
    costs = [_cost(parent, document, items) for _ in range(REPEATS)]
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _cost(parent: Path, document: Json, items: int) -> Cost:
    with TemporaryDirectory(dir=parent) as name:
        db = Path(name, "stepfold.db")
        took = stepfold(db.parent, *run_words(db.parent, document, items))
        with closing(open_store(str(db), "read")) as store:
            (row,) = store.runs(RunFilter())
            run = row.identity.id
            item_bytes = sum(len(store.payload(run, each) or b"") for each in store.digests(run))
        ms = 1000 * asyncio.run(_seconds(db.with_name("timed.db"), document, items))
        return Cost(ms, took.peak_mb, db.stat().st_size, item_bytes, row.summary.step)


async def _seconds(db: Path, document: Json, items: int) -> float:
    gc.set_threshold(YOUNG_OBJECTS)
    plan = make_plan(read_workflow(document, "timed"))
    given = [Item({"n": n}) for n in range(items)]
    async with Runtime(Settings(str(db)), open_store(str(db), "create")) as runtime:
        began = time.perf_counter()
        run_id, _ = await runtime.start(plan, given)
        await runtime.settled(run_id)
        assert runtime.row(run_id).summary.status == "success"
        return time.perf_counter() - began
