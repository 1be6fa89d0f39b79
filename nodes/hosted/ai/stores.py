"""What a hosted vector store does to the outside, which decides what may be done again."""

from collections.abc import Collection
from http import HTTPStatus

from ....engine.events import Nature
from ....engine.journal import Call
from ....engine.workflow import Node
from ...http.messages import Reply, Request
from ...sdk.errors import NodeError

_OVER_OUR_HTTP = ("ChromaDB", "Pinecone", "Qdrant", "Supabase", "Zep")
"""Their clients use `fetch`. Those of the others open connections of their own."""

_NAMING_THEIR_IDS = ("ChromaDB", "Pinecone", "Qdrant")
"""Their clients choose each document's id and upsert it, so the same request adds nothing twice."""


def is_store(node: Node) -> bool:
    """Community packages follow n8n's names for the type and for its modes."""
    return _name(node).lower().startswith("vectorstore")


def only_searches(node: Node) -> bool:
    return is_store(node) and _mode(node) in ("load", "retrieve", "retrieve-as-tool")


def inserts(node: Node) -> bool:
    return is_store(node) and _mode(node) == "insert"


def require_tool_mode(node: Node) -> None:
    if is_store(node) and (mode := _mode(node)) != "retrieve-as-tool":
        raise NodeError(
            f"{node.name!r} is attached as a tool, but its mode is {mode}",
            description="Set its mode to retrieve-as-tool",
        )


def has_driver(node: Node) -> bool:
    return is_store(node) and not _is_one_of(node, _OVER_OUR_HTTP)


def nature_of(node: Node, by_method: Nature) -> Nature:
    """Of one of the node's requests. Stores take a search as a POST, and ignore its key."""
    if only_searches(node):
        return "reads"
    if not inserts(node) or by_method != "keyed":
        return by_method
    return "repeatable" if _is_one_of(node, _NAMING_THEIR_IDS) else "acts in bulk"


def clears(node: Node, request: Request) -> bool:
    return inserts(node) and (request.method == "DELETE" or request.url.endswith("/delete"))


def has_cleared(reply: Reply) -> bool:
    """A namespace or a collection that does not exist is as empty as it can be."""
    return reply.succeeded or reply.head.status == HTTPStatus.NOT_FOUND


def is_too_late_to_clear(key: str, calls: Collection[Call]) -> bool:
    """Whether the call with that key would delete what the insert has added after it.

    A store goes on when its request to clear fails. A retry repeats the calls that failed, and not
    the writes that came after them.
    """
    own = max(call.id for call in calls if call.started.key == key)
    return any(call.id > own and call.may_have_acted for call in calls)


def _name(node: Node) -> str:
    return node.type.rpartition(".")[2]


def _mode(node: Node) -> object:
    """Early types were made for one mode each, and have it in their name."""
    return "insert" if _name(node).endswith("Insert") else node.parameters.get("mode", "retrieve")


def _is_one_of(node: Node, names: tuple[str, ...]) -> bool:
    return _name(node).removeprefix("vectorStore").startswith(names)
