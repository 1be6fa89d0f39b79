"""Reads the workflows of a running n8n through its public API. It changes nothing there.

No error quotes a reply or a request, since either might hold the key.
"""

import os
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

import aiohttp
import msgspec
from msgspec import Struct

from ...engine.errors import Refusal
from ...nodes.sdk.json_input import MAX_JSON_BYTES, parse_json
from ...nodes.sdk.values import JsonObject

PREFIX = "/api/v1"
PAGE_SIZE = 100
MAX_PAGES = 1000
TIMEOUT_S = 60


class N8nOutage(Refusal):
    """n8n does not answer now, and may later."""


class _Page(Struct, rename="camel"):
    data: list[JsonObject]
    next_cursor: str | None = None


class N8nApi:
    def __init__(self, url: str, key: str) -> None:
        """`url` is that of the editor, or of the API."""
        given = _parts_of(url)
        self._key = key.strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise Refusal("n8n's API key must be one line of ASCII text")
        root = given.path.rstrip("/").removesuffix(PREFIX)
        self._workflows = f"{given.scheme}://{given.netloc}{root}{PREFIX}/workflows"
        self.address = f"{given.scheme}://{given.netloc.rpartition('@')[2]}{root}"
        """It holds no password."""

    async def workflows(self) -> dict[str, JsonObject]:
        """By id. If any page fails there are none, since a workflow would seem to have gone."""
        found: dict[str, JsonObject] = {}
        query = {"limit": str(PAGE_SIZE), "excludePinnedData": "true"}
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_S)) as session:
            for _ in range(MAX_PAGES):
                page = await self._page(session, query)
                found |= {str(each["id"]): each for each in page.data if each.get("id")}
                if not page.next_cursor:
                    return found
                if page.next_cursor == query.get("cursor"):
                    break
                query["cursor"] = page.next_cursor
        raise N8nOutage(f"the list of workflows at {self.address} does not end")

    async def _page(self, session: aiohttp.ClientSession, query: dict[str, str]) -> _Page:
        try:
            # A redirect would take the key along, to whichever host it names.
            async with session.get(
                self._workflows,
                params=query,
                headers={"X-N8N-API-KEY": self._key},
                allow_redirects=False,
            ) as reply:
                self._check(reply.status)
                body = bytearray()
                while len(body) <= MAX_JSON_BYTES and (piece := await reply.content.readany()):
                    body += piece
        except (aiohttp.ClientError, TimeoutError) as error:
            raise N8nOutage(f"cannot reach n8n at {self.address}: {_cause(error)}") from None
        try:
            return msgspec.convert(parse_json(bytes(body)), _Page)
        except (Refusal, msgspec.ValidationError):  # as while n8n says that it is starting
            raise N8nOutage(f"{self.address} did not answer with a list of workflows") from None

    def _check(self, status: int) -> None:
        answered = f"{self.address} answered {status}"
        if status == 401:
            raise Refusal(f"{answered}: the API key is wrong or has expired")
        if status == 403:
            raise Refusal(f"{answered}: the API key needs the scope workflow:list")
        if 300 <= status < 400:
            raise Refusal(f"{answered}, a redirect. Give the address to which it leads")
        if status == 404:  # n8n adds its routes only after it has begun to listen
            raise N8nOutage(f"{answered}: it is starting, or has no public API at that address")
        if status != 200:
            raise N8nOutage(answered)


def _parts_of(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise Refusal("n8n's address must be a URL that begins with http:// or https://")


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"it has not answered in {TIMEOUT_S} s"
    if isinstance(error, aiohttp.ClientSSLError):
        return "its certificate is not trusted, or it does not speak TLS"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name is not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return "the connection broke"
