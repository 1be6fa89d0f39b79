"""How values go to the server and back.

PostgreSQL's text cannot hold U+0000, which a name or a key may. So all text is escaped, in a way
that keeps its order and leaves everything but U+0000 and U+0001 as it is.
"""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any, Literal, NamedTuple

from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.postgres import types
from psycopg.pq import Format

Kind = Literal["text", "int8", "bytea"]

_header = Struct("!iiIii").pack
_length = Struct("!i").pack
_NULL = _length(-1)


def escaped(text: str) -> str:
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def unescaped(text: str) -> str:
    return text.replace("\1\1", "\0").replace("\1\2", "\1")


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return unescaped(str(data, "utf-8"))


class _BinaryTextLoader(_TextLoader):
    format = Format.BINARY


class Array(NamedTuple):
    """A parameter, to be cast to an array of its kind.

    psycopg works out a list's type from its items. That is slow, and it would prepare a statement
    anew for each mix of nulls and sizes of numbers.
    """

    kind: Kind
    items: Sequence[Any]


_ENCODERS: dict[Kind, Callable[[Any], bytes]] = {
    "text": lambda text: escaped(text).encode(),
    "int8": Struct("!q").pack,
    "bytea": bytes,
}


class _ArrayDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Array) -> bytes:
        encode = _ENCODERS[obj.kind]
        parts = [_header(1, None in obj.items, types[obj.kind].oid, len(obj.items), 1)]
        for item in obj.items:
            parts += (_NULL,) if item is None else (_length(len(data := encode(item))), data)
        return b"".join(parts)


def adapt(connection: AdaptContext) -> None:
    connection.adapters.register_loader("text", _TextLoader)
    connection.adapters.register_loader("text", _BinaryTextLoader)
    connection.adapters.register_dumper(Array, _ArrayDumper)
