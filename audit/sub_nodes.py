"""Which sub-nodes a run has used, and which of them made each call.

A model, a memory or a parser takes no step. It works within the step of its *root*, which is the
nearest node above it that does take steps. The root's calls and its task say what it has used.

Format 1 did not record that, and an execution that comes from n8n does not have it. There a call's
kind often tells who made it, and the other sub-nodes may or may not have been used.
"""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ..engine import events as e
from ..engine.workflow import Node, NodeName, Workflow, reachable
from ..nodes.ai.messages import MODEL_CALL
from ..nodes.ai.models.chat_model import chosen
from ..runs.run import StoredRun
from .model_calls import prompt_of

TOOL = "ai_tool"

_MADE_BY = {
    MODEL_CALL: "ai_languageModel",
    "embeddings": "ai_embedding",
    "memory": "ai_memory",
    "pgvector": "ai_vectorStore",
    "mcp": TOOL,
}
"""How the maker of a call is attached, by the first word of the call's kind."""


class Use(Struct, frozen=True, order=True):
    step: int
    """The one at which the root began that run."""
    root: NodeName
    is_sure: bool = True


def uses_in(run: StoredRun) -> dict[NodeName, list[Use]]:
    """For each sub-node in order, as far as the run has been folded."""
    state = run.state
    uses: defaultdict[NodeName, list[Use]] = defaultdict(list)
    for root, used in state.used.items():
        for name, steps in used.items():
            uses[name] += (Use(step, root) for step in steps)
    if any(_is_unrecorded(run, root) for root in run.graph.attachments):
        for name, use in _inferred(run):
            uses[name].append(use)
    return {name: sorted(each) for name, each in uses.items()}


def maker_of(run: StoredRun, call: e.CallStarted) -> NodeName | None:
    """The sub-node that made it, if one did and the log shows which."""
    if call.used is not None:
        return call.sub_node
    workflow, kind = run.graph, _MADE_BY.get(call.kind.partition(" ")[0])
    hosts = (call.node, *_within(workflow, call.node))
    able = {name for host in hosts for name in workflow.sub_nodes(host, kind)} if kind else ()
    able = [name for name in able if not workflow.nodes[name].disabled]
    if len(able) > 1 and call.kind == MODEL_CALL and not run.payloads.is_erased:
        model = prompt_of(run.payloads, call.request).model
        named = {name: _model_of(workflow.nodes[name]) for name in able}
        able = [name for name in able if named[name] in (model, None)]
    return able[0] if len(able) == 1 else None


def _model_of(node: Node) -> str | None:
    """None if the node leaves it to a default or to an expression."""
    model = chosen(node.parameters.get("model") or node.parameters.get("modelName"))
    is_fixed = isinstance(model, str) and not model.startswith("=")
    return model.removeprefix("models/") if is_fixed else None


def _within(workflow: Workflow, root: NodeName) -> set[NodeName]:
    """The sub-nodes that may work within its step, at any depth."""

    def attached(host: NodeName) -> list[NodeName]:
        links = workflow.attachments.get(host, ())
        names = (each.source for each in links if each.kind != TOOL)
        return [name for name in names if not workflow.nodes[name].disabled]

    return reachable(attached(root), attached)


def _is_unrecorded(run: StoredRun, root: NodeName) -> bool:
    """It has been at work, and the log has never said what it used."""
    state = run.state
    if root in state.used:
        return False
    step = state.steps.get(root)
    return root in state.tasks or (step is not None and bool(step.journal.calls))


def _inferred(run: StoredRun) -> Iterator[tuple[NodeName, Use]]:
    """It reads the log again, which only runs from before the record of uses have to pay for."""
    calls: dict[tuple[NodeName, int], list[e.CallStarted]] = {}
    again = StoredRun(run.store, run.identity)
    for entry in again.unfold(until_seq=run.state.seq):
        event = entry.event
        if isinstance(event, e.AttemptStarted | e.CallStarted) and _is_unrecorded(run, event.node):
            step = again.state.step_of(event)
            if step.handling == "run":
                made = calls.setdefault((event.node, step.number), [])
                made += [event] if isinstance(event, e.CallStarted) else []
    for (root, step), made in calls.items():
        for name, is_sure in _inferred_from(run, root, made):
            yield name, Use(step, root, is_sure)


def _inferred_from(
    run: StoredRun, root: NodeName, calls: list[e.CallStarted]
) -> Iterator[tuple[NodeName, bool]]:
    workflow = run.graph
    within = _within(workflow, root)
    makers = [(maker_of(run, each), _MADE_BY.get(each.kind)) for each in calls]
    used = reachable(
        (name for name, _ in makers if name in within),
        lambda name: within.intersection(workflow.roots(name)),
    )
    if any(each.kind == MODEL_CALL for each in calls):  # an agent recalls before it asks
        used |= within.intersection(workflow.sub_nodes(root, "ai_memory"))
    # These are used by calls alone, so they are cleared if each such call has a known maker.
    cleared = {"ai_languageModel", "ai_embedding"} - {kind for name, kind in makers if not name}
    idle = {each.source for each in workflow.connections if each.kind in cleared} - used
    yield from ((name, name in used) for name in within - idle)
