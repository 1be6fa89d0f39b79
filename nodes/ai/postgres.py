"""A connection to the user's own PostgreSQL server, by n8n's credential for it."""

import ssl
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any, Protocol

from psycopg import AsyncConnection as Connection
from psycopg import AsyncRawCursor, Error
from psycopg.sql import Identifier

from ..sdk.errors import NodeError
from ..sdk.values import Value, is_array, is_object, is_truthy

CONNECT_TIMEOUT_S = 30

# A server that vanishes in a failover sends no word, and the system would wait two hours for one.
_KEEPALIVES: dict[str, Any] = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}

CREATION_LOCK = 0x53544644
"""Two sessions that both create something `if not exists` can still collide."""


class Login(Protocol):
    """A credential's fields."""

    @property
    def name(self) -> str: ...

    def value(self, field: str) -> Value: ...

    def text(self, field: str) -> str: ...


@asynccontextmanager
async def connected(credential: Login) -> AsyncGenerator[Connection]:
    """For one transaction. Nothing may outlast that, since a pooler may pass the session on."""
    if is_truthy(credential.value("sshTunnel")):
        raise NodeError(f"The credential {credential.name!r} asks for an SSH tunnel: not supported")
    try:
        async with await Connection.connect(
            host=credential.text("host") or "localhost",
            port=credential.text("port") or "5432",
            dbname=credential.text("database") or "postgres",
            user=credential.text("user") or "postgres",
            password=credential.text("password"),
            connect_timeout=CONNECT_TIMEOUT_S,
            prepare_threshold=None,  # a pooler may not keep prepared statements
            cursor_factory=AsyncRawCursor,  # a name may hold a percent sign
            **_KEEPALIVES,
            **_encryption(credential),
        ) as connection:
            yield connection
    except Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        raise NodeError(f"PostgreSQL: {cause}", description=error.diag.message_hint) from None


def _encryption(credential: Login) -> dict[str, Any]:
    if is_truthy(credential.value("allowUnauthorizedCerts")):
        return {"sslmode": "require"}
    if credential.text("ssl") in ("", "disable"):
        return {"sslmode": "disable"}
    authorities = ssl.get_default_verify_paths().cafile or "system"
    return {"sslmode": "verify-full", "sslrootcert": authorities}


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
