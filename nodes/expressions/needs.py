"""What a node's JavaScript reads that the operator must supply."""

import re
from collections.abc import Iterator, Sequence

from ...engine.workflow import Node
from ..sdk.node_type import Need
from ..sdk.values import Value, is_array, is_object
from .template import split

_VARIABLE = re.compile(r"""\$vars\s*(?:\??\.\s*(\w+)|\[\s*['"](\w+)['"]\s*\])""")
_ENVIRONMENT = re.compile(r"\$env\s*(?:\??\.|\[)")


def needs_of(node: Node) -> Iterator[Need]:
    """The variables and permissions that the node's expressions read."""
    for text in _texts_in(node):
        for code in _expressions_in(text):
            yield from needs_of_code(code)


def code_in(node: Node) -> Iterator[str]:
    """The node's expressions, and its other texts, since any of those may be a script."""
    for text in _texts_in(node):
        yield from _expressions_in(text) if text.startswith("=") else [text]


def _texts_in(node: Node) -> Iterator[str]:
    pending: list[Value] = [node.parameters]
    while pending:
        value = pending.pop()
        if is_object(value):
            pending.extend(value.values())
        elif is_array(value):
            pending.extend(value)
        elif isinstance(value, str):
            yield value


def _expressions_in(text: str) -> Sequence[str]:
    return split(text[1:])[1::2] if text.startswith("=") else ()


def needs_of_code(code: str) -> Iterator[Need]:
    for dotted, quoted in _VARIABLE.findall(code):
        yield Need("variable", dotted or quoted)
    if _ENVIRONMENT.search(code):
        yield Need("permission", "env")
