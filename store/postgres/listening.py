"""Notifications from the primary, whichever server that is."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import psycopg

from .connections import RECONNECT_PAUSE_S
from .hosts import Address, Hosts
from .session import PROBE, is_pooled

CHECK_EVERY_S = 1
"""A server that has become read-only does not say so to a connection that only listens."""

Hear = Callable[[str | None], None]


async def listen(hosts: Hosts, channel: str, hear: Hear) -> None:
    """It hears None each time it has connected, having missed what came before.

    It returns only behind a pooler, where the session's other clients would get the notifications.
    """
    while True:
        with suppress(psycopg.Error):
            for address in await hosts.addresses():
                with suppress(psycopg.Error):
                    return await _listen_at(address, channel, hear)
        await asyncio.sleep(RECONNECT_PAUSE_S)


async def _listen_at(address: Address, channel: str, hear: Hear) -> None:
    async with await psycopg.AsyncConnection.connect(**address, autocommit=True) as connection:
        if is_pooled(connection, await _pid_of_primary(connection)):
            return
        await connection.execute(f'listen "{channel}"'.encode())
        hear(None)
        while True:
            async for notice in connection.notifies(timeout=CHECK_EVERY_S):
                hear(notice.payload)
            await _pid_of_primary(connection)


async def _pid_of_primary(connection: psycopg.AsyncConnection) -> int:
    ((backend_pid, is_read_only, _),) = await (await connection.execute(PROBE)).fetchall()
    if is_read_only:
        raise psycopg.errors.ReadOnlySqlTransaction
    return backend_pid
