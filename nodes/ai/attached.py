"""How a node reaches those attached to it by an `ai_*` connection.

    model = the_attached(context, "ai_embedding", Embedder)
    vectors = await model.behaviour.embed(model.context, index, texts)

A sub-node works within its root's step, so its calls are in the root's journal, under its own name.
Its context has the root's input: `parameters.for_item(context, index)` evaluates for the root's
item. To ask for one sub-node is to use it, and the log says so.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..catalog import class_for
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.items import Outputs
from ..sdk.node_type import NodeType

B = TypeVar("B", bound=NodeType, covariant=True)

_ROLES = {
    "ai_document": "document loader",
    "ai_embedding": "embeddings model",
    "ai_languageModel": "chat model",
    "ai_memory": "memory",
    "ai_outputParser": "output parser",
    "ai_reranker": "reranker",
    "ai_retriever": "retriever",
    "ai_textSplitter": "text splitter",
    "ai_tool": "tool",
    "ai_vectorStore": "vector store",
}


class SubNode(NodeType):
    """A node that serves the one to which it is attached, and takes no step of its own."""

    async def run(self, context: Context) -> Outputs:
        raise NodeError(f"{self.title} cannot run by itself: attach it to a node that uses it")


class ManyRoles(NodeType):
    """A hosted node. What it is to its root depends on the kind of their connection."""

    @abstractmethod
    def in_role(self, kind: str) -> NodeType: ...


@dataclass(frozen=True)
class Attached(Generic[B]):
    behaviour: B
    context: Context
    """The sub-node's own node and credentials, with its root's input and host."""


def all_attached(context: Context, kind: str, role: type[B]) -> list[Attached[B]]:
    """Those that are not disabled, in the order of their inputs. None counts as used yet."""
    workflow = context.run.workflow
    found: list[Attached[B]] = []
    for name in dict.fromkeys(workflow.sub_nodes(context.node.name, kind)):
        node = workflow.nodes[name]
        if node.disabled:
            continue
        behaviour = class_for(node)(node)
        if isinstance(behaviour, ManyRoles):
            behaviour = behaviour.in_role(kind)
        if not isinstance(behaviour, role):
            raise NodeError(f"{name!r} is attached as a {_ROLES.get(kind, kind)}, but is not one")
        own = Context(context.host, node, context.run_index, context.fed, context.main_input)
        own.console = context.console
        found.append(Attached(behaviour, own))
    return found


def any_attached(context: Context, kind: str, role: type[B]) -> Attached[B] | None:
    if found := next(iter(all_attached(context, kind, role)), None):
        context.host.note_use(found.context.node.name)
    return found


def the_attached(context: Context, kind: str, role: type[B]) -> Attached[B]:
    if found := any_attached(context, kind, role):
        return found
    raise lacking(context, kind)


def lacking(context: Context, kind: str) -> NodeError:
    return NodeError(f"No {_ROLES.get(kind, kind)} is attached to {context.node.name!r}")
