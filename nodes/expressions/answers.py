"""Answers what the `$` variables ask of the run. js/variables/run-data.js does the asking."""

import base64
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Raw, convert

from ...engine.data import Digest, Source
from ...engine.workflow import NodeName
from ..sandbox.console import print_line
from ..sandbox.questions import Questions
from ..sdk.items import Item
from ..sdk.labels import save_label
from ..sdk.values import JsonObject, Value, to_json, to_text
from .lineage import Break, Place, batch_at, item_at
from .run_data import RunData
from .template import split

OWN_SETTINGS = "STEPFOLD_"
"""These may hold a key or a token, so `$env` never gives them."""


class SandboxAnswers:
    def __init__(self, data: RunData) -> None:
        self._data = data
        self._context = data.context
        self._run = data.context.run

    def given(self, indexes: Sequence[int], extra: Mapping[str, Value] | None = None) -> JsonObject:
        """What a job starts with: the input items that it is for, and no others."""
        data = self._data
        whole = indexes == range(data.count) or (data.count == 1 and indexes == [0])
        return {
            "runIndex": self._context.run_index,
            "mainInput": self._context.main_input,
            "count": data.count,
            "indexes": None if whole else list(indexes),
            "items": self._items(None, None)
            if whole
            else [data.input[index] if index < data.count else None for index in indexes],
            "extra": to_json(dict(extra)) if extra else {},
        }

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
        self, source: JsonObject | None, positions: list[int] | None
    ) -> Raw | Sequence[Item]:
        """With no source, of the input. A whole batch crosses as it is stored."""
        batch = self._data.batch if source is None else batch_at(self._run, convert(source, Source))
        count = self._data.count if source is None else batch.count
        if positions is None and batch.payload is not None and count == batch.count:
            return Raw(self._run.payloads.read(batch.payload))
        items = self._run.payloads.items(batch)
        return items[:count] if positions is None else [items[position] for position in positions]

    def _output(self, node: NodeName, output: Value, run_index: Value) -> tuple[Source, int]:
        source, batch = self._data.output(node, output, run_index)
        return source, batch.count

    def _ancestors(self, node: NodeName, indexes: list[Value]) -> dict[str, Any]:
        return self._ends(node, (self._data.ancestor(node, index) for index in indexes))

    def _trace(self, node: NodeName, start: NodeName, *numbers: Value) -> dict[str, Any]:
        output, run_index, position = numbers
        source, _ = self._data.output(start, output, run_index)
        place = Place(source, position if type(position) is int else -1)
        return self._ends(node, [self._data.trace(place, self._data.node(node).name)])

    def _ends(self, node: NodeName, ends: Iterable[Place | Break]) -> dict[str, Any]:
        """Each ancestor once, and for each end its ancestor's number or why it has none."""
        numbers: dict[Place, int] = {}
        found = [
            {"error": end.error(node).failure, "quiet": end.quiet}
            if isinstance(end, Break)
            else numbers.setdefault(end, len(numbers))
            for end in ends
        ]
        run = self._run
        items = [
            (place.source, batch_at(run, place.source).count, place.position, item_at(run, place))
            for place in numbers
        ]
        return {"found": found, "items": items}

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
