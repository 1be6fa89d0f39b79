"""How each type of credential signs a request."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from ..sdk.errors import NodeError
from ..sdk.values import JsonObject, is_array, is_object, to_text
from .credential import Credential, Transmit
from .encoding import basic_token, fields_from, headers_from
from .messages import Request, Response, Signature
from .oauth2 import send_with_token
from .placeholders import filled_template

Send = Callable[[Credential, Request, Transmit], Awaitable[Response]]


class Scheme(Struct, frozen=True):
    send: Send
    """Sends a request with a credential, by one transmission or by several."""
    fields: tuple[str, ...]
    """Those that every credential of the type has."""


def _signing(sign: Callable[[Credential], Signature]) -> Send:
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
    try:
        return Signature(headers_from({credential.text("name"): credential.text("value")}))
    except NodeError:
        # The name is not quoted, since people put the secret there by mistake.
        raise NodeError(
            f"The field name of the credential {credential.name!r} must be the name of a header"
        ) from None


def _several_headers(credential: Credential) -> Signature:
    listed = credential.object("headers").get("values")
    entries = filter(is_object, listed if is_array(listed) else ())
    return Signature(headers_from({to_text(e.get("name")): e.get("value") for e in entries}))


def _query(credential: Credential) -> Signature:
    return Signature(query={credential.text("name"): credential.text("value")})


def _custom(credential: Credential) -> Signature:
    return _from_parts(credential, credential.object("json"))


def _templated(credential: Credential) -> Signature:
    return _from_parts(credential, filled_template(credential))


def _from_parts(credential: Credential, parts: JsonObject) -> Signature:
    headers, query, body = (
        fields_from(parts.get(name), f"The part {name} of the credential {credential.name!r}")
        for name in ("headers", "qs", "body")
    )
    return Signature(headers_from(headers), query, body)


SCHEMES = {
    "httpBasicAuth": Scheme(_signing(_basic), ("user", "password")),
    "httpBearerAuth": Scheme(_signing(_bearer), ("token",)),
    "httpCustomAuth": Scheme(_signing(_custom), ("json",)),
    "httpDigestAuth": Scheme(_signing(_digest), ("user", "password")),
    "httpHeaderAuth": Scheme(_signing(_header), ("name", "value")),
    "httpMultipleHeadersAuth": Scheme(_signing(_several_headers), ("headers",)),
    "httpQueryAuth": Scheme(_signing(_query), ("name", "value")),
    "httpTemplatedCustomAuth": Scheme(_signing(_templated), ("template",)),
    "mcpOAuth2Api": Scheme(send_with_token, ("accessTokenUrl", "clientId")),
    "oAuth2Api": Scheme(send_with_token, ("accessTokenUrl", "clientId")),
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
    sender_for(kind)
    return kind


def required_fields(parameters: JsonObject) -> tuple[str, ...]:
    """A request must not go out unsigned because the type of its credential was left empty."""
    choice = _TYPE_PARAMETERS.get(to_text(parameters.get("authentication")))
    return ("url", choice) if choice else ("url",)


def sender_for(kind: str) -> Send:
    """A type that is not native may be one of n8n's. Raises `UnsupportedError`."""
    if kind in SCHEMES:
        return SCHEMES[kind].send
    from ..hosted.catalog import require_signer

    require_signer(kind)
    from ..hosted.signing import send_signed

    return send_signed
