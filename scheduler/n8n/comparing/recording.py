"""Gives a finished execution of n8n the form of a recorded run, whose steps have no requests."""

from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct

from ....engine import events as e
from ....engine.errors import Refusal
from ....engine.workflow import NodeName
from ....nodes.program import Program
from ....nodes.sdk.time_zones import default_zone
from ....runs.payloads import Payloads, Sealer
from ....store.rows import Identity
from ...drive.starting import SALT_BYTES
from ...rehearse.recording import Recording, Result, Try, Visit
from ...services import Services
from ..run_data import Conversion, SavedItem, of_known_form, run_data_of
from ..source.executions import Execution


class _Start(Struct, rename="camel"):
    destination_node: Any = None


class _Results(Struct, rename="camel"):
    pin_data: dict[NodeName, list[SavedItem]] | None = None
    error: dict[str, Any] | None = None


class _Data(Struct, rename="camel"):
    result_data: _Results
    start_data: _Start | None = None


def recording_of(
    services: Services, execution: Execution, program: Program, sealer: Sealer
) -> Recording:
    """Raises `Refusal` for an execution that no run of the whole workflow could repeat."""
    workflow, salt = program.workflow, sha256(execution.id.encode()).digest()[:SALT_BYTES]
    identity = Identity(
        execution.id, salt, workflow.id, workflow.name, execution.mode, execution.started_at
    )
    payloads = Payloads(services.store, identity, sealer)
    with of_known_form():
        data = msgspec.convert(execution.data, _Data)
        converted = Conversion(execution, run_data_of(execution), payloads)
        pins = data.result_data.pin_data or {}
        pinned = {node: converted.batch(items) for node, items in pins.items()}
    if not (tasks := converted.tasks):
        raise Refusal("n8n ended it before any node ran")
    if data.start_data and data.start_data.destination_node:
        raise Refusal("it is a test of a part of the workflow, from n8n's editor")
    if execution.status == "error" and not any(task.error for task in tasks):
        message = (data.result_data.error or {}).get("message", "")
        raise Refusal(f"n8n ended it with an error of no node: {message}")

    start = e.RunStarted(
        workflow="",
        rules=e.RULES_VERSION,
        mode=execution.mode,
        node=tasks[0].node,
        input=tasks[0].inputs[0].items,
        timezone=workflow.timezone or default_zone(),
        max_steps=services.settings.max_steps + len(tasks),
        pinned=pinned,
    )
    recording = Recording(identity, payloads, start)
    recording.status = "error" if execution.status == "error" else "success"
    for task in tasks:
        workflow.node_named(task.node)
        visit = Visit(task.node, task.step, task.run_index, task.inputs, 0, program)
        visit.tries = [Try(task.started_at, (task.step,))]
        visit.result, visit.has_requests = Result(task.outputs, task.error), False
        visit.ended_at, visit.tasks_before = task.started_at + task.took_ms, recording.task_count
        recording.visits.append(visit)
        recording.add_task(task)
    return recording
