"""Postgres Chat Memory."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from operator import attrgetter
from types import NoneType
from typing import TYPE_CHECKING

from msgspec import Struct

from ...engine.workflow import Node
from ..http.credential import Credential
from ..sdk.call_policy import READS, CallPolicy
from ..sdk.context import Context
from ..sdk.parameters import Parameters
from .added_rows import CREDENTIAL
from .extra import load, require_extra
from .memory import Memory, SessionSettings, bare, keyed
from .messages import Message

if TYPE_CHECKING:
    from .memory_rows import Rows

USUAL_TABLE = "n8n_chat_histories"


class _Place(Struct, frozen=True):
    table: str
    session: str


class _Recall(Struct, frozen=True):
    place: _Place
    exchanges: int | None


class _Remember(Struct, frozen=True):
    place: _Place
    messages: list[Message]


_STORING = CallPolicy[_Remember, int]("repeatable", identity=attrgetter("place"))
_CLEARING = CallPolicy[_Place, None]("repeatable")


@dataclass(frozen=True)
class _Session:
    context: Context
    index: int
    credential: Credential
    place: _Place
    window: int | None

    async def recall(self, *, whole: bool = False) -> list[Message]:
        async def send(asked: _Recall, _key: str) -> list[Message]:
            async with self._rows(asked.place) as rows:
                return await rows.last(asked.place.session, asked.exchanges)

        asked = _Recall(self.place, None if whole else self.window)
        call, by = self.context.host.call, self.context.node.name
        return await call(
            self.index, "memory recall", asked, send, list[Message], policy=READS, by=by
        )

    async def remember(self, exchange: Sequence[Message]) -> None:
        async def send(asked: _Remember, key: str) -> int:
            async with self._rows(asked.place) as rows:
                await rows.add(asked.place.session, asked.messages, key, self.context.run.id)
            return len(asked.messages)

        asked = _Remember(self.place, bare(exchange))
        call, by = self.context.host.call, self.context.node.name
        await call(self.index, "memory store", asked, send, int, policy=_STORING, by=by)

    async def forget(self) -> None:
        async def send(place: _Place, _key: str) -> None:
            async with self._rows(place) as rows:
                await rows.clear(place.session)

        call, by = self.context.host.call, self.context.node.name
        await call(self.index, "memory forget", self.place, send, NoneType, policy=_CLEARING, by=by)

    @asynccontextmanager
    async def _rows(self, place: _Place) -> AsyncGenerator["Rows"]:
        await load("psycopg")
        from .memory_rows import Rows
        from .postgres import connected

        async with connected(self.credential.name, self.credential.value) as connection:
            yield Rows(connection, place.table)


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
        return _Session(context, index, credential, place, window)
