"""What n8n has saved of an execution that waits, apart from the results of its earlier nodes."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ....engine.errors import Refusal
from ....engine.workflow import NodeName, Workflow
from ..run_data import Connections, SavedSource, SavedTask, of_known_form, run_data_of
from ..source.executions import Execution

Sources = dict[str, list[SavedSource | None] | None]


class _Named(Struct):
    name: NodeName


class SavedJob(Struct):
    node: _Named
    data: Connections
    source: Sources | None = None
    metadata: dict[str, Any] | None = None


class _Pending(Struct, rename="camel"):
    node_execution_stack: list[SavedJob]
    waiting_execution: dict[NodeName, dict[str, Connections]] = {}
    waiting_execution_source: dict[NodeName, dict[str, Sources]] | None = None
    context_data: dict[str, dict[str, Any]] = {}


class _Results(Struct):
    metadata: dict[str, str] | None = None


class _Parent(Struct, rename="camel"):
    execution_id: str
    should_resume: bool | None = None


class _Data(Struct, rename="camel"):
    execution_data: _Pending
    result_data: _Results
    resume_token: str | None = None
    validate_signature: bool = False
    parent_execution: _Parent | None = None


class SavedWait:
    def __init__(self, execution: Execution) -> None:
        """Raises `Refusal` if stepfold could not go on from there."""
        if execution.mode == "manual":
            raise Refusal("it is a test that was started in n8n's editor")
        self.execution = execution
        with of_known_form():
            data = msgspec.convert(execution.data, _Data)
            self.pending = data.execution_data
            self.stack = self.pending.node_execution_stack
            self.node = self.stack[0].node.name
            self.run_data = run_data_of(execution)
            self.task: SavedTask = self.run_data[self.node].pop()
            """n8n records one as the node begins to wait, and drops it when the wait ends."""
        self.labels = data.result_data.metadata or {}
        self.token = data.resume_token
        self.needs_signature = data.validate_signature
        """For a version of n8n that had no tokens yet, but did sign the links of Send and Wait."""
        parent = data.parent_execution
        self.parent = parent.execution_id if parent and parent.should_resume is not False else None
        """The execution that was to go on when this one ends."""
        for job in self.stack:
            is_agent = "subNodeExecutionData" in (job.metadata or ())
            if is_agent or "main" not in job.data or not self.task.is_of_main_flow:
                raise Refusal(f"it waits at {self.node!r}, in the middle of an agent's turn")

    def secrets(self, workflow: Workflow) -> Iterator[str]:
        """Those that n8n has kept of the requests that it took. The token that ended an earlier
        wait still opens this one."""
        yield self.token or ""
        guarded = (node.name for node in workflow.nodes.values() if node.credentials)
        for task in (task for name in guarded for task in self.run_data.get(name, ())):
            for items in filter(None, (task.data or {}).get("main") or ()):
                match items[0].json:
                    case {"headers": {"authorization": str(header)}}:
                        yield header.rpartition(" ")[2]
                    case _:
                        pass

    @property
    def children(self) -> list[str]:
        """The executions that the waiting node has started."""
        outputs = (self.task.data or {}).get("main") or ()
        notes = [self.task.metadata, *(item.metadata for items in outputs for item in items or ())]
        with of_known_form():
            named = (each["subExecution"] for each in notes if each and "subExecution" in each)
            return list(dict.fromkeys(str(each["executionId"]) for each in named))
