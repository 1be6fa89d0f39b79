"""A run in the shape of an n8n execution, so that scripts written for n8n can read it."""

from collections.abc import Callable, Iterator
from functools import partial
from secrets import token_hex
from typing import Any

import msgspec

from ..engine import reasons
from ..engine.data import Batch, Input, Millis, Task
from ..nodes.loading.writing import document_of
from ..nodes.sdk.attachments import base64_of, facts_of_file
from ..nodes.sdk.errors import Failure
from ..nodes.sdk.items import File, Item, Link, decode_items, described_source
from ..nodes.sdk.moments import iso
from ..nodes.sdk.values import JsonObject
from ..runs.run import StoredRun
from .error_fields import error_fields
from .open_requests import open_requests
from .reasons import why_finished
from .times import with_plain_times
from .unfinished import doing, is_parallel, why_held

Margin = bytes | None
"""What begins each line of a value's JSON: a newline and its indent. None keeps it on one line."""

_GAP = token_hex(16)
_FILE_FACTS = ("size", "mimeType", "fileName", "fileExtension", "fileType", "directory", "fileSize")


def execution_in_pieces(
    run: StoredRun, more: JsonObject | None = None, *, is_indented: bool = False
) -> Iterator[bytes]:
    """Its JSON, with no list of items and no file ever held whole."""
    return _encoded(_execution(run) | (more or {}), b"\n" if is_indented else None)


def with_data_in_pieces(run: StoredRun, fields: JsonObject) -> Iterator[bytes]:
    """Those fields, and only what n8n's API adds to them for `includeData`."""
    described, document = _execution(run), document_of(run.graph)
    results, nodes = described["data"]["resultData"], {e["name"]: e for e in document["nodes"]}
    for job in described["data"]["executionData"]["nodeExecutionStack"]:
        job["node"] = nodes.get(job["node"]["name"], job["node"])

    def in_full(error: JsonObject, node: str | None, at: Millis) -> JsonObject:
        failure, found = msgspec.convert(error, Failure), run.graph.nodes.get(node or "")
        whole = {"node": nodes[found.name]} if found else {}
        return error | error_fields(failure, run.graph, found, at) | whole

    for node, tasks in results["runData"].items():
        for task in (each for each in tasks if "error" in each):
            task["error"] = in_full(task["error"], node, task["startTime"] + task["executionTime"])
    if error := results.pop("error"):
        results["error"] = in_full(error, error.get("node", {}).get("name"), run.state.updated_at)
    if until := fields["waitTill"]:
        described["data"]["waitTill"] = until
    added = {name: described[name] for name in ("data", "customData")}
    return _encoded(fields | added | {"workflowData": document}, None)


class _Later:
    """A value whose JSON is made only when its place in the text is reached."""

    def __init__(self, pieces: Callable[[Margin], Iterator[bytes]]) -> None:
        self.pieces = pieces


def _encoded(value: object, margin: Margin, inside: slice = slice(None)) -> Iterator[bytes]:
    later: list[_Later] = []

    def leave_a_gap(each: _Later) -> str:
        later.append(each)
        return _GAP

    json = with_plain_times(msgspec.json.encode(value, enc_hook=leave_a_gap))
    if margin:
        json = msgspec.json.format(json, indent=2).replace(b"\n", margin)
    *texts, last = json[inside].split(b'"%b"' % _GAP.encode())
    for text, each in zip(texts, later, strict=True):
        yield text
        line = text.rpartition(b"\n")[2]
        yield from each.pieces(margin and b"\n" + line.removesuffix(line.lstrip()))
    yield last


def _items(run: StoredRun, batch: Batch) -> _Later:
    return _Later(partial(_items_in_pieces, run, batch))


def _items_in_pieces(run: StoredRun, batch: Batch, margin: Margin) -> Iterator[bytes]:
    if batch.payload is None or run.payloads.is_erased:
        yield from _encoded([_item(run, each) for each in run.payloads.items(batch)], margin)
        return
    end = (margin or b"") + b"]"
    for number, piece in enumerate(run.payloads.lists(batch.payload)):
        described = [_item(run, each) for each in decode_items(piece)]
        yield b"," if number else b"["
        yield from _encoded(described, margin, inside=slice(1, -len(end)))
    yield end


