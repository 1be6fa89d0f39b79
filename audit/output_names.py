"""The names that a workflow's author has given to a node's outputs."""

from collections import Counter
from collections.abc import Callable

from ..engine.workflow import Node
from ..nodes.ai.sentiment import categories_of
from ..nodes.sdk.paths import get_field
from ..nodes.sdk.values import Value, is_array
from .phrases import clipped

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
