"""Finds the primary among the hosts of a URL.

libpq's `target_session_attrs` would not do. It believes the greeting of a pooler, which repeats
what the server said before a failover. And it waits for a dead first host at every connection.
"""

import os
from contextlib import ExitStack
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_attempts, conninfo_attempts_async, conninfo_to_dict

from ...engine.errors import Refusal
from .session import Connection

Address = dict[str, Any]
"""The parameters for connecting to one address of one host."""

_DEFAULTS = {
    "fallback_application_name": "stepfold",
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 5),
    # A server that has gone without a word is noticed within a lease.
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
    "tcp_user_timeout": 10_000,
}
_ROLE = "target_session_attrs"
_CHOSEN, _OTHER, _UNREACHABLE = range(3)
"""How an address did when it was last tried, which is the order in which they are tried next."""


class Hosts:
    def __init__(self, url: str, needs_primary: bool) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message quotes the URL
            raise Refusal("the database's URL is malformed, or has an unknown parameter") from None
        self._parameters: Address = _DEFAULTS | given | {"client_encoding": "utf8"}
        role = given.get(_ROLE, os.environ.get("PGTARGETSESSIONATTRS"))
        self.needs_primary = needs_primary or role == "read-write"
        self._prefers_primary = self.needs_primary or role is None
        if "service" in given or "PGSERVICE" in os.environ:  # only libpq knows a service's hosts
            self._parameters |= {_ROLE: "read-write"} if self.needs_primary else {}
        elif self._prefers_primary:
            self._parameters[_ROLE] = "any"
        self._ranks: dict[str, int] = {}

    def connect(self) -> Connection:
        """Without a primary, one who only reads gets a standby. Names are resolved each time."""
        failures: list[str] = []
        standby: Address | None = None
        for address in self._in_order(conninfo_attempts(self._parameters)):
            try:
                connection = _connect(address)
            except psycopg.Error as error:
                self._ranks[str(address)] = _UNREACHABLE
                failures.append(first_line(error))
                continue
            if not (self._prefers_primary and connection.is_read_only):
                self._ranks[str(address)] = _CHOSEN
                return connection
            self._ranks[str(address)] = _OTHER
            place = f"{connection.info.host}, port {connection.info.port}"
            failures.append(f"the server at {place}, is read-only")
            standby = standby or address
            connection.close()
        if standby and not self.needs_primary:
            return _connect(standby)
        raise psycopg.OperationalError("; ".join(failures))

    async def addresses(self) -> list[Address]:
        return self._in_order(await conninfo_attempts_async(self._parameters))

    def _in_order(self, addresses: list[Address]) -> list[Address]:
        return sorted(addresses, key=lambda address: self._ranks.get(str(address), _OTHER))


def _connect(address: Address) -> Connection:
    with ExitStack() as on_failure:
        connection = Connection.connect(**address, autocommit=True)
        on_failure.callback(connection.close)
        connection.configure()
        on_failure.pop_all()
    return connection


def first_line(error: psycopg.Error) -> str:
    """The others may quote a row."""
    return str(error).partition("\n")[0]
