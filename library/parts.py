"""What a workflow is built from, and how each part is drawn as nodes.

A part is fed one item and gives one item, whichever way the run goes within it. That is why parts
can be nested at will: a join gets all of its inputs, and a loop gets one answer in each round.

A part that runs side by side is drawn as one node, which has all that is within it as `data`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from ..engine.errors import Refusal
from ..nodes.builtin import functions as types
from ..nodes.builtin.functions.body import side_by_side as stored
from ..nodes.sdk.functions import Function
from ..nodes.sdk.typed_values import schema_of
from ..nodes.sdk.values import JsonObject
from .canvas import Canvas, Drawn, Place, Port, register

_RETRY_FIELDS = {"pause_ms": "pauseMs", "max_pause_ms": "maxPauseMs"}


class Part(Protocol):
    def draw(self, canvas: Canvas, at: Place) -> Drawn: ...

    def data(self, canvas: Canvas) -> stored.Part: ...


@dataclass(frozen=True)
class Chain:
    parts: tuple[Part, ...] = ()

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        ends, column, free_row = at.feeds, at.column, at.row + 1
        for part in self.parts:
            ends, column, row = part.draw(canvas, Place(ends, column, at.row))
            free_row = max(free_row, row)
        return Drawn(ends, column, free_row)

    def data(self, canvas: Canvas) -> stored.Part:
        return stored.Chain(tuple(part.data(canvas) for part in self.parts))


@dataclass(frozen=True)
class Call:
    function: Function
    on_error: Part | None = None

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        if self.on_error is None:
            return _single(at, _call(canvas, at, types.FUNCTION, self.function))
        name = _call(canvas, at, types.FUNCTION, self.function, onError="continueErrorOutput")
        below = Place((Port(name, 1),), at.column + 1, at.row + 1)
        caught = canvas.add(below, f"{name} failed", types.CAUGHT, {})
        handled = self.on_error.draw(canvas, Place((Port(caught),), at.column + 2, at.row + 1))
        return handled._replace(ends=(Port(name), *handled.ends))

    def data(self, canvas: Canvas) -> stored.Call:
        register(canvas.functions, function := self.function)
        on_error = self.on_error.data(canvas) if self.on_error else None
        return stored.Call(
            function.name, function.options.retry, on_error, schema_of(function.value_type) or None
        )


@dataclass(frozen=True)
class Body:
    """An `async def` workflow."""

    function: Function

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        return _single(at, _call(canvas, at, types.BODY, self.function))

    def data(self, canvas: Canvas) -> stored.Part:
        raise Refusal(
            f"{self.function.name} is an `async def` workflow, so the builder cannot run it side "
            "by side. Gather its runs in another one, with flow.child"
        )


@dataclass(frozen=True)
class Branch:
    condition: Function
    then: Part
    otherwise: Part

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        name = _call(canvas, at, types.CONDITION, self.condition)
        upper = self.then.draw(canvas, Place((Port(name, 0),), at.column + 1, at.row))
        lower = self.otherwise.draw(canvas, Place((Port(name, 1),), at.column + 1, upper.row))
        return Drawn(upper.ends + lower.ends, max(upper.column, lower.column), lower.row)

    def data(self, canvas: Canvas) -> stored.Part:
        condition = Call(self.condition).data(canvas)
        return stored.Branch(condition, self.then.data(canvas), self.otherwise.data(canvas))


@dataclass(frozen=True)
class Join:
    arms: Sequence[Part]
    concurrency: int

    def data(self, canvas: Canvas) -> stored.Part:
        return stored.Join(tuple(arm.data(canvas) for arm in self.arms), self.concurrency)

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        if self.concurrency > 1:
            return _side_by_side(canvas, at, "Join", self)
        arms: list[Drawn] = []
        for arm in self.arms:
            arms.append(arm.draw(canvas, at._replace(row=arms[-1].row if arms else at.row)))
        column = max(arm.column for arm in arms)
        name = canvas.add(Place((), column, at.row), "Join", types.JOIN, {"inputs": len(arms)})
        for index, arm in enumerate(arms):
            canvas.connect(arm.ends, name, index)
        return Drawn((Port(name),), column + 1, arms[-1].row)


@dataclass(frozen=True)
class ForEach:
    body: Part
    concurrency: int

    def data(self, canvas: Canvas) -> stored.Part:
        return stored.ForEach(self.body.data(canvas), self.concurrency)

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        if self.concurrency > 1:
            return _side_by_side(canvas, at, "For each", self)
        return _loop(canvas, at, canvas.add(at, "For each", types.FOR_EACH, {}), self.body)


@dataclass(frozen=True)
class While:
    condition: Function
    body: Part

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        return _loop(canvas, at, _call(canvas, at, types.CONDITION, self.condition), self.body)

    def data(self, canvas: Canvas) -> stored.Part:
        return stored.While(Call(self.condition).data(canvas), self.body.data(canvas))


@dataclass(frozen=True)
class Sleep:
    length_ms: int

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        length = {"amount": self.length_ms / 1000, "unit": "seconds"}
        return _single(at, canvas.add(at, "Sleep", "n8n-nodes-base.wait", length, typeVersion=1.1))

    def data(self, canvas: Canvas) -> stored.Part:
        return stored.Sleep(self.length_ms)


@dataclass(frozen=True)
class WaitFor:
    signal: str
    kind: Any
    timeout_ms: int | None

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        self._note_type(canvas)
        parameters = {"signal": self.signal, "timeoutMs": self.timeout_ms}
        schemas = {"schemas": [schema_of(self.kind)]}
        return _single(at, canvas.add(at, self.signal, types.SIGNAL, parameters | schemas))

    def data(self, canvas: Canvas) -> stored.Part:
        self._note_type(canvas)
        return stored.WaitFor(self.signal, self.timeout_ms, schema_of(self.kind))

    def _note_type(self, canvas: Canvas) -> None:
        is_ambiguous = canvas.signals.get(self.signal, self.kind) != self.kind
        canvas.signals[self.signal] = Any if is_ambiguous else self.kind


@dataclass(frozen=True)
class OtherNode:
    name: str
    kind: str
    parameters: JsonObject
    fields: JsonObject


@dataclass(frozen=True)
class OtherNodes:
    """They pass any number of items to one another, so they hang beside the value's way."""

    nodes: tuple[OtherNode, ...]

    def draw(self, canvas: Canvas, at: Place) -> Drawn:
        last = first = canvas.add(at, "To items", types.TO_ITEMS, {})
        for column, node in enumerate(self.nodes, start=at.column + 1):
            place = Place((Port(last),), column, at.row)
            last = canvas.add(place, node.name, node.kind, node.parameters, **node.fields)
        below = Place((Port(first, 1),), at.column + len(self.nodes), at.row + 1)
        return _single(below, canvas.add(below, "From items", types.FROM_ITEMS, {"node": last}))

    def data(self, canvas: Canvas) -> stored.Part:
        raise Refusal(
            f"the node {self.nodes[0].name} cannot run side by side. Give it the whole list, "
            "with .node() outside of the for_each or the join"
        )


