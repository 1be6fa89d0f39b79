"""Notifications from the primary, whichever server that is."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import psycopg

from .connections import Connections
from .hosts import Address
from .session import PROBE, is_pooled

Hear = Callable[[str | None], None]


async def listen(connections: Connections, channel: str, hear: Hear) -> None:
    """It hears None each time it has connected, having missed what came before.

    It returns only behind a pooler, where the session's other clients would get the notifications.
    """
    timeouts = connections.timeouts
    while True:
        with suppress(psycopg.Error):
            for address in await connections.hosts.addresses():
                with suppress(psycopg.Error):
                    return await _listen_at(address, channel, hear, timeouts.primary_check_s)
        await asyncio.sleep(timeouts.reconnect_s)


async def _listen_at(address: Address, channel: str, hear: Hear, check_s: float) -> None:
    async with await psycopg.AsyncConnection.connect(**address, autocommit=True) as connection:
        if is_pooled(connection, await _pid_of_primary(connection)):
            return
        await connection.execute(f'listen "{channel}"'.encode())
        hear(None)
        while True:
            async for notice in connection.notifies(timeout=check_s):
                hear(notice.payload)
            await _pid_of_primary(connection)


async def _pid_of_primary(connection: psycopg.AsyncConnection) -> int:
    ((backend_pid, is_read_only, _),) = await (await connection.execute(PROBE)).fetchall()
    if is_read_only:
        raise psycopg.errors.ReadOnlySqlTransaction
    return backend_pid
