"""JSON-RPC, as far as an MCP server of tools needs it."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from ...sdk.values import JsonObject, Value

PROTOCOL_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""A client of a later one is refused `server/discover`, and falls back to these."""

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603


class Params(Struct, frozen=True, rename="camel"):
    """Those of all the methods that are answered."""

    protocol_version: str = ""
    name: str = ""
    arguments: JsonObject | None = None


class Message(Struct, frozen=True):
    jsonrpc: Literal["2.0"]
    id: str | int | UnsetType = UNSET
    method: str = ""
    params: Params | None = None

    @property
    def given(self) -> Params:
        return self.params or Params()

    @property
    def wants_answer(self) -> bool:
        """A notification has no id, and a client's own answer has no method."""
        return self.id is not UNSET and bool(self.method)

    def result(self, result: Value) -> JsonObject:
        return {"jsonrpc": "2.0", "id": self.id, "result": result}

    def error(self, code: int, text: str) -> JsonObject:
        return error(code, text) | {"id": self.id}


def error(code: int, text: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": text}}
