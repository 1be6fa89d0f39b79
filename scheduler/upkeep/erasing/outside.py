"""The rows that a run added to the user's own PostgreSQL databases, as memory or as vectors.

Only the run's recorded calls say where those are. So the commit that erases the calls keeps a note
of the rows, which holds none of their text. The note goes when the rows have been deleted.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from ....engine import events as e
from ....engine.errors import Refusal
from ....engine.workflow import Node, Workflow
from ....nodes.ai.added_rows import ADDING_CALLS, AddedRows, added_by, delete_rows
from ....nodes.ai.postgres import CREDENTIAL
from ....nodes.sdk.errors import NodeError, UnsupportedError
from ....runs.payloads import Payloads
from ....runs.relatives import Relative, is_imported
from ....store.interface import MissingPayload, Store, StoreError, write_now
from ....store.log_format import decode_workflow, from_row
from ....store.records import Records
from ....store.rows import Change, Identity, Write
from ...vault.credentials import Vault, wanted_by
from ...vault.key import Key
from ...vault.sealing import KeyNeeded, Sealer


class _Note(Struct, frozen=True):
    node: Node
    """As much of it as says which credential it gets."""
    rows: list[AddedRows]


OUTSIDE_ROWS = Records("outside rows", list[_Note])
"""By run id."""


def noting_rows(store: Store, identity: Identity, key: Key) -> list[Change]:
    """An imported run's log may be a stranger's work, so it never has our credentials used."""
    notes: dict[str, _Note] = {}
    for node, rows in _added(store, identity, key) if identity.salt else ():
        wanted = wanted_by(node, CREDENTIAL)
        bare = Node(node.name, node.type, credentials=node.credentials, id=wanted.id)
        notes.setdefault(repr(bare), _Note(bare, [])).rows.append(rows)
    if not notes or is_imported(store, identity.id):
        return []
    return [OUTSIDE_ROWS.put(identity.id, [*notes.values()])]


def delete_noted_rows(
    store: Store, vault: Vault, runs: Sequence[str]
) -> tuple[list[Relative], list[str]]:
    """Returns the runs that a memory has shown the rows, and what stood in the way, if anything."""
    readers: dict[str, str] = {}
    failures: dict[str, str] = {}
    for run in runs:
        if (notes := OUTSIDE_ROWS.get(store, run)) is None:
            continue
        left: list[_Note] = []
        for note in notes:
            # A server that does not answer is waited for once, and not again for each run.
            if (name := repr(note.node)) not in failures:
                try:
                    login = vault.granted(note.node, CREDENTIAL)
                    readers |= asyncio.run(delete_rows(login.name, vault.fields(login), note.rows))
                    continue
                except (Refusal, NodeError, UnsupportedError) as error:
                    failures[name] = f"the rows that {note.node.name!r} added remain: {error}"
            left.append(note)
        write_now(store, Write(changes=[OUTSIDE_ROWS.put(run, left or None)]))
    relatives = [Relative(reader, "reader", author) for reader, author in readers.items()]
    return relatives, list(failures.values())


def _added(store: Store, identity: Identity, key: Key) -> list[tuple[Node, AddedRows]]:
    """Whatever the calls' outcomes, since one that got no reply may have arrived."""
    payloads, found = Payloads(store, identity, Sealer(key)), list[tuple[Node, AddedRows]]()
    workflows: dict[str, Workflow] = {}
    for version, call in _own_calls(store, identity.id):
        # Damage to one call, or a lost key, must not keep the run's data from being erased.
        with suppress(MissingPayload, KeyNeeded, msgspec.DecodeError, KeyError):
            if version not in workflows:
                workflows[version] = decode_workflow(store.workflow(version) or b"")
            found += added_by(workflows[version], call, payloads.read(call.request))
    return found


def _own_calls(store: Store, run: str) -> list[tuple[str, e.CallStarted]]:
    """Each with its workflow's hash. The calls that a fork has copied were made by its origin."""
    version, calls = "", list[tuple[str, e.CallStarted]]()
    for event in _events_of_note(store, run):
        match event:
            case e.RunStarted() | e.WorkflowChanged():
                version = event.workflow
            case e.RunForked():
                calls.clear()
            case e.CallStarted() if event.kind in ADDING_CALLS:
                calls.append((version, event))
            case _:
                pass
    return calls


def _events_of_note(store: Store, run: str) -> Iterator[e.Event]:
    for row in store.events(run):
        if row.type in ("RunStarted", "WorkflowChanged", "RunForked", "CallStarted"):
            with suppress(StoreError):
                yield from_row(row).event
