"""What a node's JavaScript reads that the operator must supply."""

import re
from collections.abc import Iterator, Sequence

from ...engine.workflow import Node
from ..sdk.node_type import Need
from ..sdk.paths import texts_in
from .template import split

_VARIABLE = re.compile(r"""\$vars\s*(?:\??\.\s*(\w+)|\[\s*['"](\w+)['"]\s*\])""")
_ENVIRONMENT = re.compile(r"\$env\s*(?:\??\.|\[)")


def needs_of(node: Node) -> Iterator[Need]:
    """The variables and permissions that the node's expressions read."""
    for _, text in texts_in(node.parameters):
        for code in _expressions_in(text):
            yield from needs_of_code(code)


def code_in(node: Node) -> Iterator[str]:
    """Its scripts and expressions. Those in a query or an HTML template have no `=` in front."""
    for name, text in texts_in(node.parameters):
        yield from [text] if name.lower().endswith("code") else split(text)[1::2]


def _expressions_in(text: str) -> Sequence[str]:
    return split(text[1:])[1::2] if text.startswith("=") else ()


def needs_of_code(code: str) -> Iterator[Need]:
    for dotted, quoted in _VARIABLE.findall(code):
        yield Need("variable", dotted or quoted)
    if _ENVIRONMENT.search(code):
        yield Need("permission", "env")
