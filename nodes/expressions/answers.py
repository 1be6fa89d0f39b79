"""Answers what the `$` variables ask of the run. js/variables/run-data.js does the asking."""

import base64
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise

from msgspec import Raw, Struct, convert

from ...engine.data import Batch, Digest, Source
from ...engine.workflow import NodeName
from ..sandbox.console import print_line
from ..sandbox.questions import Questions, Slow
from ..sdk.items import Item
from ..sdk.labels import save_label
from ..sdk.values import JsonObject, Value, to_json, to_text
from .lineage import Break, Place, batch_at
from .run_data import RunData
from .template import split

OWN_SETTINGS = "STEPFOLD_"
"""These may hold a key or a token, so `$env` never gives them."""

FEW_ANCESTORS = 32
SMALL_ITEM_BYTES = 4096
"""A larger ancestor is sent only if the sandbox asks for it, since it may have it already."""


class _Described(Struct, gc=False):
    """A batch. With no source it is the input."""

    source: Source | None
    count: int
    size: int = 0
    payload: Digest | None = None


class SandboxAnswers:
    def __init__(self, data: RunData) -> None:
        self._data = data
        self._context = data.context
        self._run = data.context.run

    def given(self, indexes: Sequence[int], extra: Mapping[str, Value] | None = None) -> JsonObject:
        """What a job starts with: the input items that it is for, unless they are many."""
        data = self._data
        is_whole = indexes == range(data.count) or (data.count == 1 and indexes == [0])
        items: Raw | Sequence[Item | None] = ()
        is_small = not self._context.is_large and data.count == data.batch.count
        if is_whole and is_small and data.batch.payload:
            items = Raw(self._run.payloads.read(data.batch.payload))
        elif not is_whole and not self._is_one_part(indexes):
            items = [data.input_item(index) if index < data.count else None for index in indexes]
        elif indexes:
            _, items = self._items(None, indexes[0], data.count)
        return {
            "runIndex": self._context.run_index,
            "mainInput": self._context.main_input,
            "input": _Described(None, data.count)
            if is_whole
            else self._described(None, data.batch),
            "indexes": None if is_whole else list(indexes),
            "items": items,
            "extra": to_json(dict(extra)) if extra else {},
        }

    def _is_one_part(self, indexes: Sequence[int]) -> bool:
        starts = self._data.input_parts.starts
        return isinstance(indexes, range) and (indexes.start, indexes.stop) in pairwise(starts)

    def questions(self) -> Questions:
        return {
            "about": self._about,
            "ancestors": self._ancestors,
            "connectedOutput": self._data.connected_output,
            "env": self._env,
            "fileData": self._file_data,
            "items": self._items,
            "labels": self._labels,
            "memory": self._memory,
            "output": self._output,
            "parameters": self._parameters,
            "resumeUrl": self._context.host.resume_url,
            "runCount": self._run_count,
            "setLabel": self._set_label,
            "templateParts": split,
            "trace": self._trace,
            "vars": self._vars,
        }

    def _about(self) -> JsonObject:
        node, workflow, source = self._context.node, self._run.workflow, self._context.source()
        previous = source and {
            "name": source.node,
            "outputIndex": source.output,
            "runIndex": source.run_index,
        }
        return {
            "runId": self._run.id,
            "mode": self._run.mode,
            "workflow": {"active": self._data.is_active, "id": workflow.id, "name": workflow.name},
            "node": {
                "name": node.name,
                "id": node.id,
                "version": node.version,
                "webhookId": node.webhook_id,
            },
            "previous": previous or {},
            "previousRanOnce": source is not None and workflow.nodes[source.node].execute_once,
        }

    def _items(
        self, source: JsonObject | None, position: int, width: int
    ) -> tuple[int, Raw | Sequence[Item]]:
        """Up to so many from the part that has that position, and the position of the first.

        With no source, they are of the input. A whole part crosses as it is stored.
        """
        data = self._data
        parts = data.input_parts if source is None else data.parts(convert(source, Source))
        number = parts.number_of(position)
        part, start = parts.batches[number], parts.starts[number]
        if source is None:
            width = min(width, data.count)
        if part.payload and width >= part.count:
            return start, Raw(self._run.payloads.read(part.payload))
        first = (position - start) // width * width
        return start + first, data.decoded.items(part)[first : first + width]

    def _output(self, node: NodeName, output: Value, run_index: Value) -> _Described:
        return self._described(*self._data.output(node, output, run_index))

    def _described(self, source: Source | None, batch: Batch) -> _Described:
        if source is None and batch.count != self._data.count:
            return _Described(None, self._data.count)
        size = self._run.payloads.size(batch.payload) if batch.payload else 0
        return _Described(source, batch.count, size, batch.payload)

    def _ancestors(self, node: NodeName, indexes: list[Value]) -> JsonObject | Slow:
        work = partial(self._ends, node, (self._data.ancestor(node, index) for index in indexes))
        return Slow(work) if len(indexes) > FEW_ANCESTORS else work()

    def _trace(self, node: NodeName, start: NodeName, *numbers: Value) -> JsonObject:
        output, run_index, position = numbers
        source, _ = self._data.output(start, output, run_index)
        place = Place(source, position if type(position) is int else -1)
        return self._ends(node, [self._data.trace(place, self._data.node(node).name)])

    def _ends(self, node: NodeName, ends: Iterable[Place | Break]) -> JsonObject:
        """Each ancestor once, and for each end its ancestor's number or why it has none."""
        numbers: dict[Place, int] = {}
        found = [
            {"error": end.error(node).failure, "quiet": end.quiet}
            if isinstance(end, Break)
            else numbers.setdefault(end, len(numbers))
            for end in ends
        ]
        sources = {source: at for at, source in enumerate({place.source for place in numbers})}
        batches = [self._described(source, batch_at(self._run, source)) for source in sources]
        items: list[tuple[int, int, Item | None]] = []
        for place in numbers:
            batch = batches[sources[place.source]]
            is_small = batch.size <= SMALL_ITEM_BYTES * batch.count
            item = self._data.item_at(place) if is_small else None
            items.append((sources[place.source], place.position, item))
        return {"found": found, "batches": batches, "items": items}

    def _run_count(self, node: NodeName) -> int:
        return len(self._run.tasks(self._data.node(node).name))

    def _memory(self, node: NodeName) -> JsonObject:
        return self._run.memory(self._data.node(node).name)

    def _parameters(self, node: NodeName) -> JsonObject:
        return self._run.parameters(self._data.node(node).name)

    def _vars(self) -> dict[str, str]:
        return dict(self._context.host.variables())

    def _env(self, name: str) -> str | None:
        self._context.host.permissions.require("env")
        return None if name.startswith(OWN_SETTINGS) else os.environ.get(name)

    def _file_data(self, payload: Digest) -> str:
        return base64.b64encode(self._run.payloads.read(payload)).decode()

    def _labels(self) -> dict[str, str]:
        return self._run.labels() if self._context.labels is None else self._context.labels

    def _set_label(self, key: Value, value: Value) -> None:
        """As in n8n, a label that cannot be saved does not fail the run."""
        labels = self._context.labels = self._labels()
        if obstacle := save_label(labels, to_text(key), value, self._context.host.secrets):
            print_line(self._context, f"The label {key!r} was not saved: {obstacle}")