def _side_by_side(canvas: Canvas, at: Place, name: str, part: Part) -> Drawn:
    data = part.data(canvas)
    waits = [each for each in stored.all_within(data) if isinstance(each, stored.WaitFor)]
    parameters = {
        "part": msgspec.json.decode(msgspec.json.encode(data)),
        "signals": [each.signal for each in waits],
        "schemas": [each.schema for each in waits],
    }
    return _single(at, canvas.add(at, name, types.SIDE_BY_SIDE, parameters))


def _single(at: Place, name: str) -> Drawn:
    return Drawn((Port(name),), at.column + 1, at.row + 1)


def _call(canvas: Canvas, at: Place, kind: str, function: Function, **fields: Any) -> str:
    register(canvas.functions, function)
    if retry := function.options.retry:
        named = msgspec.to_builtins(retry).items()
        fields["retry"] = {_RETRY_FIELDS.get(name, name): value for name, value in named}
    parameters: JsonObject = {"function": function.name}
    if schema := schema_of(function.value_type):
        parameters["takes"] = schema
    return canvas.add(at, function.name, kind, parameters, **fields)


def _loop(canvas: Canvas, at: Place, head: str, body: Part) -> Drawn:
    """The head's first output begins a round, and its second leaves the loop."""
    drawn = body.draw(canvas, Place((Port(head, 0),), at.column + 1, at.row + 1))
    canvas.connect(drawn.ends, head)
    return drawn._replace(ends=(Port(head, 1),))
