"""Finds and deletes the rows that a run's calls have added to Postgres Chat Memory or PGVector."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Struct

from ...engine.events import CallStarted
from ...engine.workflow import Node, Workflow
from ..sdk.errors import NodeError
from ..sdk.values import JsonObject, Value, is_expression
from ..secrets import MASK
from .extra import require_extra
from .postgres import connected
from .retrieval.documents import fingerprint
from .retrieval.postgres import Session, Table

INSERTING = "pgvector insert"
ADDING_CALLS = ("memory store", INSERTING)
"""The kinds of those calls, as logs have them."""


class Exchange(Struct, frozen=True, tag=True):
    table: str
    key: str
    """The call's idempotency key, which each of its rows holds."""


class Vectors(Struct, frozen=True, tag=True):
    table: Table
    fingerprints: dict[str, str]
    """Of the rows' texts, by id. In a table that has been made anew, an id may be another row's.
    A fingerprint is empty if the log has the text with a secret masked."""


AddedRows = Exchange | Vectors


def added_by(
    workflow: Workflow, call: CallStarted, request: bytes
) -> Iterator[tuple[Node, AddedRows]]:
    """With the node whose credential was used. A memory's call is logged as its agent's."""
    from .postgres_memory import Remember
    from .retrieval.pgvector import Insert

    if call.kind == INSERTING:
        sent = msgspec.json.decode(request, type=Insert)
        texts = (each.page_content for each in sent.documents)
        marks = ("" if MASK in text else fingerprint(text) for text in texts)
        rows = Vectors(sent.table, dict(zip(sent.ids, marks, strict=False)))
        yield workflow.nodes[call.node], rows
        return
    memories = (workflow.nodes[name] for name in workflow.sub_nodes(call.node, "ai_memory"))
    if memory := next((each for each in memories if not each.disabled), None):
        yield memory, Exchange(msgspec.json.decode(request, type=Remember).place.table, call.key)


async def delete_rows(
    name: str, credential: JsonObject, added: Sequence[AddedRows]
) -> dict[str, str]:
    """In one transaction. Rows and tables that are gone already are no fault.

    Returns the runs that a memory has shown the rows, each with the run that had added them.
    """
    require_extra("psycopg")
    if MASK.encode() in msgspec.json.encode(added):
        raise NodeError("The log has their table's name or their ids with a secret masked")
    from .memory_rows import Rows

    keys: dict[str, list[str]] = {}
    readers: dict[str, str] = {}
    async with connected(name, partial(_fixed_value, name, credential)) as connection:
        for rows in added:
            if isinstance(rows, Vectors):
                await Session(connection, rows.table).delete(rows.fingerprints)
            else:
                keys.setdefault(rows.table, []).append(rows.key)
        for table, marks in keys.items():
            readers |= await Rows(connection, table).delete(marks)
    return readers


def _fixed_value(name: str, credential: JsonObject, field: str) -> Value:
    """Outside any run, there is no item to evaluate an expression for."""
    value = credential.get(field)
    if not is_expression(value):
        return value
    if "{{" in value:
        raise NodeError(
            f"The {field} of the credential {name!r} is an expression. "
            "Give it the value that the run used, for as long as it takes to erase"
        )
    return value[1:]
