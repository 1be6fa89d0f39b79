"""A run's workflow as a Mermaid flowchart, with the path that the run took marked."""

from collections.abc import Iterator

from ..engine.workflow import Connection, NodeName
from ..runs.requested import ATTACHMENT
from ..runs.run import StoredRun
from .phrases import counted
from .sub_nodes import uses_in
from .why.answer import steps_named
from .why.outputs import has_several_outputs, output_named

_STYLES = {
    "ran": "fill:#d8f3dc,stroke:#2d6a4f,color:#1b4332",
    "failed": "fill:#ffe0e0,stroke:#b3261e,color:#601410",
    "pending": "fill:#fff3cd,stroke:#b7791f,color:#5f370e",
    "idle": "fill:#f6f6f6,stroke:#999,color:#666,stroke-dasharray:4",
}


def mermaid(run: StoredRun) -> Iterator[str]:
    workflow, state = run.workflow, run.state
    ids = {name: f"n{number}" for number, name in enumerate(workflow.nodes)}
    used = {name: [u.step for u in uses if u.is_sure] for name, uses in uses_in(run).items()}
    pending = {*state.nodes_to_come, *(step.node for step in state.all_active)}
    yield "flowchart LR"
    for name, node_id in ids.items():
        steps = sorted(task.step for task in run.tasks(name)) or used.get(name)
        when = f"<br/>{steps_named(steps)}" if steps else ""
        style = _style(run, name, "pending" if name in pending else "ran" if steps else "idle")
        yield f'  {node_id}["{_escaped(name)}{when}"]:::{style}'
    for each in workflow.connections:
        if each.source in ids and each.target in ids:
            yield f"  {ids[each.source]} {_arrow(run, each)} {ids[each.target]}"
    for name, style in _STYLES.items():
        yield f"  classDef {name} {style}"


def _style(run: StoredRun, name: NodeName, unless_failed: str) -> str:
    tasks, step = run.tasks(name), run.state.steps.get(name)
    if (tasks and tasks[-1].error) or (step and step.has_failed):
        return "failed"
    return unless_failed


def _arrow(run: StoredRun, connection: Connection) -> str:
    source = run.workflow.nodes[connection.source]
    tasks = () if source.name == run.state.start.until else run.tasks(source.name)
    if connection.kind == ATTACHMENT:
        return f'---|"{counted(len(tasks), "step")}"|' if tasks else "-.-"
    items = sum(task.output(connection.output).count for task in tasks)
    labels = [counted(items, "item")] if items else []
    if connection.kind != "main":
        labels.insert(0, connection.kind)
    elif has_several_outputs(source):
        labels.insert(0, output_named(source, connection.output).removeprefix("the "))
    arrow = "==>" if items else "-.->"
    return f'{arrow}|"{_escaped(", ".join(labels))}"|' if labels else arrow


def _escaped(text: str) -> str:
    """Mermaid reads `#35;` as the character of that number, and never as its own syntax."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return "".join(c if c.isalnum() or c in " ,." else f"#{ord(c)};" for c in shown) or " "
