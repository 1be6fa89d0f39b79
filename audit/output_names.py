"""The names that a workflow's author has given to a node's outputs, and phrases that use them."""

from collections import Counter
from collections.abc import Callable

from ..engine.data import Input
from ..engine.events import TaskRecorded
from ..engine.workflow import Node
from ..nodes.ai.sentiment import categories_of
from ..nodes.sdk.paths import get_field
from ..nodes.sdk.values import Value, is_array
from ..runs.run import StoredRun
from .phrases import clipped, counted, listed

MAX_LENGTH = 60


def given_names(node: Node) -> dict[int, str]:
    """By output. One that is an expression, or that two outputs share, would not tell which."""
    read = _READERS.get(node.type)
    names = [_fixed(each) for each in read(node)[: node.ports.outputs]] if read else []
    times = Counter(names)
    return {output: name for output, name in enumerate(names) if name and times[name] == 1}


def _fixed(name: Value) -> str:
    if not isinstance(name, str) or (name.startswith("=") and "{{" in name):
        return ""
    return clipped(" ".join(name.removeprefix("=").split()), MAX_LENGTH)


def _each(node: Node, path: str, field: str) -> list[Value]:
    listed = get_field(node.parameters, path)
    return [get_field(each, field) for each in listed] if is_array(listed) else []


def _of_switch(node: Node) -> list[Value]:
    if node.version < 2 or node.parameters.get("mode") == "expression":
        return []
    names = _each(node, "rules.values" if node.version >= 3 else "rules.rules", "outputKey")
    fallback = get_field(node.parameters, "options.renameFallbackOutput")
    return [*names, _fixed(fallback) or "Fallback"] if names else []


_READERS: dict[str, Callable[[Node], list[Value]]] = {
    "n8n-nodes-base.switch": _of_switch,
    "@n8n/n8n-nodes-langchain.sentimentAnalysis": lambda node: [*categories_of(node)],
    "@n8n/n8n-nodes-langchain.textClassifier": lambda node: [
        *_each(node, "categories.categories", "category"),
        "Other",
    ],
}


def _names(run: StoredRun, node: str) -> dict[int, str]:
    return given_names(run.graph.nodes[node]) if node in run.graph.nodes else {}


def output_text(run: StoredRun, node: str, output: int, form: str = "{}") -> str:
    name = _names(run, node).get(output)
    return form.format(name) if name else f"output {output + 1}"


def shares_text(run: StoredRun, task: TaskRecorded) -> str:
    """Where its items went, if its author has named its outputs."""
    filled = enumerate(task.outputs) if _names(run, task.node) else ()
    shares = [f"{b.count:,} to {output_text(run, task.node, n)}" for n, b in filled if b.count]
    return f": {listed(shares)}" if shares else ""


def items_fed(run: StoredRun, fed: Input) -> str:
    items = counted(fed.items.count, "item")
    if fed.source is None:
        return items
    node, output = fed.source.node, fed.source.output
    is_plain = not output and output not in _names(run, node)
    return f"{items} from {node}" + ("" if is_plain else f" ({output_text(run, node, output)})")
