"""What an agent remembers of a session from one run to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import structs

from ...engine.workflow import Node
from ..context import Context
from ..errors import NodeError
from ..fields import get_field
from ..host import Shared
from ..parameters import Fields, Parameters
from ..values import is_nullish, to_text
from .attached import SubNode
from .messages import Message

CHAT_TRIGGER = "@n8n/n8n-nodes-langchain.chatTrigger"

MIN_KEPT = 20
"""Exchanges, since another node may read the same session through a longer window."""


@dataclass(frozen=True)
class Session:
    shared: Shared
    name: str
    window: int

    def recall(self) -> list[Message]:
        exchanges = self._exchanges()[-self.window :] if self.window > 0 else []
        return [message for exchange in exchanges for message in exchange]

    def remember(self, exchange: Sequence[Message]) -> None:
        """Without files and reasoning, which belong to the run. It commits with the node's task."""
        bare = [
            structs.replace(
                each,
                attachments=[],
                kept={},
                calls=[structs.replace(call, kept={}) for call in each.calls],
            )
            for each in exchange
        ]
        self.shared.set(self.name, [*self._exchanges(), bare][-max(self.window, MIN_KEPT) :])

    def _exchanges(self) -> list[list[Message]]:
        return msgspec.convert(self.shared.get(self.name) or [], list[list[Message]])


class _Settings(Fields, frozen=True):
    session_id_type: Literal["fromInput", "customKey"] = "fromInput"
    session_key: str = ""
    context_window_length: int = 5


class WindowMemory(SubNode):
    """Gives an agent the last exchanges of a session. They are stored, and outlive a restart."""

    title = "Simple Memory"
    versions = (1, 1.1, 1.2, 1.3, 1.4)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if node.version < 1.2:
            usual = "chat_history" if node.version == 1 else "={{ $json.sessionId }}"
            raw = {"sessionKey": usual} | raw | {"sessionIdType": "customKey"}
        elif raw.get("sessionIdType") != "customKey":
            raw = raw | {"sessionKey": "={{ $json.sessionId }}"}
        self._settings = Parameters(_Settings, raw)

    async def session(self, context: Context, index: int) -> Session:
        settings = await self._settings.for_item(context, index)
        is_from_input = settings.session_id_type == "fromInput"
        key = settings.session_key or (_chat_session(context) if is_from_input else "")
        if not key:
            raise NodeError(
                f"{self.node.name!r} has no session id",
                description="Give the item a field sessionId, or set the node's Key.",
            )
        is_its_own = is_from_input and self.node.version >= 1.4
        name = f"memory:{self.node.name}/{key}" if is_its_own else f"memory/{key}"
        return Session(context.host.shared, name, settings.context_window_length)


def _chat_session(context: Context) -> str:
    run = context.run
    triggers = (node for node in run.workflow.nodes.values() if node.type == CHAT_TRIGGER)
    for task in (task for node in triggers for task in run.tasks(node.name)):
        for item in run.payloads.items(task.output(0)):
            if not is_nullish(session := get_field(item.json, "sessionId")):
                return to_text(session)
    return ""
