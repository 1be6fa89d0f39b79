"""How long `stepfold rehearse` takes for a thousand runs of 20 steps."""

import asyncio
import json
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from client import WrongReply
from servers import STEPFOLD
from service import row
from table import Row, at_most
from workflows import Json, assign, chain, code, condition, http, node

from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.sdk.items import Item
from stepfold.scheduler.plans import make_plan
from stepfold.scheduler.runtime import Runtime
from stepfold.scheduler.settings import Settings
from stepfold.store import open_store

RUNS = 1000
RECORDED_AT_ONCE = 50
TARGET_S = 10


def orders(total: str = "amount * 1.2", note: str = "Thanks") -> Json:
    """A trigger, 13 Sets, 3 Ifs, a Code node and 2 calls. The last Set reads the clock."""

    def text(name: str, value: str) -> Json:
        return assign(name, keep=True, **{name.lower(): ("string", f"={value}")})

    def check(name: str, value: str, least: int) -> Json:
        return node(name, "if", 2.2, conditions=condition(f"={{{{ {value} }}}}", "gte", least))

    summing = f"""return items.map(({{ json }}) => {{
        const {{ amount }} = json;
        return {{ json: {{ ...json, total: {total} }} }};
    }})"""
    body = {"sendBody": True, "specifyBody": "json", "jsonBody": "={{ $json }}"}
    return chain(
        text("Source", "shop"),
        check("Has id", "$json.id", 0),
        http("Customer", "/rows/{{ $json.id }}"),
        text("Domain", "{{ $json.email.split('@')[1] }}"),
        text("Town", "{{ $json.city.toUpperCase() }}"),
        text("Channel", "{{ $('Source').item.json.source }}"),
        check("Has amount", "$json.amount", 0),
        code("Total", summing),
        text("Size", "{{ $json.total > 5000 ? 'large' : 'small' }}"),
        text("Label", "{{ $json.name }} in {{ $json.town }}"),
        text("Day", "{{ DateTime.fromISO($json.placed).toFormat('yyyy-MM-dd') }}"),
        text("Currency", "EUR"),
        http("Order", "/orders", method="POST", **body),
        check("Has receipt", "$json.receipt.length", 1),
        text("Status", "ordered"),
        text("Greeting", f"{note}, {{{{ $json.name }}}}"),
        text("Link", "https://example.com/{{ $json.receipt }}"),
        text("Summary", "{{ $json.label }}: {{ $json.total }} {{ $json.currency }}"),
        text("At", "{{ $now.toISO() }}"),
    )


CHANGES: dict[str, tuple[Json, int]] = {
    "None": (orders(), RUNS),
    "The code is rewritten, to the same effect": (orders(total="1.2 * amount"), RUNS),
    "A Set gives other data in every run": (orders(note="Thank you"), 0),
    "Every run would send another order": (orders(total="amount * 1.2 + 5"), 0),
}
"""Each with the number of runs that must come out the same."""


def a_thousand_runs(folder: Path) -> Iterator[Row]:
    asyncio.run(record(folder / "stepfold.db"))
    words = [STEPFOLD, "rehearse", "workflow.json", "--limit", str(RUNS), "--json"]
    for change, (document, same) in CHANGES.items():
        (folder / "workflow.json").write_text(json.dumps(document))
        began, cpu_before = time.perf_counter(), _cpu_seconds()
        printed = subprocess.run(words, cwd=folder, capture_output=True, check=False).stdout
        seconds, cpu = time.perf_counter() - began, _cpu_seconds() - cpu_before
        found = [run["same"] for run in json.loads(printed)["runs"]]
        if (len(found), sum(found)) != (RUNS, same):
            raise WrongReply(f"{sum(found)} of {len(found)} runs are the same, and not {same}")
        figures: Row = {"Change": change, "Seconds": seconds, "Processor, s": cpu}
        yield figures | {"Target": at_most(seconds, TARGET_S)}


async def record(db: Path) -> None:
    plan = make_plan(read_workflow(orders(), "orders"), None, None)
    with closing(open_store(str(db), "create")) as store:
        async with Runtime(Settings(str(db)), store) as runtime:

            async def run(number: int) -> None:
                run_id, _ = await runtime.start(plan, [Item(row(number))])
                await runtime.settled(run_id)

            for first in range(0, RUNS, RECORDED_AT_ONCE):
                await asyncio.gather(*map(run, range(first, first + RECORDED_AT_ONCE)))


def _cpu_seconds() -> float:
    """Of the commands that have ended, with the processes that ran their JavaScript."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
