"""A connection to the user's own PostgreSQL server, by n8n's credential for it."""

import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from typing import Any, LiteralString

from psycopg import AsyncConnection as Connection
from psycopg import AsyncRawCursor, Error
from psycopg.sql import SQL, Composable, Composed, Identifier

from ..sdk.errors import NodeError
from ..sdk.values import Value, is_array, is_nullish, is_object, is_truthy, to_text

CONNECT_TIMEOUT_S = 30

# A server that vanishes in a failover sends no word, and the system would wait two hours for one.
_KEEPALIVES: dict[str, Any] = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}

_CREATION_LOCK = 0x53544644


@asynccontextmanager
async def connected(name: str, field: Callable[[str], Value]) -> AsyncGenerator[Connection]:
    """By the credential with that name and those fields, and for one transaction. Nothing may
    outlast that, since a pooler may pass the session on."""

    def text(key: str) -> str:
        return "" if is_nullish(value := field(key)) else to_text(value)

    if is_truthy(field("sshTunnel")):
        raise NodeError(f"The credential {name!r} asks for an SSH tunnel: not supported")
    try:
        async with await Connection.connect(
            host=text("host") or "localhost",
            port=text("port") or "5432",
            dbname=text("database") or "postgres",
            user=text("user") or "postgres",
            password=text("password"),
            connect_timeout=CONNECT_TIMEOUT_S,
            prepare_threshold=None,  # a pooler may not keep prepared statements
            cursor_factory=AsyncRawCursor,  # a name may hold a percent sign
            **_KEEPALIVES,
            **_encryption(field("allowUnauthorizedCerts"), text("ssl")),
        ) as connection:
            yield connection
    except Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        raise NodeError(f"PostgreSQL: {cause}", description=error.diag.message_hint) from None


def _encryption(trusts_any: Value, mode: str) -> dict[str, Any]:
    if is_truthy(trusts_any):
        return {"sslmode": "require"}
    if mode in ("", "disable"):
        return {"sslmode": "disable"}
    authorities = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": authorities}


class Statements:
    """Runs SQL in which a word in braces, such as `{table}`, stands for one of those names."""

    def __init__(self, connection: Connection, **names: Identifier) -> None:
        self._connection = connection
        self._names = names

    def _statement(self, text: LiteralString, **parts: Composable) -> Composed:
        return SQL(text).format(**self._names, **parts)

    async def _rows(self, text: LiteralString, *values: object) -> list[tuple[Any, ...]]:
        cursor = await self._connection.execute(self._statement(text), values)
        return [] if cursor.description is None else await cursor.fetchall()

    async def _exists(self, table: str) -> bool:
        return (await self._rows("select to_regclass($1) is not null", self._spelled(table)))[0][0]

    def _spelled(self, table: str) -> str:
        return self._names[table].as_string(self._connection)

    async def _lock_for_creating(self) -> None:
        """Two sessions that both create something `if not exists` can still collide."""
        await self._rows("select pg_advisory_xact_lock($1)", _CREATION_LOCK)


def table_name(name: str) -> Identifier:
    """In lower case, as if it were not quoted. It may begin with a schema."""
    return Identifier(*name.lower().split("."))


def storable(value: Value) -> Value:
    """PostgreSQL's text cannot hold a zero byte, and text from a PDF often does."""
    if is_object(value):
        return {storable(name): storable(each) for name, each in value.items()}
    if is_array(value):
        return [*map(storable, value)]
    return value.replace("\0", "") if isinstance(value, str) else value
