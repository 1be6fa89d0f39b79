"""Which input items the rows of a query are paired with.

n8n goes by the query's text, and `.item` further on must find what it finds there.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from sqlglot import exp

from ...sdk.items import Item
from ...sdk.limits import MAX_PAIRS
from .sql_translation import Tree, sources_of

Lineage = Literal["stars", "named", "all"]
"""The items that a `*` copies; those and the row's item of each table; or every input item."""

_SELECT = re.compile(r"select\s+(?P<line>.*)\s*(?P<next>\w*)", re.IGNORECASE)
_FROM = re.compile(r"\sfrom", re.IGNORECASE)


def lineage_of(text: str, query: Tree, inputs: Mapping[str, Sequence[Item]]) -> Lineage:
    """A list of columns is traced if it stands on one line and the inputs keep their names."""
    if not (start := _SELECT.match(text)):
        return "all"
    columns, *after = _FROM.split(f"{start['line']} {start['next']}", maxsplit=1)
    if not after or columns.strip() == "*":
        return "stars"
    if not isinstance(query, exp.Select):
        return "all"
    named = {clause.this.alias_or_name for clause in sources_of(query)}
    return "named" if all(name in named for name in inputs if name in text) else "all"


def linked_to_all(rows: list[Item], inputs: Mapping[str, Sequence[Item]]) -> list[Item]:
    """Past a limit, this is left undone: it grows with the square of the job, and tells nothing."""
    links = [link for items in inputs.values() for item in items for link in item.links]
    if len(rows) * len(links) > MAX_PAIRS:
        return rows
    return [Item(row.json, links) for row in rows]
