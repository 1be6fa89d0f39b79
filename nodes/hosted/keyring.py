"""The credentials of the node that a host runs."""

import asyncio
from contextlib import AsyncExitStack, suppress

from msgspec import Struct

from ..context import Context
from ..http.oauth2 import TOKEN_TIMEOUT_MS
from ..values import JsonObject, to_text
from .process import Questions


class _Update(Struct):
    name: str
    fields: JsonObject


class Keyring:
    """That of one job."""

    def __init__(self, context: Context) -> None:
        self._node = context.node
        self._credentials = context.host.credentials
        self._turns: dict[str, AsyncExitStack] = {}
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self.is_used = False
        self.domains: list[str] | None = None
        """Those that the node's credential is restricted to."""
        self.questions: Questions = {
            "credential": (str, self._fields),
            "beginRenewal": (str, self._begin_renewal),
            "endRenewal": (str, self._end_renewal),
            "updateCredential": (_Update, self._update),
        }

    async def _fields(self, kind: str) -> JsonObject:
        fields = self._credentials.get(self._node, kind)
        self.is_used = True
        # `none` closes a credential to HTTP Request, and not to its own nodes.
        if fields.get("allowedHttpRequestDomains") == "domains":
            self.domains = to_text(fields.get("allowedDomains") or "").replace(",", " ").split()
        return fields

    async def _update(self, update: _Update) -> None:
        stored = self._credentials.update(self._node, update.name, update.fields)
        await asyncio.shield(stored)  # or a new refresh token could be lost

    async def _begin_renewal(self, kind: str) -> None:
        turn = AsyncExitStack()
        await turn.enter_async_context(self._credentials.renewing(self._node, kind))
        self._turns[kind] = turn
        self._is_idle.clear()

    async def _end_renewal(self, kind: str) -> None:
        await self._turns.pop(kind).aclose()
        if not self._turns:
            self._is_idle.set()

    async def until_renewed(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_idle.wait(), TOKEN_TIMEOUT_MS / 1000)

    async def close(self) -> None:
        """The host may have died during its turn."""
        for kind in [*self._turns]:
            await self._end_renewal(kind)
