"""The workflow file that the builder draws."""

from collections.abc import Iterable
from inspect import unwrap
from itertools import count
from typing import Any, NamedTuple

from ..engine.errors import Refusal
from ..nodes.sdk.functions import Function
from ..nodes.sdk.values import JsonObject

COLUMN_WIDTH = 220
ROW_HEIGHT = 160


class Port(NamedTuple):
    node: str
    output: int = 0


class Place(NamedTuple):
    """Where a part begins. Of two nodes that are fed together, that in the upper row runs first."""

    feeds: tuple[Port, ...]
    """The value comes from just one of them."""
    column: int
    row: int


class Drawn(NamedTuple):
    """Where a part ends, and the first column and row that it leaves free."""

    ends: tuple[Port, ...]
    column: int
    row: int


class Canvas:
    def __init__(self) -> None:
        self.nodes: dict[str, JsonObject] = {}
        self.connections: dict[str, dict[str, list[list[JsonObject]]]] = {}
        self.functions: dict[str, Function] = {}
        self.signals: dict[str, Any] = {}
        """The type of each one's data."""

    def add(self, at: Place, name: str, kind: str, parameters: JsonObject, **fields: Any) -> str:
        """Returns the node's name, which has a number after it if it was taken."""
        if name in self.nodes:
            name = next(each for n in count(2) if (each := f"{name} {n}") not in self.nodes)
        position = [at.column * COLUMN_WIDTH, at.row * ROW_HEIGHT]
        node = {"name": name, "type": kind, "typeVersion": 1, "parameters": parameters}
        self.nodes[name] = node | fields | {"position": position}
        self.connect(at.feeds, name)
        return name

    def connect(self, feeds: Iterable[Port], target: str, index: int = 0) -> None:
        for source, output in feeds:
            outputs = self.connections.setdefault(source, {"main": []})["main"]
            outputs.extend([] for _ in range(len(outputs), output + 1))
            outputs[output].append({"node": target, "type": "main", "index": index})


def register(functions: dict[str, Function], function: Function) -> None:
    first = functions.setdefault(function.name, function)
    if unwrap(first.call) != unwrap(function.call):
        raise Refusal(
            f"two functions are named {function.name}, in {first.call.__module__} and in "
            f"{function.call.__module__}. Give one of them another name with @step(name=...)"
        )
