"""A credential's allowed domains also hold for a copy of its secret that a server has echoed."""

import msgspec
from ada_url import URL

from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..secrets import Secrets
from .addresses import is_among
from .messages import BytesBody, FileBody, MultipartBody, Request, Response


def confine_echoes(
    sent: Request, response: Response, domains: list[str], payloads: Payloads
) -> None:
    secrets = payloads.secrets
    if echoed := secrets.found_in(msgspec.json.encode(response.head) + response.data):
        given = secrets.found_in(_all_of(sent, payloads))
        secrets.learn(dict.fromkeys(echoed.keys() & given.keys(), domains))


def require_no_stray_secret(sent: Request, payloads: Payloads) -> None:
    if not payloads.secrets.has_confined:
        return
    for domains in payloads.secrets.found_in(_all_of(sent, payloads)).values():
        if domains is not None and not is_among(url := URL(sent.url), domains):
            raise NodeError(
                f"The request to {url.hostname} holds the secret of a credential that may not be "
                "used with that host",
                description=f"Its allowed domains are: {', '.join(domains)}",
            )


def require_no_confined_secret(sent: object, secrets: Secrets) -> None:
    """For what a driver sends, whose way stepfold cannot follow."""
    if secrets.has_confined and any(secrets.found_in(msgspec.json.encode(sent)).values()):
        raise NodeError("The node would send the secret of a credential that has allowed domains")


def _all_of(request: Request, payloads: Payloads) -> bytes:
    head = msgspec.json.encode([request.url, request.headers])
    match request.body:
        case BytesBody(data):
            return head + data
        case FileBody(file):
            return head + payloads.read(file.payload)
        case MultipartBody(parts):
            files = (payloads.read(each.payload) for _, each in parts if not isinstance(each, str))
            return b"\n".join([head, msgspec.json.encode(parts), *files])
        case body:
            return head + msgspec.json.encode(body)
