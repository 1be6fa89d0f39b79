"""Postgres Chat Memory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from types import NoneType

from msgspec import Struct

from ...engine.workflow import Node
from ..http.credential import Credential
from ..sdk.call_policy import READS, CallPolicy
from ..sdk.context import Context
from ..sdk.parameters import Parameters
from .extra import require_extra
from .memory import Memory, SessionSettings, bare, keyed
from .memory_rows import Rows
from .messages import Message
from .postgres import CREDENTIAL, Connection, call_server

USUAL_TABLE = "n8n_chat_histories"


class _Place(Struct, frozen=True):
    table: str
    session: str


class _Recall(Struct, frozen=True):
    place: _Place
    exchanges: int | None


class Remember(Struct, frozen=True):
    place: _Place
    messages: list[Message]


_STORING = CallPolicy[Remember, int]("repeatable", identity=attrgetter("place"))
_CLEARING = CallPolicy[_Place, None]("repeatable")


@dataclass(frozen=True)
class _Session:
    credential: Credential
    place: _Place
    window: int | None

    async def recall(self, *, whole: bool = False) -> list[Message]:
        async def read(connection: Connection, asked: _Recall, _key: str) -> list[Message]:
            rows = Rows(connection, asked.place.table)
            return await rows.last(asked.place.session, asked.exchanges)

        asked = _Recall(self.place, None if whole else self.window)
        return await call_server(
            self.credential, "memory recall", asked, read, list[Message], READS
        )

    async def remember(self, exchange: Sequence[Message]) -> None:
        async def add(connection: Connection, asked: Remember, key: str) -> int:
            rows = Rows(connection, asked.place.table)
            await rows.add(asked.place.session, asked.messages, key, self.credential.context.run.id)
            return len(asked.messages)

        asked = Remember(self.place, bare(exchange))
        await call_server(self.credential, "memory store", asked, add, int, _STORING)

    async def forget(self) -> None:
        async def clear(connection: Connection, place: _Place, _key: str) -> None:
            await Rows(connection, place.table).clear(place.session)

        await call_server(self.credential, "memory forget", self.place, clear, NoneType, _CLEARING)


class _Settings(SessionSettings, frozen=True):
    table_name: str = USUAL_TABLE


class PostgresMemory(Memory):
    """Gives an agent the last exchanges of a session, from a table in the form that n8n keeps.

    Reading and adding are recorded calls. An exchange that is sent again is not added twice.
    """

    title = "Postgres Chat Memory"
    versions = (1, 1.1, 1.2, 1.3, 1.4)
    credential_type = CREDENTIAL

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        require_extra("psycopg")
        self._settings = Parameters(_Settings, keyed(node.parameters))

    async def session(self, context: Context, index: int) -> _Session:
        settings = await self._settings.for_item(context, index)
        key = settings.key(context)
        if settings.is_from_input and self.node.version >= 1.4:
            key += "__" + re.sub(r"[^\w-]", "_", self.node.name, flags=re.ASCII)
        window = max(settings.context_window_length, 0) if self.node.version >= 1.1 else None
        credential = await Credential.load(context, CREDENTIAL, index)
        place = _Place(settings.table_name or USUAL_TABLE, key)
        return _Session(credential, place, window)
