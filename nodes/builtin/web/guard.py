"""Who may call a webhook or open a form."""

import hmac
import ipaddress
from base64 import b64decode
from contextlib import suppress
from functools import cache
from typing import Any

from ....engine.errors import Refusal
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import parse_json
from ...sdk.parameters import Fields, Parameters, fixed_choice
from ...sdk.values import JsonObject, Value, is_array, to_text
from . import tokens
from .listening import Rejection, WebRequest

_CREDENTIALS = {
    "basicAuth": "httpBasicAuth",
    "bearerAuth": "httpBearerAuth",
    "headerAuth": "httpHeaderAuth",
    "jwtAuth": tokens.CREDENTIAL,
}
_CHALLENGE = {"www-authenticate": 'Basic realm="Webhook"'}


class Limits(Fields, frozen=True):
    ip_whitelist: Value = ""
    ignore_bots: bool = False


class Given(Fields, frozen=True):
    options: Limits = Limits()


class Guard:
    def __init__(self, parameters: JsonObject, field: str) -> None:
        """`field` is the parameter that names the kind of authentication."""
        given = {"authentication": parameters.get(field) or "none"}
        self._scheme = fixed_choice(given, "authentication", "none", _CREDENTIALS)
        self.credential_type = _CREDENTIALS.get(self._scheme)
        self._given = Parameters(Given, parameters)

    async def admit(self, context: Context, request: WebRequest) -> JsonObject:
        """What the item is to say of the caller: the headers, one of them now a known secret."""
        limits = (await self._given.for_item(context)).options
        if limits.ip_whitelist and not _is_listed(request.address, limits.ip_whitelist):
            raise Rejection(403, "This address may not call here")
        if limits.ignore_bots and _bots().is_crawler(request.headers.get("user-agent", "")):
            raise Rejection(403, "Bots and link previews are ignored here")
        if self.credential_type is None:
            return {"headers": request.headers}

        from ...http.credential import Credential

        credential = await Credential.load(context, self.credential_type, 0)
        header, facts = "authorization", dict[str, Any]()
        match self._scheme:
            case "basicAuth":
                _check_basic(request, credential.text("user"), credential.text("password"))
            case "bearerAuth":
                _check_bearer(request, credential.text("token"))
            case "headerAuth":
                header = credential.text("name").lower()
                _check_header(request, header, credential.text("value"))
            case _:
                stored = context.host.credentials.get(context.node, tokens.CREDENTIAL)
                facts["jwtPayload"] = _claims(request, stored)
        shown = request.headers[header]
        context.host.secrets.add(shown.rpartition(" ")[2] if header == "authorization" else shown)
        return {"headers": request.headers, **facts}


def _check_basic(request: WebRequest, user: str, password: str) -> None:
    if not user or not password:
        raise NodeError("The credential needs a user and a password")
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        raise Rejection(401, "A user and a password are required", _CHALLENGE)
    with suppress(ValueError):
        if hmac.compare_digest(b64decode(encoded.strip() + "=="), f"{user}:{password}".encode()):
            return
    raise Rejection(401, "The user or the password is wrong", _CHALLENGE)


def _check_bearer(request: WebRequest, token: str) -> None:
    if not token:
        raise NodeError("The credential needs a token")
    _check_header(request, "authorization", f"Bearer {token}")


def _check_header(request: WebRequest, name: str, value: str) -> None:
    if not name or not value:
        raise NodeError("The credential needs a header's name and value")
    if not hmac.compare_digest(request.headers.get(name, "").encode("latin-1"), value.encode()):
        raise Rejection(403, "The secret header is missing or wrong")


def _claims(request: WebRequest, credential: JsonObject) -> Value:
    if not (token := request.headers.get("authorization", "").partition(" ")[2]):
        raise Rejection(401, "A bearer token is required", {"www-authenticate": "Bearer"})
    try:
        return parse_json(tokens.verified(token, credential))
    except Refusal as error:
        raise Rejection(403, f"The token cannot be read: {error}") from None


def _is_listed(address: str, listed: Value) -> bool:
    """An entry that is no address or network lets nobody in."""
    for entry in listed if is_array(listed) else to_text(listed).split(","):
        with suppress(ValueError):
            caller = ipaddress.ip_address(address)
            network = ipaddress.ip_network(to_text(entry).strip(), strict=False)
            if (getattr(caller, "ipv4_mapped", None) or caller) in network:
                return True
    return False


@cache
def _bots() -> Any:
    from crawlerdetect import CrawlerDetect  # pyright: ignore[reportMissingTypeStubs]

    return CrawlerDetect()
