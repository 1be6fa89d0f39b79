"""Turns what n8n has saved of an execution into tasks and inputs, with their items in payloads."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ...engine.data import NO_ITEMS, ONE_EMPTY_ITEM, UNFED, Batch, Input, Source, Task
from ...engine.errors import errors_about
from ...engine.workflow import NodeName
from ...nodes.sdk.errors import Failure
from ...nodes.sdk.items import File, Item, Link
from ...nodes.sdk.values import is_array
from ...runs.payloads import Payloads
from ...runs.pieces import PIECE_BYTES
from .source.executions import Execution


class SavedSource(Struct, frozen=True, rename="camel"):
    previous_node: NodeName
    previous_node_output: int | None = None
    previous_node_run: int | None = None

    @property
    def ours(self) -> Source:
        return Source(
            self.previous_node, self.previous_node_output or 0, self.previous_node_run or 0
        )


class _SavedLink(Struct, rename="camel"):
    item: int | None = None
    input: int | None = None
    source_overwrite: SavedSource | None = None

    @property
    def ours(self) -> Link:
        source = self.source_overwrite
        return Link(self.item or 0, self.input or 0, source and source.ours)


class SavedItem(Struct, rename="camel"):
    json: Any = {}
    binary: dict[str, dict[str, Any] | None] | None = None
    paired_item: Any = None
    metadata: Any = None


Connections = dict[str, list[list[SavedItem] | None] | None]
"""By the kind of connection, the items of each input or output."""


class SavedTask(Struct, rename="camel"):
    start_time: int = 0
    execution_time: float = 0
    execution_index: int = 0
    source: list[SavedSource | None] | None = None
    data: Connections | None = None
    error: dict[str, Any] | None = None
    input_override: Any = None
    metadata: dict[str, Any] | None = None

    @property
    def is_of_main_flow(self) -> bool:
        """n8n keeps the calls of models and tools among the tasks too."""
        return "main" in self.data if self.data else self.input_override is None


RunData = dict[NodeName, list[SavedTask]]


def of_known_form() -> errors_about:
    subject = "its data has a form that stepfold does not know"
    return errors_about(subject, msgspec.ValidationError, LookupError, TypeError)


def run_data_of(execution: Execution) -> RunData:
    with of_known_form():
        return msgspec.convert(execution.data["resultData"]["runData"], RunData)


class Conversion:
    """The tasks of the main flow. Raises `Refusal`, as when a file is gone."""

    def __init__(self, execution: Execution, run_data: RunData, payloads: Payloads) -> None:
        self._execution = execution
        self._payloads = payloads
        self._saved = {
            node: tasks
            for node, tasks in run_data.items()
            if all(task.is_of_main_flow for task in tasks)
        }
        self._files: dict[str, File] = {}
        self.tasks: list[Task] = []
        """In the order in which they ran."""
        self.by_node: dict[NodeName, list[Task]] = {}
        self._begun: set[tuple[NodeName, int]] = set()
        # n8n numbers the tasks, but begins again at 0 after a wait.
        order = sorted(
            (task.start_time, task.execution_index, node, index)
            for node, tasks in self._saved.items()
            for index, task in enumerate(tasks)
        )
        for *_, node, index in order:
            self._convert_up_to(node, index)

    def input_from(self, source: SavedSource | None, items: Sequence[SavedItem] | None) -> Input:
        """The items count only if no task is known to have given them."""
        if source and (giver := self._task_at(source.ours)):
            return Input(giver.output(source.ours.output), source.ours)
        return Input(self.batch(items), None)

    def _task_at(self, source: Source) -> Task | None:
        tasks = self.by_node.get(source.node, ())
        return tasks[source.run_index] if 0 <= source.run_index < len(tasks) else None

    def _convert_up_to(self, node: NodeName, last: int) -> None:
        """Clocks can be set back, so a task is put after those that it surely follows."""
        saved = self._saved.get(node, [])
        while (index := len(self.by_node.get(node, ()))) <= min(last, len(saved) - 1):
            if (node, index) in self._begun:
                return
            self._begun.add((node, index))
            for source in filter(None, saved[index].source or ()):
                self._convert_up_to(source.previous_node, source.ours.run_index)
            self.tasks.append(task := self._task(node, index, saved[index]))
            self.by_node.setdefault(node, []).append(task)

    def _task(self, node: NodeName, index: int, saved: SavedTask) -> Task:
        outputs = tuple(map(self.batch, (saved.data or {}).get("main") or ()))
        inputs = tuple(self.input_from(source, None) for source in saved.source or ())
        if all(each == UNFED for each in inputs):
            # A trigger is given the items that it passes on.
            is_trigger = not self.tasks
            given = next((each for each in outputs if each.count and is_trigger), ONE_EMPTY_ITEM)
            inputs = (Input(given, None),)
        error = None
        if saved.error:
            error = self._payloads.write_json(Failure(str(saved.error.get("message", ""))))
        step, took_ms = len(self.tasks) + 1, max(0, round(saved.execution_time))
        return Task(node, index, step, inputs, outputs, error, None, saved.start_time, took_ms)

    def batch(self, items: Sequence[SavedItem] | None) -> Batch:
        return self._payloads.write_items([*map(self._item, items)]) if items else NO_ITEMS

    def _item(self, saved: SavedItem) -> Item:
        files = {name: self._file(each) for name, each in (saved.binary or {}).items() if each}
        return Item(saved.json, _links(saved.paired_item), files or None)

    def _file(self, binary: dict[str, Any]) -> File:
        stored = self._files.get(name := str(binary.get("id") or ""))
        if stored is None:
            writer, size = self._payloads.writer(), 0
            with self._execution.files.open_binary(binary) as file:
                while piece := file.read(PIECE_BYTES):
                    writer.write(piece)
                    size += len(piece)
            stored = File(writer.finish(), size)
            if name:
                self._files[name] = stored
        named = ("mimeType", "fileName", "fileExtension", "fileType", "directory")
        labels = {each: str(binary[each]) for each in named if binary.get(each) is not None}
        flags = {"bare": "fileSize" not in binary, "untyped": "mimeType" not in labels}
        return msgspec.convert(
            {"payload": stored.payload, "size": stored.size} | labels | flags, File
        )


def _links(paired: Any) -> int | list[Link] | None:
    """Code can put anything there, and n8n minds only when an expression follows the link."""
    if paired is None:
        return None
    try:
        given = msgspec.convert(paired if is_array(paired) else [paired], list[int | _SavedLink])
    except msgspec.ValidationError:
        return None
    links = [Link(each) if isinstance(each, int) else each.ours for each in given]
    return links[0].item if links and links == [Link(links[0].item)] else links
