"""Webhook, and the same request for a Wait."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ....engine.data import Batch, Input, Millis
from ....engine.workflow import Node, NodeName, Ports, Workflow, reachable
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs, encode_items
from ...sdk.parameters import Parameters
from ...sdk.threads import in_thread_if
from ...sdk.values import Value, is_array, is_expression, is_object, is_truthy
from ..triggers.trigger import Route, Trigger
from .intake import Intake, allowed_origins, option, request_json
from .listening import Listener, Rejection, Response, Taken, WebRequest
from .paths import callback_route, fixed_text, method_of, trigger_path
from .replying import Mode, Replying, ReplyParameters

RESPOND = "n8n-nodes-base.respondToWebhook"
WAIT = "n8n-nodes-base.wait"


class Webhook(Trigger, Listener):
    """Starts a run for each request to `/webhook/PATH`, which becomes its item.

    With several methods it has an output for each. By hand, an item's `method` chooses one.
    """

    title = "Webhook"
    versions = (1, 1.1, 2, 2.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._methods = [method_of(each) for each in _methods(node)]
        self._path = fixed_text(node.parameters.get("path"), "path")
        self._intake = Intake(node, "authentication")
        self.callers_credential_type = self._intake.guard.credential_type
        self.allowed_origins = allowed_origins(node)
        hidden = "responseCode" if node.version >= 2 else None
        self._reply = Parameters(
            ReplyParameters, {key: each for key, each in node.parameters.items() if key != hidden}
        )
        condition = option(node, "onlyRunIf")
        self._condition = Parameters(bool, condition) if is_expression(condition) else None
        self._fixed_replying: Replying | None = None
        self._fitting_modes: set[Mode] = set()

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(inputs=0, outputs=len(_methods(node)))

    def routes(self, workflow_id: str) -> Sequence[Route]:
        path = trigger_path("webhook", self.node, workflow_id, self._path)
        return [Route(method, path) for method in self._methods]

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        item = await self._intake.item(context, request)
        if len(self._methods) > 1:
            item.json["method"] = request.method
        if self._condition or not self._reply.is_fixed:
            context = await fed_with(context, request, item)
        replying = self._fixed_replying or Replying.of(await self._reply.for_item(context))
        if self._reply.is_fixed:
            self._fixed_replying = replying
        if self.node.version >= 2 and replying.mode not in self._fitting_modes:
            _check_mode(context.run.workflow, self.node.name, replying.mode)
            self._fitting_modes.add(replying.mode)
        if self._condition and not await _holds(self._condition, context):
            return Response({"message": "Webhook call received"}, replying.at_once.status)
        return replying.taking(item, context.run.workflow)

    async def run(self, context: Context) -> Outputs:
        if len(self._methods) <= 1:
            return [await context.unopened()]
        outputs: list[list[Item]] = [[] for _ in self._methods]
        for item in context.items:
            is_named = is_object(item.json) and item.json.get("method") in self._methods
            outputs[self._methods.index(item.json.pop("method")) if is_named else 0].append(item)
        return outputs


class WebhookWait(Listener):
    """A Wait's side of a request to `$execution.resumeUrl`."""

    def __init__(self, node: Node) -> None:
        self._intake = Intake(node, "incomingAuthentication")
        self.guard = self._intake.guard
        self.allowed_origins = allowed_origins(node)
        self._reply = Parameters(ReplyParameters, node.parameters)
        method = method_of(node.parameters.get("httpMethod", "GET"))
        suffix = fixed_text(option(node, "webhookSuffix"), "webhookSuffix")
        self.callback_routes = [callback_route(method, "webhook", suffix)]

    def items_for(self, context: Context, data: Sequence[Item]) -> Sequence[Item]:
        body = data[0].json if len(data) == 1 else [each.json for each in data]
        url = context.host.resume_url("webhook").partition("?")[0]
        return [Item(request_json(body, url))]

    async def details(self, context: Context) -> Replying:
        return Replying.of(await self._reply.for_item(context))

    async def wait(self, context: Context, until: Millis | None) -> Outputs:
        return await self.await_callback(context, until, await self.details(context))

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken:
        replying = msgspec.convert(details or {}, Replying)
        item = await self._intake.item(context, request)
        return replying.taking(item, context.run.workflow)


async def _holds(condition: Parameters[bool], context: Context) -> bool:
    """A condition that fails lets the request through, so that none is lost to a slip."""
    with suppress(NodeError):
        return await condition.for_item(context)
    return True


def nodes_after(workflow: Workflow, name: NodeName) -> list[Node]:
    return [workflow.nodes[each] for each in reachable(workflow.children(name), workflow.children)]


def check_responder(workflow: Workflow, name: NodeName) -> None:
    if all(node.type != RESPOND for node in nodes_after(workflow, name)):
        raise Rejection(500, "The workflow is to answer from a Respond to Webhook, and has none")


def _check_mode(workflow: Workflow, name: NodeName, mode: Mode) -> None:
    """A Respond to Webhook that follows a Wait may be meant for that one's caller."""
    if mode == "responseNode":
        check_responder(workflow, name)
    elif mode != "streaming":
        types = {node.type for node in nodes_after(workflow, name) if not node.disabled}
        if RESPOND in types and WAIT not in types:
            raise Rejection(500, "The workflow has a Respond to Webhook, and is not set to use it")


def _methods(node: Node) -> list[Value]:
    several = is_truthy(node.parameters.get("multipleMethods"))
    given = node.parameters.get("httpMethod", ["GET", "POST"] if several else "GET")
    return given if is_array(given) else [given]


async def fed_with(context: Context, request: WebRequest, item: Item) -> Context:
    """So that `$json` is the request. The run's input is the same payload."""
    write = context.run.payloads.write
    payload = await in_thread_if(request.body.is_large, lambda: write(encode_items([item])))
    return Context(context.host, context.node, 0, [Input(Batch(1, payload), None)], 0)
