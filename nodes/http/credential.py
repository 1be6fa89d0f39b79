"""A node's credential, while one item's request is being sent."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import structs

from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.host import Host
from ..sdk.json_input import json_or
from ..sdk.parameters import Parameters
from ..sdk.values import JsonObject, Value, is_nullish, is_object, to_json, to_text
from ..secrets import TOKEN_FIELD
from .decoding import with_encoding
from .messages import Request, Response, Signature
from .room import Room

if TYPE_CHECKING:
    from .client import Client

Transmit = Callable[[Request, Signature], Awaitable[Response]]
"""Sends a request without recording it."""


def client_of(host: Host) -> "Client":
    host.require_real("signs in to its service before it sends anything")
    # aiohttp is slow to import, and a node that is only checked or pinned never needs it.
    from .client import Client

    return host.resources.get(Client)


def transmitter(host: Host) -> Transmit:
    """Its replies are in memory, and have their encoding worked out."""
    client, room = client_of(host), Room(host)

    async def transmit(request: Request, signature: Signature) -> Response:
        async with room.inner_connection():
            response = await client.send(request, signature, room)
            return await room.work_on(response.size, with_encoding, response)

    return transmit


class Credential:
    def __init__(self, context: Context, kind: str, fields: JsonObject, item: int = 0) -> None:
        self.context = context
        self.kind = kind
        self.item = item
        self.secrets = context.host.secrets
        self._fields = fields
        self.is_fixed = False
        """It holds no expression, so it is the same for every item."""

    @classmethod
    async def load(cls, context: Context, kind: str, index: int) -> "Credential":
        """As in a node's parameters, a value that begins with `=` is an expression."""
        stored = context.host.credentials.get(context.node, kind)
        # A server wrote the token, so nothing in it is evaluated.
        own = {name: value for name, value in stored.items() if name != TOKEN_FIELD}
        parameters = Parameters[Value](Value, own)
        fields = to_json(await parameters.for_item(context, index))
        context.host.secrets.add_credential(fields)
        credential = cls(context, kind, fields, index)
        credential.is_fixed = parameters.is_fixed
        return credential

    def for_item(self, index: int) -> "Credential":
        """Only for one that is fixed."""
        return Credential(self.context, self.kind, self._fields, index)

    def with_fields(self, **fields: Value) -> "Credential":
        """For those that a type of credential implies, and so does not store."""
        return Credential(self.context, self.kind, self._fields | fields, self.item)

    @property
    def name(self) -> str:
        reference = self.context.node.credentials.get(self.kind)
        return reference.name if reference else self.kind

    def value(self, field: str) -> Value:
        return self._fields.get(field)

    def text(self, field: str) -> str:
        return "" if is_nullish(value := self.value(field)) else to_text(value)

    def object(self, field: str) -> JsonObject:
        """A field that holds a JSON object, or the text of one."""
        value = self.value(field) or "{}"
        parsed = json_or(value, None) if isinstance(value, str) else value
        if not is_object(parsed):
            raise NodeError(
                f"The field {field} of the credential {self.name!r} must be a JSON object"
            )
        return parsed

    def restrict(self, signature: Signature) -> Signature:
        """Adds the credential's own list of allowed domains."""
        match self.text("allowedHttpRequestDomains"):
            case "" | "all":
                return signature
            case "domains":
                domains = self.text("allowedDomains").replace(",", " ").split()
                return structs.replace(signature, domains=domains)
            case _:
                return structs.replace(signature, domains=[])
