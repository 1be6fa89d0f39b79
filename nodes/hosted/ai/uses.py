"""One use of a hosted sub-node, such as a search or a model's turn, and how it is recorded.

A use is one call in the root's journal, whatever the sub-node's library does to carry it out:
HTTP through stepfold's client, or a driver of its own. So a replay needs no host, a rehearsal
reaches nobody, and no request with a key in it is stored.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct

from ....engine.workflow import NodeName
from ...sdk.call_policy import READS, CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.values import JsonObject
from ..index import is_community
from ..job import HostJob
from ..one_item import OneItem
from .sub_nodes import SubNodes

T = TypeVar("T")


class Request(Struct, frozen=True):
    node: NodeName
    parameters: JsonObject
    """Unevaluated. They are here so that a rehearsal notices when they have changed."""
    arguments: JsonObject


WRITES = CallPolicy[Request, Any]("repeatable", identity=attrgetter("node"))
"""The host is given the call's key, by which it makes the write safe to repeat."""


@dataclass(frozen=True)
class Use:
    """A hosted sub-node, as it works for one item of its root."""

    context: Context
    index: int
    kind: str
    credential_types: list[str]

    @property
    def has_model(self) -> bool:
        """Or a retriever, which may have one. A model's turns are known by their order, so they
        cannot be part of a call that a replay skips. Such a node's use is no call by itself."""
        attached, name = self.context.run.workflow.sub_nodes, self.context.node.name
        return bool(attached(name, "ai_languageModel") or attached(name, "ai_retriever"))

    async def call(
        self,
        method: str,
        result: type[T],
        arguments: JsonObject | None = None,
        policy: CallPolicy[Request, Any] = READS,
    ) -> T:
        """`method` is one of those in js/ai/supply.js."""
        host, node = self.context.host, self.context.node
        host.note_use(node.name)
        if self.has_model:
            return await self.perform(method, result, arguments, is_recorded=False)

        async def send(request: Request, key: str) -> T:
            return await self.perform(method, result, request.arguments | {"key": key})

        request, kind = Request(node.name, node.parameters, arguments or {}), f"sub-node {method}"
        return await host.call(self.index, kind, request, send, result, policy=policy, by=node.name)

    async def perform(
        self, method: str, result: type[T], arguments: object, *, is_recorded: bool = True
    ) -> T:
        """Unless the caller has recorded the whole use, each of the node's requests is a call."""
        context, name = OneItem(self.context, self.index), self.context.node.name
        # After a move to another host, its requests could not be told from those of earlier uses.
        is_alone = not is_recorded and is_community(context.node.type.rpartition(".")[0])
        async with SubNodes(context) as sub_nodes:
            job = HostJob(context, self.credential_types, sub_nodes.questions)
            given = sub_nodes.given | {"kind": self.kind, "method": method, "arguments": arguments}
            given["isWithinCall"] = is_recorded
            try:
                made = await job.run("supply", result, given, is_alone=is_alone)
            except NodeError as error:
                raise _named(error, name) from None
        if made is None:
            raise NodeError(f"{name!r} gave no result")
        return made


def _named(error: NodeError, node: NodeName) -> NodeError:
    """The failure is the root's, so it says where it began. Its item was the host's own."""
    details = error.details or {}
    message = error.message if "subNode" in details else f"{node}: {error.message}"
    return NodeError(message, description=error.description, details={"subNode": node} | details)
