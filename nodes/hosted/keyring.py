"""The credentials of the node that a host runs."""

import asyncio
from collections import defaultdict

from msgspec import Struct

from ..context import Context
from ..values import JsonObject, to_text
from .process import Questions


class _Update(Struct):
    name: str
    fields: JsonObject


class Keyring:
    """That of one job."""

    def __init__(self, context: Context, renewals: defaultdict[str, asyncio.Lock]) -> None:
        self._node = context.node
        self._credentials = context.host.credentials
        self._renewals = renewals
        self._locked: set[str] = set()
        self.domains: list[str] | None = None
        """Those that the node's credential is restricted to."""
        self.questions: Questions = {
            "credential": (str, self._fields),
            "lock": (str, self._lock),
            "unlock": (str, self._unlock),
            "updateCredential": (_Update, self._update),
        }

    async def _fields(self, kind: str) -> JsonObject:
        fields = self._credentials.get(self._node, kind)
        # `none` closes a credential to HTTP Request, and not to its own nodes.
        if fields.get("allowedHttpRequestDomains") == "domains":
            self.domains = to_text(fields.get("allowedDomains") or "").replace(",", " ").split()
        return fields

    async def _update(self, update: _Update) -> None:
        stored = self._credentials.update(self._node, update.name, update.fields)
        await asyncio.shield(stored)  # or a new refresh token could be lost

    async def _lock(self, name: str) -> None:
        await self._renewals[name].acquire()
        self._locked.add(name)

    async def _unlock(self, name: str) -> None:
        self._locked.remove(name)
        self._renewals[name].release()

    async def close(self) -> None:
        for name in [*self._locked]:
            await self._unlock(name)
