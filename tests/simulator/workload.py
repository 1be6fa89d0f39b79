"""The workflows that a seed picks, and the nodes through which they reach the pretend world."""

import copy
import zlib

from stepfold.nodes.each_item import NO_PARAMETERS, each_item
from stepfold.nodes.errors import NodeError
from stepfold.nodes.items import Item
from stepfold.nodes.node_type import NodeType
from support import chain, node, setter
from support.deployed import call, callee, schedule
from support.graphs import failing, random_workflow, wait

TICK_S = 4


class Probe(NodeType):
    versions = (1,)

    async def call(self, context, item, request):
        process = context.host.resources.process
        place = (context.run.id, self.node.name, context.run_index, item)

        async def send(request, key):
            return await process.simulation.world.answer(process, place, request, key)

        reply = await context.host.call(item, "probe", request, send, dict, lambda r: r["ok"])
        if not reply["ok"]:
            raise NodeError("refused")
        return reply


class Send(Probe):
    """A call for each item. The world refuses some of them once or twice."""

    async def run(self, context):
        async def send(index, item, _):
            refusals = zlib.crc32(f"{self.node.name} {context.run_index} {index}".encode()) % 9 - 6
            reply = await self.call(context, index, {"refusals": refusals})
            return [Item(item.json | {self.node.name: reply["try"], "error": False}, index)]

        # If a failure stops the node, then which other items have begun is a matter of timing.
        concurrency = 2 if self.node.continues_on_error else 1
        return [await each_item(context, NO_PARAMETERS, send, concurrency=concurrency)]


class Approve(Probe):
    """Hands the resume URL to the world, and waits for its callback."""

    async def run(self, context):
        link = int(context.run.resume_url("webhook")[-8:], 16)
        await self.call(context, 0, {"refusals": 0, "link": link})
        limit_ms = self.node.parameters["limit_ms"]
        answer = await context.host.wait_for_callback(
            limit_ms and context.host.now() + limit_ms, {}
        )
        said = {} if limit_ms else answer.items[0].json  # a race must not show in the data
        return [[Item(item.json | said, index) for index, item in enumerate(context.items)]]


class Count(Probe):
    """Adds one to a number that all runs share."""

    async def run(self, context):
        context.host.shared.set("count", (context.host.shared.get("count") or 0) + 1)
        return [context.items]


TYPES = {
    f"probe.{each.__name__}": [f"{__name__}:{each.__name__}"] for each in Probe.__subclasses__()
}


class Workload:
    def __init__(self, random):
        self._random = random
        kinds = [self._send, self._send, self._approve, self._approve, self._call, self._count]
        first = random_workflow(random, [*kinds, self._call, self._wait]) | {"id": "main"}
        for each in first["nodes"]:
            if each["type"].endswith(".wait"):
                each["parameters"]["amount"] = each["parameters"]["amount"] / 5
        first["settings"]["errorWorkflow"] = "handler"
        if random.random() < 0.3:
            first["settings"]["maxConcurrentRuns"] = random.randint(1, 2)
        self.versions = [first, self._edited(first)]

        last = failing("Stop") if random.random() < 0.2 else setter("Mark", {"child": "yes"})
        steps = [random.choice([self._send, self._approve, self._wait])(name) for name in "AB"]
        self.callees = [
            callee("child", *steps, last),
            chain(self._send("Tell"), start=node("Failed", "errorTrigger"), id="handler"),
        ]
        clock = schedule({"field": "seconds", "secondsInterval": TICK_S})
        self.scheduled = chain(
            node("End"), start=clock, id="ticks", settings={"missedTicks": "all"}
        )

    def _send(self, name):
        retry = {"retryOnFail": self._random.random() < 0.8, "waitBetweenTries": 300}
        return node(name, "probe.Send", **retry, continueOnFail=self._random.random() < 0.4)

    def _approve(self, name):
        return node(name, "probe.Approve", 1, {"limit_ms": self._random.choice([None, None, 900])})

    def _call(self, name):
        waits = self._random.random() < 0.7
        return call("child", name, self._random.choice(["once", "once", "each"]), waits)

    def _count(self, name):
        return node(name, "probe.Count")

    def _wait(self, name):
        return wait(name, self._random.randint(1, 20))

    def _edited(self, document):
        edited = copy.deepcopy(document)
        edited["nodes"].append(setter("Added", {"version": "second"}, position=[0, -900]))
        edited["connections"]["Start"]["main"][0].append(
            {"node": "Added", "type": "main", "index": 0}
        )
        return edited
