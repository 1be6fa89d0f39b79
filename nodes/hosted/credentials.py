"""Trying a credential, and signing in with OAuth2 to get it a token."""

import asyncio
import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from hmac import compare_digest
from urllib.parse import parse_qsl, urlencode

from ..http.addresses import parse_url
from ..http.authentication import SCHEMES
from ..http.credential import Credential, transmitter
from ..http.oauth2 import fetch_token, see_through
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.values import JsonObject
from .catalog import described_credential
from .job import HostJob

OAUTH2 = "oAuth2Api"


async def try_credential(context: Context, kind: str) -> bool:
    """By the test that its type has. False if there is none. Raises `NodeError` if it fails."""
    if kind in SCHEMES:
        return False
    described_credential(kind)
    return await HostJob(context, [kind]).run("test", bool, kind)


class SignIn:
    """OAuth2's authorization code flow (RFC 6749), with PKCE (RFC 7636) if the type uses it."""

    def __init__(self, credential: Credential, redirect_url: str) -> None:
        self._credential = credential
        self._redirect_url = redirect_url
        self._state = secrets.token_urlsafe(24)
        self._verifier = secrets.token_urlsafe(48)
        self._uses_pkce = credential.text("grantType") == "pkce"

    @classmethod
    async def begin(cls, context: Context, kind: str, redirect_url: str) -> "SignIn":
        is_own = kind in SCHEMES
        if kind != OAUTH2 and (is_own or OAUTH2 not in described_credential(kind).parents):
            raise NodeError(f"The type {kind} does not use OAuth2")
        if is_own:
            credential = await Credential.load(context, kind, 0)
        else:
            fields = await HostJob(context, [kind]).run("fields", JsonObject, kind)
            credential = Credential(context, kind, fields)
        if credential.text("grantType") == "clientCredentials":
            raise NodeError("It gets its tokens by itself, so it needs no sign-in")
        needed = ("authUrl", "accessTokenUrl", "clientId")
        if missing := [name for name in needed if not credential.text(name)]:
            raise NodeError(f"It also needs: {', '.join(missing)}")
        return cls(credential, redirect_url)

    @property
    def url(self) -> str:
        """Where the person agrees."""
        credential = self._credential
        query = dict(parse_qsl(credential.text("authQueryParameters"))) | {
            "response_type": "code",
            "client_id": credential.text("clientId"),
            "redirect_uri": self._redirect_url,
            "state": self._state,
        }
        if scope := credential.text("scope"):
            query["scope"] = scope
        if self._uses_pkce:
            challenge = urlsafe_b64encode(sha256(self._verifier.encode()).digest()).rstrip(b"=")
            query |= {"code_challenge": challenge.decode(), "code_challenge_method": "S256"}
        url = parse_url(credential.text("authUrl"))
        url.search = "&".join(filter(None, [url.search, urlencode(query)]))
        return url.href

    def is_answer(self, query: dict[str, str]) -> bool:
        return compare_digest(query.get("state", "").encode(), self._state.encode())

    async def finish(self, query: dict[str, str]) -> None:
        """Trades the answer for a token, and stores that."""
        if not self.is_answer(query):
            raise NodeError("That address is not the answer to this sign-in")
        if "code" not in query:
            reason = query.get("error_description") or query.get("error") or "no code was given"
            raise NodeError(f"The sign-in was refused: {reason}")
        grant = {
            "grant_type": "authorization_code",
            "code": query["code"],
            "redirect_uri": self._redirect_url,
        } | ({"code_verifier": self._verifier} if self._uses_pkce else {})
        # Some nodes read what came with the code, such as the id of a QuickBooks company.
        extras = {name: query[name] for name in query.keys() - {"code", "state"}}
        trading = self._trade(grant, {"callbackQueryString": extras} if extras else {})
        await asyncio.shield(see_through(self._credential.context.host.resources, trading))

    async def _trade(self, grant: JsonObject, kept: JsonObject) -> None:
        """In turn, or a run that is renewing the old token could store that over the new one."""
        context = self._credential.context
        async with context.host.credentials.renewing(context.node, self._credential.kind):
            await fetch_token(self._credential, grant, transmitter(context.host), kept)
