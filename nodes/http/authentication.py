"""How each type of credential signs a request."""

from collections.abc import Awaitable, Callable

from ..errors import NodeError, UnsupportedError
from ..values import JsonObject, to_text
from .credential import Credential, Transmit
from .encoding import basic_token, headers_from
from .messages import Request, Response, Signature
from .oauth2 import send_with_token

Scheme = Callable[[Credential, Request, Transmit], Awaitable[Response]]
"""Sends a request with a credential, by one transmission or by several."""


def _signing(sign: Callable[[Credential], Signature]) -> Scheme:
    async def send(credential: Credential, request: Request, transmit: Transmit) -> Response:
        return await transmit(request, credential.restrict(sign(credential)))

    return send


def _basic(credential: Credential) -> Signature:
    user, password = credential.text("user"), credential.text("password")
    token = basic_token(user, password)
    credential.secrets.add(token)
    if not password:
        # Many APIs take their key as the user name.
        credential.secrets.add(user)
    return Signature(headers={"Authorization": f"Basic {token}"})


def _digest(credential: Credential) -> Signature:
    if ":" in (user := credential.text("user")):
        raise NodeError("The user name of a digest credential cannot hold a colon")
    return Signature(digest_login=(user, credential.text("password")))


def _bearer(credential: Credential) -> Signature:
    return Signature(headers={"Authorization": f"Bearer {credential.text('token')}"})


def _header(credential: Credential) -> Signature:
    return Signature(headers={credential.text("name"): credential.text("value")})


def _query(credential: Credential) -> Signature:
    return Signature(query={credential.text("name"): credential.text("value")})


def _custom(credential: Credential) -> Signature:
    headers, query, body = (credential.object("json", part) for part in ("headers", "qs", "body"))
    return Signature(headers_from(headers), query, body)


SCHEMES: dict[str, Scheme] = {
    "httpBasicAuth": _signing(_basic),
    "httpBearerAuth": _signing(_bearer),
    "httpCustomAuth": _signing(_custom),
    "httpDigestAuth": _signing(_digest),
    "httpHeaderAuth": _signing(_header),
    "httpQueryAuth": _signing(_query),
    "oAuth2Api": send_with_token,
}
"""By credential type. A type that is added here works wherever a node names it."""

_EARLY_NAMES = {
    "basicAuth": "httpBasicAuth",
    "digestAuth": "httpDigestAuth",
    "headerAuth": "httpHeaderAuth",
    "queryAuth": "httpQueryAuth",
    "oAuth1": "oAuth1Api",
    "oAuth2": "oAuth2Api",
}
"""What version 1 calls them."""

_TYPE_PARAMETERS = {
    "genericCredentialType": "genericAuthType",
    "predefinedCredentialType": "nodeCredentialType",
}


def credential_type(parameters: JsonObject) -> str | None:
    """The type of credential that an HTTP Request node uses, if any."""
    chosen = to_text(parameters.get("authentication", "none"))
    if chosen in _TYPE_PARAMETERS:
        chosen = to_text(parameters.get(_TYPE_PARAMETERS[chosen]) or "none")
    kind = _EARLY_NAMES.get(chosen, chosen)
    if kind == "none":
        return None
    if kind not in SCHEMES:
        raise UnsupportedError(f"the credential type {kind} is not supported")
    return kind
