"""A workflow as it is drawn."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine.workflow import CanvasNotes, Node, StickyNote, Workflow
from ...nodes.loading.workflow_file import sticky_notes_in
from ...runs.requested import with_requested
from ...runs.run import StoredRun
from ...store.sticky_notes import notes_of
from ..python_steps import bodies_of
from ..why.outputs import has_several_outputs, name_of_output
from .log import Log


class DrawnNode(Struct):
    name: str
    type: str
    position: tuple[float, float]
    disabled: bool
    inputs: int
    outputs: Annotated[list[str], Meta(description="Their names. An only output has none.")]


class DrawnConnection(Struct):
    source: str
    output: int
    target: str
    input: int
    kind: Annotated[str, Meta(description="`main`, or such as `ai_tool` for a sub-node.")]


class Canvas(Struct):
    version: Annotated[str, Meta(description="It changes whenever the drawing does.")]
    nodes: list[DrawnNode]
    connections: list[DrawnConnection]
    notes: list[StickyNote]


def drawn_workflow(log: Log, run: StoredRun) -> tuple[str, Workflow]:
    """With its version. It has the nodes that later steps request, so the drawing stays still."""
    requested = log.at(None).state.requested if bodies_of(run.graph) else run.state.requested
    if not requested:
        return run.workflow_hash, run.graph
    return f"{run.workflow_hash}+{len(requested)}", with_requested(run.graph, requested)


def canvas(log: Log, step: int | None) -> Canvas:
    run = log.at(step)
    version, workflow = drawn_workflow(log, run)
    return Canvas(
        version,
        [_drawn(workflow, node) for node in workflow.nodes.values()],
        msgspec.convert(workflow.connections, list[DrawnConnection], from_attributes=True),
        [*sticky_notes_in(notes_for(run))],
    )


def notes_for(run: StoredRun) -> CanvasNotes:
    """A version that only a repair has brought has no notes of its own."""
    return notes_of(run.store, run.workflow_hash) or notes_of(run.store, run.state.start.workflow)


def output_name(node: Node, output: int) -> str:
    if not output and not has_several_outputs(node):
        return ""
    return name_of_output(node, output) or f"output {output + 1}"


def _drawn(workflow: Workflow, node: Node) -> DrawnNode:
    # The ports of a node whose type is unknown are known only from its connections.
    connected = (each.output + 1 for each in workflow.outgoing[node.name])
    outputs = max([node.ports.outputs + (node.on_error == "continueErrorOutput"), *connected])
    inputs = max(node.ports.inputs, len(workflow.incoming[node.name]))
    names = [output_name(node, output) for output in range(outputs)]
    return DrawnNode(node.name, node.type, node.position, node.disabled, inputs, names)
