"""Runs whose branches run in parallel, in an order that is the same each time."""

from .deployed import DAY_MS, work_off
from .graphs import merge, wait
from .running import Finished, FrozenClock, complete, plan_of, running
from .workflows import node, setter, workflow


def branches(nodes, links, width=8, order="v1"):
    """The nodes are drawn from top to bottom, which is n8n's order for siblings."""
    drawn = [{"position": [200, 150 * n]} | each for n, each in enumerate(nodes)]
    return workflow(drawn, links, order, {"maxParallel": width})


def side_by_side(width=8):
    """Two Waits, a node that reads the first one's branch, and a join that is fed early."""
    nodes = [
        wait("Long", 3, "days") | {"position": [200, 0]},
        node("Price", position=[400, 0]),
        wait("Short", 1, "days") | {"position": [200, 160]},
        setter("Reader", {"seen": "={{ $('Price').isExecuted }}"}) | {"position": [200, 320]},
        node("Quick", position=[200, 480]),
        merge("Merge", position=[600, 240]),
    ]
    links = ["Start > Long", "Long > Price", "Price > Merge:0", "Start > Short", "Start > Reader"]
    return branches(nodes, [*links, "Start > Quick", "Quick > Merge:1"], width)


def played(db, document, days=0):
    """The run as it stands after so many days, which pass one at a time."""

    async def go():
        async with running(db, clock := FrozenClock()) as runtime:
            run_id, _ = await runtime.start(plan_of(document))
            await work_off(runtime)
            for _ in range(days):
                clock.ms += DAY_MS
                await work_off(runtime)
            return Finished(runtime.store, run_id)

    return complete(go())
