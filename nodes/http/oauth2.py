"""OAuth2: getting a token, and renewing it when a server turns it down.

Requests for tokens are not recorded calls, so a token is kept only in its encrypted credential.
"""

import asyncio

from ..errors import NodeError
from ..secrets import TOKEN_FIELD
from ..values import JsonObject, is_object, is_truthy, to_number, to_text
from .credential import Credential, Transmit
from .decoding import json_or, text_of
from .encoding import JSON, basic_token
from .messages import FormBody, Headers, Request, Response, Signature

TOKEN_TIMEOUT_MS = 60_000


class Renewals:
    """Those under way in this process."""

    def __init__(self) -> None:
        self._under_way: set[asyncio.Task[str]] = set()

    async def renew(self, credential: Credential, stale: str, transmit: Transmit) -> str:
        """It goes on if the run is canceled, or the server's new refresh token would be lost."""
        task = asyncio.create_task(self._renew(credential, stale, transmit))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)

    async def _renew(self, credential: Credential, stale: str, transmit: Transmit) -> str:
        node, credentials = credential.context.node, credential.context.host.credentials
        async with credentials.renewing(node, credential.kind):
            token = _stored_token(credential)
            if _access_token(token) == stale:
                token |= await fetch_token(credential, _grant(credential, token), transmit)
                await credentials.update(node, credential.kind, {TOKEN_FIELD: token})
            return _access_token(token)

    async def close(self) -> None:
        await asyncio.gather(*self._under_way, return_exceptions=True)


async def send_with_token(credential: Credential, request: Request, transmit: Transmit) -> Response:
    renewals = credential.context.host.resources.get(Renewals)

    async def send(token: str) -> Response:
        signature = Signature(headers={"Authorization": f"Bearer {token}"})
        return await transmit(request, credential.restrict(signature))

    token = _access_token(_stored_token(credential))
    token = token or await renewals.renew(credential, token, transmit)
    response = await send(token)
    if response.head.status != to_number(credential.value("tokenExpiredStatusCode") or 401):
        return response
    return await send(await renewals.renew(credential, token, transmit))


def _stored_token(credential: Credential) -> JsonObject:
    """Read anew each time, since another item or run may have renewed it."""
    context = credential.context
    token = context.host.credentials.get(context.node, credential.kind).get(TOKEN_FIELD)
    return dict(token) if is_object(token) else {}


def _access_token(token: JsonObject) -> str:
    return to_text(token.get("access_token") or "")


async def fetch_token(credential: Credential, grant: JsonObject, transmit: Transmit) -> JsonObject:
    form = dict(grant)
    headers: Headers = {"Accept": JSON}
    client, secret = credential.text("clientId"), credential.text("clientSecret")
    if not secret:
        form["client_id"] = client
    elif credential.text("authentication") == "body":
        form |= {"client_id": client, "client_secret": secret}
    else:
        credential.secrets.add(basic := basic_token(client, secret))
        headers["Authorization"] = f"Basic {basic}"
    request = Request(
        "POST",
        credential.text("accessTokenUrl"),
        headers=headers,
        body=FormBody(form),
        timeout_ms=TOKEN_TIMEOUT_MS,
        max_redirects=0,
        verify_certificate=not is_truthy(credential.value("ignoreSSLIssues")),
    )
    response = await transmit(request, Signature())
    answer = json_or(text_of(response), None)
    fields = answer if is_object(answer) else {}
    if response.head.ok and _access_token(fields):
        return {name: value for name, value in fields.items() if value is not None}
    reasons = [to_text(fields[key]) for key in ("error", "error_description") if key in fields]
    raise NodeError(
        f"No OAuth2 token was given for the credential {credential.name!r}",
        description=": ".join([f"The token server answered {response.head.status}", *reasons]),
    )


def _grant(credential: Credential, token: JsonObject) -> JsonObject:
    if credential.text("clientCredentialType") == "certificate":
        raise NodeError("OAuth2 clients that sign in with a certificate are not supported")
    form: JsonObject
    if credential.text("grantType") == "clientCredentials":
        form = {"grant_type": "client_credentials"} | credential.object("additionalBodyProperties")
        if scopes := credential.text("scope").split():
            form["scope"] = " ".join(scopes)
    elif token.get("refresh_token"):
        form = {"grant_type": "refresh_token", "refresh_token": token["refresh_token"]}
    else:
        raise NodeError(
            f"The credential {credential.name!r} has no valid OAuth2 token, and no refresh token",
            description="Sign in with `stepfold credentials login`.",
        )
    if resource := token.get("resource") or credential.text("resource"):
        form["resource"] = resource
    return form
