"""Nodes, items and values in the shapes in which they pass to the host and back."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ...engine.data import Batch, Digest, Millis
from ...engine.workflow import CredentialRef, Node
from ..ai.messages import ToolCall
from ..sdk.attachments import ReturnedFile, facts_of_file
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import File, Item, Link
from ..sdk.values import UNDEFINED, JsonObject, Moment, Value, plain_number, to_json, to_text

T = TypeVar("T")


def decoded(data: bytes | msgspec.Raw, shape: type[T] | Any, subject: str) -> T:
    """JSON from the host, which a node's own code has had its hands on."""
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise NodeError(f"{subject} cannot be used: {error}") from None


class StoredBytes(Struct, frozen=True):
    """The host reads and writes them in pieces."""

    payload: Digest
    size: int


class HostFile(ReturnedFile, frozen=True):
    data: bytes = b""

    def stored(self, payloads: Payloads) -> File:
        if self.payload:
            return self.with_bytes(self.payload, self.size)
        return self.with_bytes(payloads.write(self.data), len(self.data))


class HostItem(Struct, frozen=True):
    json: Value
    paired: int | list[Link] | None = None
    binary: dict[str, HostFile] | None = None
    error: str | None = None

    def stored(self, payloads: Payloads) -> Item:
        files = {name: file.stored(payloads) for name, file in (self.binary or {}).items()}
        return Item(self.json, self.paired, files or None, self.error)


class HostOutputs(Struct, frozen=True):
    outputs: list[list[HostItem]] | None = None
    is_large: bool = False
    """Some of its items came ahead of the rest."""

    def items(self, payloads: Payloads) -> list[list[Item]] | None:
        if self.outputs is None:
            return None
        return [[item.stored(payloads) for item in items] for items in self.outputs]


class Pass(HostOutputs, frozen=True):
    """What came of running an action node once."""

    waits: bool = False
    until: Millis | None = None
    called: ToolCall | None = None
    """The node has stopped at this call of an attached tool, and has no outputs yet."""


class ActionResult(Struct, frozen=True, omit_defaults=True):
    """What came of an action node's job."""

    outputs: list[list[Item]] | None
    waits: bool = False
    until: Millis | None = None
    is_large: bool = False
    batches: list[Batch] = []
    """In the record of a large one, these take the place of the outputs."""


def node_for_host(node: Node, credential_types: Iterable[str]) -> JsonObject:
    """It names a credential of each of those types, since the operator may have bound one."""
    references = dict.fromkeys(credential_types, CredentialRef()) | node.credentials
    optional = {"id": node.id, "webhookId": node.webhook_id}
    return {
        "name": node.name,
        "type": node.type,
        "typeVersion": plain_number(node.version),
        "position": node.position,
        "parameters": node.parameters,
        "onError": node.on_error,
        "credentials": {
            kind: {"id": each.id or kind, "name": each.name or kind}
            for kind, each in references.items()
        },
    } | {name: value for name, value in optional.items() if value is not None}


def items_for_host(items: Sequence[Item]) -> list[JsonObject]:
    return [
        {"json": item.json, "binary": {name: _file(each) for name, each in item.binary.items()}}
        if item.binary
        else {"json": item.json}
        for item in items
    ]


def _file(file: File) -> JsonObject:
    names = ("mimeType", "fileName", "fileExtension", "fileType", "directory", "fileSize")
    return {"payload": file.payload, "bytes": file.size} | facts_of_file(file, *names)


class Evaluation(Struct, frozen=True):
    """The host asks for an expression's value for those items."""

    source: str
    indexes: list[int]


def cell(value: Value) -> JsonObject:
    """What an expression gave."""
    match value:
        case NodeError():
            return {"error": value.failure}
        case Moment():
            return {"moment": {"kind": value.kind, "iso": value.iso, "zone": value.zone}}
        case float() if not math.isfinite(value):
            return {"number": to_text(value)}
        case _:
            return {} if value is UNDEFINED else {"value": to_json(value)}
