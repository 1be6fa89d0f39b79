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
from ...sdk.call_policy import READS, CallPolicy, Finding
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.values import JsonObject, Value
from ..index import is_community
from ..job import HostJob
from ..one_item import OneItem
from ..process import Questions
from .sub_nodes import SubNodes

T = TypeVar("T")


class Request(Struct, frozen=True):
    node: NodeName
    parameters: JsonObject
    """Unevaluated. They are here so that a rehearsal notices when they have changed."""
    arguments: JsonObject


async def _look_into(_request: Request, receipt: Value) -> Finding[bool]:
    return "unknown" if receipt else None


WRITES = CallPolicy[Request, bool](
    "repeatable", attrgetter("node"), look_into=_look_into, stand_in=lambda _request, _data: True
)
"""The host is given the call's key, by which it makes the write safe to repeat. Where a memory does
not allow that, the call gets a receipt before it writes, and is then not simply sent again."""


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
            has_begun = False

            async def begin_unmarked_write(_: None) -> None:
                nonlocal has_begun
                if has_begun:  # the job has lost its host, and runs again in another
                    raise NodeError("The node's host was stopped while it wrote")
                has_begun = True
                await host.history.keep_receipt(key, {"isUnmarked": True})

            more: Questions = {"unmarkedWrite": (None, begin_unmarked_write)}
            return await self.perform(method, result, request.arguments | {"key": key}, more)

        request, kind = Request(node.name, node.parameters, arguments or {}), f"sub-node {method}"
        return await host.call(self.index, kind, request, send, result, policy=policy, by=node.name)

    async def perform(
        self,
        method: str,
        result: type[T],
        arguments: object,
        more: Questions | None = None,
        *,
        is_recorded: bool = True,
    ) -> T:
        """Unless the caller has recorded the whole use, each of the node's requests is a call."""
        context, name = OneItem(self.context, self.index), self.context.node.name
        # After a move to another host, its requests could not be told from those of earlier uses.
        is_alone = not is_recorded and is_community(context.node.type.rpartition(".")[0])
        async with SubNodes(context) as sub_nodes:
            job = HostJob(context, self.credential_types, sub_nodes.questions | (more or {}))
            given = sub_nodes.given | {"kind": self.kind, "method": method, "arguments": arguments}
            given["isWithinCall"] = is_recorded
            try:
                return await job.run("supply", result, given, is_alone=is_alone)
            except NodeError as error:
                raise _named(error, name) from None


def _named(error: NodeError, node: NodeName) -> NodeError:
    """The failure is the root's, so it says where it began. Its item was the host's own."""
    details = error.details or {}
    message = error.message if "subNode" in details else f"{node}: {error.message}"
    return NodeError(message, description=error.description, details={"subNode": node} | details)
