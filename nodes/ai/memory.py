"""What an agent remembers of a session from one run to the next."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct, structs

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.host import Host
from ..sdk.parameters import Fields, Parameters
from ..sdk.paths import get_field
from ..sdk.values import JsonObject, is_nullish, to_text
from .attached import SubNode
from .chat_input import chat_input
from .messages import Message

MIN_KEPT = 20
"""Exchanges, since another node may read the same session through a longer window."""
SESSION_NAMES = ("memory/", "memory:")
"""How the names of sessions begin, in the state that runs share."""


class Session(Protocol):
    async def recall(self, *, whole: bool = False) -> list[Message]:
        """The exchanges within its window, or all that it has."""
        ...

    async def remember(self, exchange: Sequence[Message]) -> None: ...

    async def forget(self) -> None:
        """Empties the session."""
        ...


class Memory(SubNode):
    changes_state = ("chat memory",)

    @abstractmethod
    async def session(self, context: Context, index: int) -> Session: ...


class SessionSettings(Fields, frozen=True):
    session_id_type: Literal["fromInput", "customKey"] = "fromInput"
    session_key: str = ""
    context_window_length: int = 5

    @property
    def is_from_input(self) -> bool:
        return self.session_id_type == "fromInput"

    def key(self, context: Context) -> str:
        if key := self.session_key or (chat_session(context) if self.is_from_input else ""):
            return key
        raise NodeError(
            f"{context.node.name!r} has no session id",
            description="Give the item a field sessionId, or set the node's Key.",
        )


def keyed(raw: JsonObject) -> JsonObject:
    """A memory's parameters, with the key that it reads unless it has one of its own."""
    if raw.get("sessionIdType") == "customKey":
        return raw
    return raw | {"sessionKey": "={{ $json.sessionId }}"}


def bare(exchange: Sequence[Message]) -> list[Message]:
    """Without files, which belong to the run."""
    return [structs.replace(each, attachments=[]) for each in exchange]


class Remembered(Struct):
    run: str
    """The run that stored it, and with whose erasure it goes. Format 1 did not say."""
    messages: list[Message]


_LEFT_OUT = Remembered("", [Message("user", "(an earlier exchange, which the log does not have)")])


def exchanges_in(session: Any) -> list[Remembered]:
    stored = msgspec.convert(session or [], list[Remembered | list[Message]])
    return [each if isinstance(each, Remembered) else Remembered("", each) for each in stored]


def session_key(name: str) -> str:
    return name.partition("/")[2]


@dataclass(frozen=True)
class _SharedSession:
    host: Host
    name: str
    window: int

    async def recall(self, *, whole: bool = False) -> list[Message]:
        exchanges = exchanges_in(self.host.shared.get(self.name))
        left_out = 0 if whole else max(len(exchanges) - max(self.window, 0), 0)
        recalled = exchanges[left_out:]
        # The log gets no more of other runs than the model does. A longer window still shows.
        self.host.note_state(self.name, msgspec.to_builtins([_LEFT_OUT] * left_out + recalled))
        return [message for exchange in recalled for message in exchange.messages]

    async def remember(self, exchange: Sequence[Message]) -> None:
        """It commits with the node's task."""
        exchanges, run = exchanges_in(self.host.shared.get(self.name)), self.host.run.id
        # Memory Manager adds one message at a time, and an answer belongs with its question.
        is_answer = all(each.role in ("assistant", "tool") for each in exchange)
        if is_answer and exchanges and exchanges[-1].run == run:
            exchanges[-1].messages += bare(exchange)
        else:
            exchanges.append(Remembered(run, bare(exchange)))
        self.host.shared.set(self.name, exchanges[-max(self.window, MIN_KEPT) :])

    async def forget(self) -> None:
        self.host.shared.set(self.name, [])


class WindowMemory(Memory):
    """Gives an agent the last exchanges of a session. They are stored, and outlive a restart."""

    title = "Simple Memory"
    versions = (1, 1.1, 1.2, 1.3, 1.4)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if node.version < 1.2:
            usual = "chat_history" if node.version == 1 else "={{ $json.sessionId }}"
            raw = {"sessionKey": usual} | raw | {"sessionIdType": "customKey"}
        self._settings = Parameters(SessionSettings, keyed(raw))

    async def session(self, context: Context, index: int) -> Session:
        settings = await self._settings.for_item(context, index)
        key = settings.key(context)
        is_its_own = settings.is_from_input and self.node.version >= 1.4
        name = f"memory:{self.node.name}/{key}" if is_its_own else f"memory/{key}"
        window = settings.context_window_length
        return _SharedSession(context.host, name, window)


def chat_session(context: Context) -> str:
    message = chat_input(context.run)
    session = get_field(message.json, "sessionId") if message else None
    return "" if is_nullish(session) else to_text(session)
