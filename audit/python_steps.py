"""Puts the steps of Python workflows into words: as calls with their results, and not as items."""

from typing import Literal

import msgspec

from ..engine import events as e
from ..engine.data import Batch, Digest
from ..engine.workflow import NodeName, Workflow
from ..nodes.builtin.functions import BODIES, BODY, CONDITION, FUNCTION, REPORT, SIGNAL, is_built
from ..nodes.sdk.items import decode_items
from ..nodes.sdk.typed_times import without_zones
from ..nodes.sdk.values import Value, is_object, stringify
from ..runs.payloads import ERASED_TEXT
from ..runs.run import StoredRun
from .phrases import clipped, duration
from .times import with_plain_times

MAX_VALUE_LENGTH = 100
MAX_READ_BYTES = 100_000

Role = e.RequestKind | Literal["condition", "body"]

_IN_BUILT: dict[str, Role] = {FUNCTION: "function", CONDITION: "condition", SIGNAL: "signal"}


def role_of(run: StoredRun, name: NodeName) -> Role | None:
    """None for a node that works on items, as a function does in a workflow that was drawn."""
    if requested := run.state.requested.get(name):
        return requested[1]
    node = run.graph.nodes.get(name)
    if node and node.type in BODIES:
        return "body"
    return _IN_BUILT[node.type] if node and node.type in _IN_BUILT and is_built(run.graph) else None


def calls_a_function(run: StoredRun, name: NodeName) -> bool:
    node = run.graph.nodes.get(name)
    return node.type in (FUNCTION, CONDITION) if node else name in run.state.requested


def bodies_of(graph: Workflow) -> list[NodeName]:
    """The nodes that may request steps."""
    return [name for name, node in graph.nodes.items() if node.type in BODIES]


def brief(value: Value) -> str:
    return clipped(stringify(value), MAX_VALUE_LENGTH)


def value_text(run: StoredRun, batch: Batch) -> str:
    return _unread(run, batch) or brief(_value(run, batch))


def call_text(run: StoredRun, name: NodeName, given: Batch) -> str:
    return name if run.payloads.is_erased else f"{name}({value_text(run, given)})"


def request_text(run: StoredRun, asked: e.StepRequested) -> str:
    """Such as `charge(amount=30)`, or "a sleep of 3 d"."""
    value = None if _unread(run, asked.input) else _value(run, asked.input)
    if asked.kind == "sleep":
        return f"a sleep of {duration(round(value['seconds'] * 1000))}" if value else "a sleep"
    if asked.kind == "signal":
        about = value["about"] if value else None
        return f"the signal {asked.signal}" + ("" if about is None else f" about {brief(about)}")
    by = run.graph.nodes.get(asked.by)
    if asked.kind == "function" and by and by.type == BODY and is_object(value):
        named = ", ".join(f"{name}={brief(each)}" for name, each in value.items())
        return f"{asked.node}({clipped(named, 2 * MAX_VALUE_LENGTH)})"
    return "the child " * (asked.kind == "child") + call_text(run, asked.node, asked.input)


def result_text(run: StoredRun, role: Role, task: e.TaskRecorded, at: str = "") -> str:
    """Of a task without an error. It follows the step's name."""
    first, second, *_ = (*task.outputs, Batch(0), Batch(0))
    if role == "condition":
        return f"was {'true' if first.count else 'false'}{at}"
    if second.count:
        caught = _unread(run, second) or clipped(_value(run, second)["error"], 300)
        return f"failed{at}, and its on_error took over: {caught}"
    if not first.count:
        return f"ended{'' if role == 'sleep' else ' without its signal'}{at}"
    verb = "returned" if role != "signal" else "received" if task.step else "gave"
    return f"{verb} {value_text(run, first)}{at}"


def report_text(run: StoredRun, labels: Digest) -> str:
    if run.payloads.is_erased:
        return ERASED_TEXT
    return clipped(
        msgspec.json.decode(with_plain_times(run.payloads.shown(labels)))[REPORT], MAX_VALUE_LENGTH
    )


def exception_in(run: StoredRun, event: e.Event) -> Digest | None:
    """The error that Python code has raised, at the one event that is the first to have it."""
    match event:
        case e.CallFinished(result="no reply") if calls_a_function(run, event.node):
            return event.reply
        case e.TaskRecorded(error=str()) if role_of(run, event.node) in ("body", "child"):
            return event.error
        case _:
            return None


def traceback_of(run: StoredRun, error: Digest | None) -> str:
    return (error and run.payloads.error(error).get("description")) or ""


def _unread(run: StoredRun, batch: Batch) -> str | None:
    """What stands for a value that is gone, or is too large to be read for one line of text."""
    if run.payloads.is_erased:
        return ERASED_TEXT
    size = run.payloads.size(batch.payload) if batch.payload else 0
    return f"{size:,} bytes of JSON" if size > MAX_READ_BYTES else None


def _value(run: StoredRun, batch: Batch) -> Value:
    """With any secret masked. A pin may have given several items, which make a list."""
    items = decode_items(run.payloads.shown(batch.payload)) if batch.payload else None
    values = [item.json for item in items or run.payloads.items(batch)]
    return without_zones(values[0] if len(values) == 1 else values)
