"""What is recorded of the calls to an MCP server, and of a tool's result."""

from functools import cache
from importlib.metadata import version
from typing import Literal

from msgspec import Struct

from ...sdk.values import JsonObject, Value

NAME = "stepfold"

TransportName = Literal["httpStreamable", "sse"]


@cache
def own_version() -> str:
    return version(NAME)


class Endpoint(Struct, frozen=True, rename="camel"):
    url: str
    transport: TransportName
    timeout_ms: float


class Listing(Struct, frozen=True):
    server: Endpoint


class Calling(Listing, frozen=True):
    name: str
    arguments: JsonObject


class Listed(Struct, frozen=True, rename="camel"):
    name: str
    description: str
    input_schema: JsonObject


class Result(Struct, frozen=True, omit_defaults=True, rename="camel"):
    content: list[JsonObject]
    structured_content: Value = None
    is_error: bool = False
