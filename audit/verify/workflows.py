"""The versions of a run's workflow, each checked against its hash."""

from functools import lru_cache

import msgspec

from ...engine.events import Entry
from ...engine.workflow import Workflow
from ...nodes.loading.workflow_file import MAX_NODES, MAX_PORTS
from ...store.log_format import decode_workflow, digest_of
from ...store.workflows import outline_of
from .evidence import Evidence, Fault, Unsound


def version_of(evidence: Evidence, name: str, named_by: Entry) -> Workflow:
    body = evidence.workflow(name)
    if not isinstance(body, bytes):
        problem = "is missing"
    elif digest_of(b"", body) != name and (evidence.identity.salt or not _is_outline(body)):
        problem = "has been changed"
    elif workflow := _well_formed(body):
        return workflow
    else:
        problem = "is not one that stepfold could have stored"
    raise Unsound(Fault("workflow", f"its workflow {name} {problem}", named_by.seq, named_by.step))


def _is_outline(body: bytes) -> bool:
    """All that may be left of an erased run's workflow. The run's decisions must still fit it."""
    workflow = _well_formed(body)
    return workflow is not None and outline_of(workflow) == body


@lru_cache(maxsize=32)
def _well_formed(body: bytes) -> Workflow | None:
    try:
        workflow = decode_workflow(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    nodes = workflow.nodes
    are_named = len(nodes) <= MAX_NODES and all(name == each.name for name, each in nodes.items())
    are_joined = all(
        each.source in nodes
        and each.target in nodes
        and 0 <= each.input < MAX_PORTS
        and each.output >= 0
        for each in workflow.connections
    )
    return workflow if are_named and are_joined else None
