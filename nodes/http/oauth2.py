"""OAuth2: getting a token, and renewing it when a server turns it down.

Requests for tokens are not recorded calls, so a token is kept only in its encrypted credential.

A refresh token may be good for one use, and then the server's reply holds the only copy of the
next one. So a request for a token is seen through whatever becomes of the node that made it, and
its reply is stored before anything else is done with it.
"""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from ..sdk.resources import Resources
from ..sdk.tasks import Tasks
from ..sdk.values import JsonObject, is_object, is_truthy, to_number, to_text
from ..secrets import TOKEN_FIELD
from .credential import Credential, Transmit
from .decoding import text_of
from .encoding import FORM, JSON, basic_token
from .messages import FormBody, Headers, Request, Response, Signature

T = TypeVar("T")

TOKEN_TIMEOUT_MS = 60_000

STOP_PATIENCE_S = 120
"""How long a process that is stopping waits for a token to arrive and to be stored."""

logger = logging.getLogger("stepfold")


class _Renewals(Tasks):
    """Those under way in this process."""

    async def close(self) -> None:
        if self:
            await asyncio.wait(self, timeout=STOP_PATIENCE_S)
        if self:
            logger.error("A token was still being renewed. Its credential may need a new sign-in")
        self.cancel()


def see_through(resources: Resources, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Starts work that a process which is stopping waits for. Await it under `asyncio.shield`."""
    from .client import Client

    resources.get(Client)  # resources close in reverse order, and the work needs this one
    task = resources.get(_Renewals).start(work)
    # The node is told of a failure, if it is still there. So asyncio need not report it.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


async def send_with_token(credential: Credential, request: Request, transmit: Transmit) -> Response:
    async def renewed(stale: str) -> str:
        resources = credential.context.host.resources
        return await asyncio.shield(see_through(resources, _renew(credential, stale, transmit)))

    async def send(token: str) -> Response:
        signature = Signature(headers={"Authorization": f"Bearer {token}"})
        return await transmit(request, credential.restrict(signature))

    token = _access_token(_stored_token(credential))
    token = token or await renewed(token)
    response = await send(token)
    if response.head.status != to_number(credential.value("tokenExpiredStatusCode") or 401):
        return response
    return await send(await renewed(token))


async def _renew(credential: Credential, stale: str, transmit: Transmit) -> str:
    context = credential.context
    async with context.host.credentials.renewing(context.node, credential.kind):
        token = _stored_token(credential)
        if _access_token(token) == stale:
            token = await fetch_token(credential, _grant(credential, token), transmit, token)
        return _access_token(token)


def _stored_token(credential: Credential) -> JsonObject:
    """Read anew each time, since another item or run may have renewed it."""
    context = credential.context
    token = context.host.credentials.get(context.node, credential.kind).get(TOKEN_FIELD)
    return dict(token) if is_object(token) else {}


def _access_token(token: JsonObject) -> str:
    return to_text(token.get("access_token") or "")


def reply_fields(response: Response) -> JsonObject:
    """What a token server said, in JSON or as a form."""
    text = text_of(response)
    is_form = response.head.header("content-type").startswith(FORM)
    answer = json_or(text, dict(parse_qsl(text)) if is_form else None)
    return without_empty(answer) if is_object(answer) else {}


def without_empty(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value not in (None, "")}


async def fetch_token(
    credential: Credential, grant: JsonObject, transmit: Transmit, kept: JsonObject
) -> JsonObject:
    """Stores the new token, with those fields of `kept` that it lacks. Call it while renewing."""
    context, old = credential.context, _stored_token(credential)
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
    fields = reply_fields(response)
    is_whole = bool(_access_token(fields))
    if response.head.ok and (is_whole or "refresh_token" in fields):
        token = kept | fields if is_whole else old | {"refresh_token": fields["refresh_token"]}
        await context.host.credentials.update(context.node, credential.kind, {TOKEN_FIELD: token})
        if is_whole:
            return token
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
        form.setdefault("resource", resource)
    return form
