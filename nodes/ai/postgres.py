"""A connection to the user's own PostgreSQL server, by n8n's credential for it.

psycopg is an extra, so it is imported only here, and only once a connection is wanted.
"""

import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, LiteralString, TypeAlias

from ..sdk.call_policy import CallPolicy, Reply, Request
from ..sdk.errors import NodeError
from ..sdk.values import Value, is_array, is_nullish, is_object, is_truthy, to_text
from .extra import load

if TYPE_CHECKING:
    from psycopg import AsyncConnection
    from psycopg.sql import Composed

    from ..http.credential import Credential

Connection: TypeAlias = "AsyncConnection"

CREDENTIAL = "postgres"
CONNECT_TIMEOUT_S = 30

# A server that vanishes in a failover sends no word, and the system would wait two hours for one.
_KEEPALIVES: dict[str, Any] = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}

_CREATION_LOCK = 0x53544644


async def call_server(
    credential: "Credential",
    kind: str,
    request: Request,
    perform: Callable[[Connection, Request, str], Awaitable[Reply]],
    reply_type: type[Reply],
    policy: CallPolicy[Request, Reply],
) -> Reply:
    """One transaction as a recorded call, for the node and the item that the credential is of."""

    async def send(recorded: Request, key: str) -> Reply:
        async with connected(credential.name, credential.value) as connection:
            return await perform(connection, recorded, key)

    host, by = credential.context.host, credential.context.node.name
    return await host.call(credential.item, kind, request, send, reply_type, policy=policy, by=by)


@asynccontextmanager
async def connected(name: str, field: Callable[[str], Value]) -> AsyncGenerator[Connection]:
    """By the credential with that name and those fields, and for one transaction. Nothing may
    outlast that, since a pooler may pass the session on."""
    await load("psycopg")
    from psycopg import AsyncConnection, AsyncRawCursor, Error

    def text(key: str) -> str:
        return "" if is_nullish(value := field(key)) else to_text(value)

    if is_truthy(field("sshTunnel")):
        raise NodeError(f"The credential {name!r} asks for an SSH tunnel: not supported")
    try:
        async with await AsyncConnection.connect(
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

    def __init__(self, connection: Connection, **names: Sequence[str]) -> None:
        """Each name is given as its parts, such as a schema and a table."""
        from psycopg.sql import Identifier

        self._connection = connection
        self._names = {word: Identifier(*parts) for word, parts in names.items()}

    def _statement(self, text: LiteralString) -> "Composed":
        from psycopg.sql import SQL

        return SQL(text).format(**self._names)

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


def table_name(name: str) -> list[str]:
    """In lower case, as if it were not quoted. It may begin with a schema."""
    return name.lower().split(".")


def storable(value: Value) -> Value:
    """PostgreSQL's text cannot hold a zero byte, and text from a PDF often does."""
    if is_object(value):
        return {storable(name): storable(each) for name, each in value.items()}
    if is_array(value):
        return [*map(storable, value)]
    return value.replace("\0", "") if isinstance(value, str) else value
