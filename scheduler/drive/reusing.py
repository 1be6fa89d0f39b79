"""Partial runs: a new run in which unchanged nodes give an earlier run's results."""

from collections.abc import Sequence

import msgspec
from msgspec import structs

from ...engine.events import Reusable, Reuse, TaskRecorded
from ...engine.workflow import Footprint, NodeName, Workflow, reachable
from ...nodes.footprints import footprint_of
from ...nodes.program import Program
from ...nodes.sdk.items import Item
from ...runs.copying import adopt, named_in
from ...runs.run import StoredRun
from ...store.rows import Identity
from ..plans import Plan
from ..services import Services
from ..vault.sealing import Sealer
from .live_run import LiveRun
from .starting import begin_run, draft_run

Results = dict[NodeName, list[Reusable]]


def open_reusing(
    services: Services, plan: Plan, earlier: Identity, items: Sequence[Item] | None
) -> LiveRun:
    """Without `items`, the trigger has the earlier run's."""
    origin = StoredRun(services.store, earlier, Sealer(services.key))
    origin.payloads.check_kept()
    results, failed = _results_of(origin)
    # With the same salt, the same data has the same digest in both runs.
    draft = draft_run(services, plan, "cli", salt=earlier.salt)
    write, started = draft.payloads.write_items, origin.state.start
    if items is None and plan.start == started.node and plan.start not in plan.pinned:
        items = adopt(draft.payloads, origin.payloads.items(started.input), origin.payloads)

    pinned = {
        node: write([each.to_item(draft.payloads) for each in pins])
        for node, pins in plan.pinned.items()
    }
    workflow = plan.program.workflow
    changed = failed | {
        name
        for name in workflow.nodes
        if _differs(name, origin.workflow, workflow) or pinned.get(name) != origin.pinned(name)
    }
    if plan.until is not None:
        changed.add(plan.until)
    is_fed_anew = items is not None and list(items) != origin.payloads.items(started.input)
    if is_fed_anew or (plan.timezone, workflow.order) != (origin.timezone, origin.workflow.order):
        changed.add(plan.start)

    stale = reachable(changed & workflow.nodes.keys(), _dependents(plan.program).__getitem__)
    asked = {each.source for each in workflow.connections if each.kind != "main"}
    kept = (workflow.nodes.keys() & results.keys()) - stale - asked
    reuse = Reuse(origin.id, {name: tuple(results[name]) for name in sorted(kept)})
    draft.payloads.unsaved |= named_in(origin.payloads, [msgspec.json.encode(reuse)])
    return begin_run(draft, items, reuse=reuse)


def _results_of(origin: StoredRun) -> tuple[Results, set[NodeName]]:
    """Each node's tasks, and the nodes that failed or ran under an earlier version."""
    results: Results = {}
    versions: dict[str, set[NodeName]] = {}
    failed: set[NodeName] = set()
    for entry in origin.unfold():
        if isinstance(event := entry.event, TaskRecorded):
            inputs = tuple(fed.items for fed in origin.tasks(event.node)[-1].inputs)
            results.setdefault(event.node, []).append(Reusable(inputs, event.outputs, event.notes))
            versions.setdefault(origin.workflow_hash, set()).add(event.node)
            if event.error:
                failed.add(event.node)
    for version, names in versions.items():
        then = origin.workflow_version(version)
        failed |= {name for name in names if _differs(name, then, origin.workflow)}
    return results, failed


def _differs(name: NodeName, old: Workflow, new: Workflow) -> bool:
    """Moving a node on the canvas can change when it runs, but not what it gives."""
    if name not in old.nodes or name not in new.nodes:
        return True
    before, after = (
        structs.replace(w.nodes[name], position=(0, 0), id=None, footprint=Footprint())
        for w in (old, new)
    )
    feeds_before, feeds_after = ({c for c in w.connections if c.target == name} for w in (old, new))
    return before != after or feeds_before != feeds_after


def _dependents(program: Program) -> dict[NodeName, set[NodeName]]:
    """For each node, those that it feeds or is attached to, and those that may read it."""
    workflow = program.workflow
    dependents: dict[NodeName, set[NodeName]] = {name: set() for name in workflow.nodes}
    for each in workflow.connections:
        dependents[each.source].add(each.target)
    for node in workflow.nodes.values():
        footprint = footprint_of(program, node)
        for name in dependents if footprint.reads_any_node else footprint.reads:
            dependents[name].add(node.name)
    return dependents
