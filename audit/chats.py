"""What a Chat node and its visitor have said, in words."""

import msgspec

from ..engine import events as e
from ..nodes.ai.chat.said import Said, is_chat_node
from ..nodes.builtin.web.listening import Response
from ..runs.run import StoredRun
from .phrases import one_line


def chat_text(run: StoredRun, event: e.Replied) -> str | None:
    """None unless the reply is a Chat node's, and its data is kept."""
    node = run.graph.nodes.get(event.node)
    if node is None or not is_chat_node(node) or run.payloads.is_erased:
        return None
    reply = msgspec.json.decode(run.payloads.shown(event.reply), type=Response)
    if not reply.is_for_chat:  # the node has taken the name of another
        return None
    said = Said.of(reply)
    if said.output is not None:
        verb = "asks" if said.question else "tells"
        return f"{event.node} {verb} the visitor: {one_line(said.output)}"
    if said.visitor:
        return f"{event.node} has the answer: {one_line(said.visitor)}"
    return f"{event.node} closes its question"
