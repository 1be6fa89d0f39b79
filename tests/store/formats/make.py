"""Writes the fixture of the present format, when that is released. Never run it again for it.

PYTHONPATH=tests python tests/store/formats/make.py
"""

import gzip
import tempfile
from pathlib import Path

from stepfold.engine.outcomes import PROCEED
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.drive.starting import begin_run, draft_run
from stepfold.scheduler.settings import Intervals
from stepfold.scheduler.vault.credentials import Label
from stepfold.store.sqlite.schema import FORMAT_VERSION
from support import VirtualClock, chain, complete, node, plan_of, running, setter, workflow
from support.deployed import call, callee, deploy, ms, schedule
from support.graphs import ITEMS, condition, failing, loop, merge, wait

HERE = Path(__file__).parent
KEY = "a key for tests, which guards nothing at all"

BUSY = workflow(
    [loop("Loop", 2), condition("If", "is_odd"), merge("Merge"), setter("End", {"done": "yes"})],
    [
        "Start > Loop",
        "Loop:1 > If",
        "If:0 > Merge:0",
        "If:1 > Merge:1",
        "Merge > Loop",
        "Loop > End",
    ],
)
DONE = setter("End", {"done": "yes"})
RUNS = {
    "finished": BUSY,
    "failed": chain(failing("Stop", retryOnFail=True)),
    "timer": chain(wait("Wait", 3, "days"), DONE),
    "callback": chain(node("Wait", "wait", 1.1, {"resume": "webhook"}), DONE),
    "parent": chain(call("child"), DONE),
}


async def fill(db):
    db.with_name(f"{db.name}.key").write_text(KEY)
    async with running(
        db, VirtualClock(ms("2020-01-01T12:00")), intervals=Intervals(snapshot_events=20)
    ) as runtime:
        services = runtime.services
        services.owner = "a process long gone"
        monthly = chain(start=schedule({"field": "months"}), id="monthly", active=False)
        await deploy(runtime, callee("child", wait("Wait", 3, "days")), monthly)
        await services.vault.put({Label("1", "Shop", "httpBearerAuth"): {"token": "not a secret"}})
        for key, document in RUNS.items():
            run_id, _ = await runtime.start(plan_of(document), items_from(ITEMS), key)
            await runtime.settled(run_id)
        crashed = begin_run(
            draft_run(services, plan_of(BUSY), "cli"), items_from(ITEMS), key="crashed"
        )
        crashed.decide(PROCEED)  # its first node has begun, and nobody drives it
        await crashed.commit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        complete(fill(Path(folder, "stepfold.db")))
        data = Path(folder, "stepfold.db").read_bytes()
    (HERE / f"{FORMAT_VERSION}.db.gz").write_bytes(gzip.compress(data, mtime=0))