def _execution(run: StoredRun) -> JsonObject:
    state = run.state
    until = state.wait_ends_at
    result: JsonObject = {
        "runData": {
            node: [_task(run, task) for task in tasks] for node, tasks in state.tasks.items()
        },
        "lastNodeExecuted": state.node,
        "error": run_error(run),
    }
    stack = [
        {
            "node": {"name": job.node},
            "data": {"main": [_items(run, fed.items) for fed in job.inputs]},
            "source": {"main": _sources(job.inputs)},
        }
        for job in state.pending
    ]
    waiting = {
        join: {
            str(n): {"main": [fed and _items(run, fed.items) for fed in slots.by_number[n]]}
            for n in slots.numbers
        }
        for join, slots in state.waiting.items()
    }
    return {
        "id": run.id,
        "status": state.status,
        "finished": state.status == "success",
        "mode": run.mode,
        "workflowId": run.identity.workflow,
        "startedAt": iso(state.started_at),
        "stoppedAt": iso(state.updated_at) if state.finished else None,
        "waitTill": None if until is None else iso(until),
        "retryOf": run.identity.origin if run.mode == "retry" else None,
        "parent": run.identity.parent,
        "held": state.held and why_held(run, state.held),
        "waitingFor": [each.as_json() for each in open_requests(run)],
        "erased": run.payloads.is_erased,
        "customData": run.labels(),
        "data": {
            "resultData": result,
            "executionData": {"nodeExecutionStack": stack, "waitingExecution": waiting},
        },
        **_branches(run),
    }


def _branches(run: StoredRun) -> JsonObject:
    """What n8n's shape has no place for, since n8n takes one step at a time."""
    state = run.state
    if not (is_parallel(run) or state.body):
        return {}
    return {
        "openSteps": [
            {"node": step.node, "step": step.last_number, "text": doing(run, step)}
            for step in state.all_active
        ],
        "deferredInputs": [
            {"node": each.node, "input": each.input, "data": _items(run, each.fed.items)}
            for each in state.all_deferred_inputs
        ],
    }


def run_error(run: StoredRun, *, is_for_a_node: bool = False) -> JsonObject | None:
    """With any secret masked, unless it is for a node of another run."""
    finished = run.state.finished
    if finished is None or finished.status == "success":
        return None
    if finished.error and isinstance(finished.reason, reasons.NodeFailed | reasons.LastNodeFailed):
        read = run.payloads.read_json if is_for_a_node else run.payloads.error
        return read(finished.error) | {"node": {"name": finished.reason.node}}
    return {"message": f"The run stopped: {why_finished(finished.reason)}"}


def _task(run: StoredRun, task: Task) -> JsonObject:
    described: JsonObject = {
        "executionIndex": task.step - 1,
        "startTime": task.started_at,
        "executionTime": task.took_ms,
        "executionStatus": "error" if task.error else "success",
        "source": _sources(task.inputs),
    }
    if task.node in run.state.requested:  # no node's output holds its arguments
        described["inputOverride"] = {"main": [_items(run, fed.items) for fed in task.inputs]}
    if task.outputs or not task.error:
        described["data"] = {"main": [_items(run, batch) for batch in task.outputs]}
    if task.error:
        described["error"] = run.payloads.error(task.error)
    if task.console:
        described["console"] = run.payloads.console(task.console)
    return described


def _sources(inputs: tuple[Input, ...]) -> list[JsonObject | None]:
    if not any(fed.source for fed in inputs):
        return []
    return [described_source(fed.source) for fed in inputs]


def _item(run: StoredRun, item: Item) -> JsonObject:
    described: JsonObject = {"json": item.json}
    if item.binary:
        described["binary"] = {name: _file(run, file) for name, file in item.binary.items()}
    if item.paired is not None:
        links: list[Any] = [_link(link) for link in item.links]
        described["pairedItem"] = links[0] if len(links) == 1 else links
    return described


def _link(link: Link) -> JsonObject:
    described: JsonObject = {"item": link.item}
    if link.input:
        described["input"] = link.input
    if link.source:
        described["sourceOverwrite"] = described_source(link.source)
    return described


def _file(run: StoredRun, file: File) -> JsonObject:
    def quoted(_: Margin) -> Iterator[bytes]:
        yield b'"'
        yield from base64_of(run.payloads.stream(file.payload))
        yield b'"'

    return facts_of_file(file, *_FILE_FACTS) | {"data": _Later(quoted)}
