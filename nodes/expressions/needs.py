"""What a node's JavaScript reads that the operator must supply."""

import re
from collections.abc import Iterator

from ...engine.workflow import Node
from ..sdk.node_type import Need
from ..sdk.values import Value, is_array, is_object
from .template import split

_VARIABLE = re.compile(r"""\$vars\s*(?:\??\.\s*(\w+)|\[\s*['"](\w+)['"]\s*\])""")
_ENVIRONMENT = re.compile(r"\$env\s*(?:\??\.|\[)")


def needs_of(node: Node) -> Iterator[Need]:
    """The variables and permissions that the node's expressions read."""
    pending: list[Value] = [node.parameters]
    while pending:
        value = pending.pop()
        if is_object(value):
            pending.extend(value.values())
        elif is_array(value):
            pending.extend(value)
        elif isinstance(value, str) and value.startswith("="):
            for code in split(value[1:])[1::2]:
                yield from needs_of_code(code)


def needs_of_code(code: str) -> Iterator[Need]:
    for dotted, quoted in _VARIABLE.findall(code):
        yield Need("variable", dotted or quoted)
    if _ENVIRONMENT.search(code):
        yield Need("permission", "env")
