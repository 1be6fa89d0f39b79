"""The workflows that a seed picks, and the nodes through which they reach the pretend world."""

import copy
import zlib
from operator import attrgetter

from stepfold.nodes.http.doubt import address_of, leaves_doubt
from stepfold.nodes.http.messages import Head, JsonBody, Reply, Request
from stepfold.nodes.sdk.call_policy import Arrived, CallPolicy
from stepfold.nodes.sdk.each_item import NO_PARAMETERS, each_item
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.sdk.node_type import NodeType
from support import chain, node, setter
from support.deployed import call, callee, schedule
from support.graphs import failing, random_workflow, wait

TICK_S = 4


_POSTS = CallPolicy("keyed", address_of, leaves_doubt)


class Probe(NodeType):
    versions = (1,)

    def surroundings(self, context, item):
        process = context.host.resources.process
        place = (context.run.id, self.node.name, context.run_index, item)
        return process.simulation.world, process, place

    async def post(self, context, item, body):
        """By HTTP's own rules on doubt. The body reads the clock, so no two are alike."""
        world, process, place = self.surroundings(context, item)

        async def send(request, key):
            status = await world.post(process, place, request.body.value, key)
            head = Head(status, "", {}, request.url, "utf-8")
            return Reply(head, context.run.payloads.write(b"{}"), head.ok)

        request = Request("POST", "service", body=JsonBody(body | {"at": context.host.now()}))
        reply = await context.host.call(
            item, "http", request, send, Reply, attrgetter("succeeded"), policy=_POSTS
        )
        if not reply.succeeded:
            raise NodeError("refused")


class Send(Probe):
    """A call for each item. The world refuses some of them once or twice."""

    async def run(self, context):
        async def send(index, item, _):
            refusals = zlib.crc32(f"{self.node.name} {context.run_index} {index}".encode()) % 9 - 6
            await self.post(context, index, {"refusals": refusals})
            return [Item(item.json | {self.node.name: "sent", "error": False}, index)]

        # If a failure stops the node, then which other items have begun is a matter of timing.
        concurrency = 2 if self.node.continues_on_error else 1
        return [await each_item(context, NO_PARAMETERS, send, concurrency=concurrency)]


class Mail(Probe):
    """A driver that acts item by item."""

    async def run(self, context):
        async def mail(index, item, _):
            world, process, place = self.surroundings(context, index)
            await context.host.call(
                index, "mail", {}, lambda _, key: world.mail(process, place, key), type(None)
            )
            return [Item(item.json | {"error": False}, index)]

        return [await each_item(context, NO_PARAMETERS, mail)]


class Insert(Probe):
    """A driver that writes all items at once. Only some databases can say whether they did."""

    async def run(self, context):
        world, process, place = self.surroundings(context, 0)

        async def send(_, key):
            await world.insert(process, place, key, context.host.history.keep_receipt)

        async def look_into(_, receipt):
            has_committed = receipt is not None and await world.has_committed(receipt)
            return Arrived(None) if has_committed else "not arrived"

        can_tell = self.node.parameters["can_tell"]
        if not can_tell:
            world.watch(place)
        policy = CallPolicy(
            "acts in bulk", look_into=look_into if can_tell else None, stand_in=lambda *_: None
        )
        await context.host.call(0, "insert", {}, send, type(None), policy=policy)
        return [[Item(item.json | {"error": False}, at) for at, item in enumerate(context.items)]]


class Approve(Probe):
    """Hands the resume URL to the world, and waits for its callback."""

    async def run(self, context):
        run, limit_ms = context.run, self.node.parameters["limit_ms"]
        if not self.node.parameters["uses_stored_link"]:
            context.host.resume_url("webhook")
        listeners = [
            each.name for each in run.workflow.nodes.values() if each.type == self.node.type
        ]
        state = run.log.state
        own = state.link_at(state.steps[self.node.name].job.rank)
        link = {"link": own.number, "needs key": bool(own.lapsed)}
        await self.post(context, 0, {"refusals": 0, "listeners": listeners, **link})
        await context.host.step.wait_for_callback(limit_ms and context.host.now() + limit_ms, {})
        return [context.items]


class Count(Probe):
    """Adds one to a number that all runs share."""

    async def run(self, context):
        context.host.shared.set("count", (context.host.shared.get("count") or 0) + 1)
        return [context.items]


TYPES = {
    f"probe.{each.__name__}": [f"{__name__}:{each.__name__}"] for each in Probe.__subclasses__()
}


def _approval(name, limit_ms=None, uses_stored_link=False):
    parameters = {"limit_ms": limit_ms, "uses_stored_link": uses_stored_link}
    return node(name, "probe.Approve", 1, parameters)


class Workload:
    def __init__(self, random):
        self._random = random
        kinds = [self._send, self._send, self._approve, self._approve, self._call, self._count]
        drivers = [self._mail, self._insert]
        first = random_workflow(random, [*kinds, self._call, self._wait, *drivers]) | {"id": "main"}
        for each in first["nodes"]:
            if each["type"].endswith(".wait"):
                each["parameters"]["amount"] = each["parameters"]["amount"] / 5
        first["settings"]["errorWorkflow"] = "handler"
        if random.random() < 0.3:
            first["settings"]["maxConcurrentRuns"] = random.randint(1, 2)
        self.versions = [first, self._edited(first)]

        last = failing("Stop") if random.random() < 0.2 else setter("Mark", {"child": "yes"})
        childs_kinds = [self._send, self._approve, self._approve, self._wait, *drivers]
        steps = [random.choice(childs_kinds)(name) for name in "AB"]
        if random.random() < 0.3:  # an escalation
            steps = [_approval("A", limit_ms=900), _approval("B", uses_stored_link=True)]
        self.callees = [
            callee("child", *steps, last),
            chain(self._send("Tell"), start=node("Failed", "errorTrigger"), id="handler"),
        ]
        clock = schedule({"field": "seconds", "secondsInterval": TICK_S})
        self.scheduled = chain(
            node("End"), start=clock, id="ticks", settings={"missedTicks": "all"}
        )

    def _send(self, name, kind="probe.Send", parameters=None):
        retry = {"retryOnFail": self._random.random() < 0.8, "waitBetweenTries": 300}
        return node(name, kind, 1, parameters, **retry, continueOnFail=self._random.random() < 0.4)

    def _mail(self, name):
        return self._send(name, "probe.Mail")

    def _insert(self, name):
        return self._send(name, "probe.Insert", {"can_tell": self._random.random() < 0.5})

    def _approve(self, name):
        limit_ms = self._random.choice([None, None, 900])
        # A program's late answer under a key is its own choice, so only a person's may be late.
        uses_stored_link = limit_ms is None and self._random.random() < 0.6
        return _approval(name, limit_ms, uses_stored_link)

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
