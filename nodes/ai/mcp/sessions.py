"""A run's sessions with MCP servers: one for each node, kept while this process has the run.

A session is not in the log. After a restart or a long wait the next call opens a new one, and the
journal answers the calls that were made in the old one.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress

from ....engine.workflow import NodeName
from ...sdk.values import Value
from .messages import Listed, Listing, Result
from .session import Session, SessionDropped
from .transport import Sender

_SIGNING_FIELDS = ("token", "name", "value", "headers")
"""Of the credentials that the node takes. They may be expressions, and so differ between items."""


async def in_session(request: Listing, sender: Sender) -> list[Listed] | Result:
    if (resources := sender.context.run.resources) is not None:
        return await resources.get(Sessions).perform(request, sender)
    # There is no run, as when an MCP trigger is asked what it offers.
    sessions = Sessions()
    try:
        return await sessions.perform(request, sender)
    finally:
        await sessions.close()


class Sessions:
    """A `Resource` of one run."""

    def __init__(self) -> None:
        self._kept: dict[NodeName, tuple[list[Value], Session]] = {}
        """Each with where it leads and who has signed in."""
        self._turns = defaultdict[NodeName, asyncio.Lock](asyncio.Lock)

    async def perform(self, request: Listing, sender: Sender) -> list[Listed] | Result:
        node = sender.context.node.name
        async with self._turns[node]:
            with suppress(SessionDropped):
                return await (await self._session_for(request, sender)).perform(request, sender)
            await self._kept.pop(node)[1].close()
            return await (await self._session_for(request, sender)).perform(request, sender)

    async def _session_for(self, request: Listing, sender: Sender) -> Session:
        node, server, credential = sender.context.node.name, request.server, sender.credential
        signing = [credential.value(each) for each in _SIGNING_FIELDS] if credential else []
        wanted: list[Value] = [server.url, server.transport, *signing]
        if node in self._kept:
            opened_for, session = self._kept[node]
            if opened_for == wanted and session.is_open:
                return session
            await session.close()
        self._kept[node] = wanted, Session(server, sender)
        return self._kept[node][1]

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for _, session in self._kept.values()))
