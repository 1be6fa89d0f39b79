"""The credentials of the node that a host runs."""

import asyncio
import re
from collections.abc import Awaitable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar
from urllib.parse import unquote

from msgspec import Struct

from ..http.messages import Response
from ..http.oauth2 import TOKEN_TIMEOUT_MS, reply_fields, see_through, without_empty
from ..sdk.context import Context
from ..sdk.values import JsonObject, is_object, to_text
from ..secrets import TOKEN_FIELD
from .process import Questions
from .wire import Wire

T = TypeVar("T")

_REFRESH_TOKEN = re.compile(r"refresh_?token", re.IGNORECASE)


class _Update(Struct):
    name: str
    fields: JsonObject


class Keyring:
    """That of one job."""

    def __init__(self, context: Context) -> None:
        self._node = context.node
        self._credentials = context.host.credentials
        self._resources = context.host.resources
        self._read: dict[str, JsonObject] = {}
        """By type, the fields as they were last read or stored."""
        self._storing: set[asyncio.Task[Any]] = set()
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
        fields = self._read[kind] = self._credentials.get(self._node, kind)
        self.is_used = True
        # `none` closes a credential to HTTP Request, and not to its own nodes.
        if fields.get("allowedHttpRequestDomains") == "domains":
            self.domains = to_text(fields.get("allowedDomains") or "").replace(",", " ").split()
        return fields

    async def sign_in(self, wire: Wire, reply: Awaitable[Response]) -> Response:
        """If the request spends a refresh token, the next one is stored before the host sees it."""
        sent = "\n".join([wire.url, *wire.headers.values(), wire.body.decode(errors="replace")])
        spent = [kind for kind, fields in self._read.items() if _is_spent(fields, sent)]
        return await (self._see_through(self._keep(spent[0], reply)) if spent else reply)

    async def _keep(self, kind: str, reply: Awaitable[Response]) -> Response:
        response = await reply
        given = reply_fields(response) if response.head.ok else {}
        if not (new := next(iter(_refresh_tokens(given).values()), None)):
            return response
        fields = self._read[kind]
        if held := _refresh_tokens(token := _token(fields)):
            # Outside a renewal, the access token may be one for another audience.
            renewed = token | given if kind in self._turns else token
            changed = {TOKEN_FIELD: renewed | dict.fromkeys(held, new)}
        else:
            changed = dict.fromkeys(_refresh_tokens(fields), new)
        await self._store(kind, changed)
        return response

    async def _update(self, update: _Update) -> None:
        fields = update.fields
        if token := _token(fields):
            # n8n's code lets an empty token in a reply take the place of a good one.
            held = _token(self._read.get(update.name, {}))
            fields = fields | {TOKEN_FIELD: held | without_empty(token)}
        await self._see_through(self._store(update.name, fields))

    async def _store(self, kind: str, changed: JsonObject) -> None:
        await self._credentials.update(self._node, kind, changed)
        self._read[kind] = self._read.get(kind, {}) | changed

    async def _see_through(self, work: Coroutine[Any, Any, T]) -> T:
        """The work goes on if the host dies, or the run is canceled."""
        self._storing.add(task := see_through(self._resources, work))
        task.add_done_callback(self._storing.discard)
        return await asyncio.shield(task)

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
        """The host may have died during its turn, which lasts until its token is stored."""
        if self._turns:
            await asyncio.shield(see_through(self._resources, self._end_renewals()))

    async def _end_renewals(self) -> None:
        await asyncio.gather(*self._storing, return_exceptions=True)
        for kind in [*self._turns]:
            await self._end_renewal(kind)


def _token(fields: JsonObject) -> JsonObject:
    return token if is_object(token := fields.get(TOKEN_FIELD)) else {}


def _refresh_tokens(fields: JsonObject) -> dict[str, str]:
    return {
        name: value
        for name, value in fields.items()
        if value and isinstance(value, str) and _REFRESH_TOKEN.fullmatch(name)
    }


def _is_spent(fields: JsonObject, sent: str) -> bool:
    """Whether a request's text has the credential's refresh token, which is in its OAuth2 token or,
    for a type that signs in by itself, in a field of its own."""
    held = _refresh_tokens(_token(fields)) or _refresh_tokens(fields)
    return any(token in sent or token in unquote(sent) for token in held.values())
