"""The nodes through which the workflows reach the pretend world.

They come in as any plugin's do: `tests/simulator_probes-1.dist-info` names them as entry points.
"""

import asyncio
import zlib
from operator import attrgetter

from stepfold.nodes.builtin.triggers.trigger import Route
from stepfold.nodes.builtin.web.listening import Listener
from stepfold.nodes.http.doubt import address_of, leaves_doubt
from stepfold.nodes.http.messages import Head, JsonBody, Reply, Request
from stepfold.nodes.sdk.call_policy import Arrived, CallPolicy
from stepfold.nodes.sdk.each_item import NO_PARAMETERS, each_item
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.sdk.node_type import NodeType

from .world import Place


class Probe(NodeType):
    title = "Probe"
    versions = (1,)

    def surroundings(self, context, item):
        process = context.host.resources.process
        place = Place.of(context.run.log, self.node.name, context.run_index, item)
        return process.simulation.world, process, place

    def namesakes(self, context):
        nodes = context.run.workflow.nodes.values()
        return [each.name for each in nodes if each.type == self.node.type]

    def leaves_doubt(self, outcome, was_in_doubt):
        return leaves_doubt(outcome, was_in_doubt)

    async def post(self, context, item, body):
        """By HTTP's own rules on doubt. The body reads the clock, so no two are alike."""
        world, process, place = self.surroundings(context, item)

        async def send(request, key):
            status = await world.post(process, place, request.body.value, key)
            head = Head(status, "", {}, request.url, "utf-8")
            return Reply(head, context.run.payloads.write(b"{}"), head.ok)

        request = Request("POST", "service", body=JsonBody(body | {"at": context.host.now()}))
        policy = CallPolicy("keyed", address_of, self.leaves_doubt)
        reply = await context.host.call(
            item, "http", request, send, Reply, attrgetter("succeeded"), policy=policy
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

    def policy(self, look_into):
        look_into = look_into if self.node.parameters["can_tell"] else None
        return CallPolicy("acts in bulk", look_into=look_into, stand_in=lambda *_: None)

    async def run(self, context):
        world, process, place = self.surroundings(context, 0)

        async def send(_, key):
            await world.insert(process, place, key, context.host.history.keep_receipt)

        async def look_into(_, receipt):
            has_committed = receipt is not None and await world.has_committed(receipt)
            return Arrived(None) if has_committed else "not arrived"

        await context.host.call(0, "insert", {}, send, type(None), policy=self.policy(look_into))
        return [[Item(item.json | {"error": False}, at) for at, item in enumerate(context.items)]]


class Approve(Probe, Listener):
    """Hands the resume URL to the world, and waits for its callback."""

    callback_routes = (Route("POST", "/webhook-waiting"),)

    async def take(self, context, request, details):
        raise NotImplementedError("the world posts its callbacks, since there is no server")

    async def run(self, context):
        run, limit_ms = context.run, self.node.parameters["limit_ms"]
        if not self.node.parameters["uses_stored_link"]:
            context.host.resume_url("webhook")
        state = run.log.state
        own = state.link_at(state.steps[self.node.name].job.rank)
        link = {"link": own.number, "needs key": bool(own.lapsed)}
        await self.post(context, 0, {"refusals": 0, "listeners": self.namesakes(context), **link})
        await context.host.step.wait_for_callback(limit_ms and context.host.now() + limit_ms, {})
        return [context.items]


class Count(Probe):
    """Adds one to a number that all runs share. Its items show in which order a run has counted."""

    changes_state = ("count",)

    async def run(self, context):
        count = context.host.shared.get("count") or 0
        earlier = sum(len(context.run.tasks(name)) for name in self.namesakes(context))
        await asyncio.sleep(0.2)  # so that other runs and branches can come between
        context.host.shared.set("count", count + 1)
        counted = {self.node.name: earlier}
        return [[Item(item.json | counted, at) for at, item in enumerate(context.items)]]
