"""Brings what runs share. None of it takes the place of what has been set or changed here."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, get_args
from zoneinfo import ZoneInfo

import msgspec

from ....engine.errors import Refusal
from ....nodes.builtin.data.seen_items import HIGHER_NUMBERS, LATER_DATES, NEW_VALUES, History
from ....nodes.builtin.tables.columns import Column, ColumnType
from ....nodes.builtin.tables.dates import readings
from ....nodes.builtin.tables.locator import Locator
from ....nodes.builtin.tables.tables import Tables
from ....nodes.sdk.errors import NodeError
from ....nodes.sdk.time_zones import default_zone
from ....store.rows import Change, Write
from ...conflicts import retry_conflicts
from ...shared.state import ALL_WORKFLOWS, VARIABLES, SharedState
from ...shared.static_data import take_from_export
from ...vault.credentials import CREDENTIALS, Label
from ...vault.sealing import Sealer
from ..source.storage import SavedCredential, SavedTable, SeenKeys
from ..source.workflows import SavedWorkflow
from .context import ImportContext
from .findings import IMPORTED, Fate, Finding, Kind

_LOGICS = {"entries": NEW_VALUES, "latestIncrementalKey": HIGHER_NUMBERS, "latestDate": LATER_DATES}

Plan = tuple[Fate, list[str], list[Change]]
"""A thing's fate, what to say of it, and the changes that bring it."""

_HERE: Plan = ("here already", [], [])


class SharedThings:
    """Each thing comes in a commit of its own, with the record that it has come."""

    def __init__(self, context: ImportContext) -> None:
        self._context = context
        self._services = context.services
        self._store = context.services.store
        self._variables: dict[str, str] = {}
        self._table_names: set[str] = set()

    async def bring(self, workflows: Sequence[SavedWorkflow]) -> AsyncIterator[Finding]:
        source, bring = self._context.source, self._bring
        for each in source.credentials():
            yield await bring("credential", each.id, each.name, partial(self._credential, each))
        for name, value in source.variables():
            yield await bring("variable", name, name, partial(self._variable, name, value))
        for each in source.tables():
            yield await bring("data table", each.id, each.name, partial(self._table, each))
            self._table_names.add(each.name)
        # Also for a workflow that is not published, since it may have executions that wait.
        for each in workflows:
            if any(each.static_data.values()):
                yield await bring("static data", each.id, each.name, partial(self._static, each))
        by_id = {each.id: each for each in workflows}
        for seen in source.seen_keys():
            if of := by_id.get(seen.workflow_id):
                place = "/".join(filter(None, (of.id, seen.node_id)))
                yield await bring("seen keys", place, of.name, partial(self._seen_keys, seen, of))

    def _credential(self, saved: SavedCredential, record: str) -> Plan:
        label, vault = Label(saved.id, saved.name, saved.type), self._services.vault
        here, version = CREDENTIALS.read(self._store, saved.id)
        if here and here.label != label:
            return "left out", [f"the {here.label} has its id here, and stays as it is"], []
        fields = saved.fields()

        def take() -> list[Change]:
            return [] if self._context.is_dry_run else vault.adding({label: fields}, version)

        return self._take_if_newer(record, fields, here and vault.fields(label), take)

    def _variable(self, name: str, value: str, record: str) -> Plan:
        if self._variables.setdefault(name, value) != value:
            raise Refusal("another of n8n's projects has a variable of that name")
        here, version = VARIABLES.read(self._store, name)
        return self._take_if_newer(
            record, value, here, lambda: [VARIABLES.put(name, value, version)]
        )

    def _table(self, saved: SavedTable, record: str) -> Plan:
        shared = self._shared(ALL_WORKFLOWS)
        tables = Tables(shared, self._store.now)
        here = tables.find(Locator(value=saved.id))
        here = here if here and here.id == saved.id else None
        if here is None and saved.name in self._table_names:
            raise Refusal("another of n8n's projects has a table of that name")
        columns = [Column(name, _column_type(kind)) for name, kind in saved.columns]
        rows = saved.rows()

        def take() -> list[Change]:
            table = here or tables.create(saved.name, columns, saved.id)
            if columns[: (known := len(table.head.columns))] != table.head.columns:
                raise Refusal("n8n has changed or removed columns since the last import")
            table.clear()
            for column in columns[known:]:
                table.add_column(column)
            for row in rows:
                table.insert(row)
            tables.save()
            return shared.changes()

        ours = here and (here.head.columns, here.rows())
        return self._take_if_newer(record, (columns, rows), ours, take)

    def _static(self, saved: SavedWorkflow, _: str) -> Plan:
        """Its own history tells whether n8n's value or the one here has moved on."""
        shared = self._shared(saved.id)
        decisions = take_from_export(shared, saved.static_data, is_deployed=True)
        notes = [f"{each.part}: {each.reason}" for each in decisions if not each.is_used]
        is_new = any(each.is_used for each in decisions)
        return "imported" if is_new else "here already", notes, shared.changes()

    def _seen_keys(self, saved: SeenKeys, workflow: SavedWorkflow, record: str) -> Plan:
        """What either engine has seen counts as seen."""
        digest = self._digest(saved)
        if IMPORTED.get(self._store, record) == digest:
            return _HERE
        if (logic := _LOGICS.get(saved.mode)) is None:
            raise Refusal(f"stepfold does not know the mode {saved.mode!r}")
        shared = self._shared(workflow.id)
        history = History(shared, saved.node_id)
        ours: Any = history.read(logic)
        if logic == NEW_VALUES:
            history.write(logic, [*dict.fromkeys([*(ours or ()), *saved.seen])])
        elif saved.seen is not None:
            theirs = _rank(saved, workflow)
            history.write(logic, theirs if ours is None else max(ours, theirs))
        return "imported", [], [*shared.changes(), IMPORTED.put(record, digest)]

    async def _bring(self, kind: Kind, id: str, name: str, plan: Callable[[str], Plan]) -> Finding:
        async def attempt() -> Finding:
            fate, notes, changes = plan(f"{kind}/{id}")
            await self._context.commit(Write(changes=changes))
            return Finding(kind, id, name, fate, notes)

        try:
            return await retry_conflicts(f"the {kind} {name!r}", attempt)
        except (Refusal, NodeError) as error:
            return Finding(kind, id, name, "cannot come", [str(error)])

    def _take_if_newer(
        self, record: str, theirs: object, ours: object | None, take: Callable[[], list[Change]]
    ) -> Plan:
        """n8n's is taken if it has changed since the last import, and the one here has not."""
        last, new = IMPORTED.get(self._store, record), self._digest(theirs)
        here, noting = None if ours is None else self._digest(ours), IMPORTED.put(record, new)
        if new == last:
            return _HERE
        if new == here:
            return "here already", [], [noting]
        if here == last:
            notes = ["it has changed in n8n since the last import"] if last else []
            return "imported", notes, [*take(), noting]
        if here is None:
            return "left out", ["it has been deleted here"], []
        return "left out", ["n8n's differs, and the one that was set or changed here is kept"], []

    def _digest(self, value: object) -> str:
        """It is made with the key, so that nobody can try passwords against it."""
        plain = sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
        return self._services.key.derive(f"n8n import {plain}").hex()

    def _shared(self, workflow_id: str) -> SharedState:
        return SharedState(self._store, workflow_id, sealer=Sealer(self._services.key))


def _column_type(kind: str) -> ColumnType:
    if kind not in get_args(ColumnType):
        raise Refusal(f"stepfold's tables have no columns of the type {kind!r}")
    return msgspec.convert(kind, ColumnType)


def _rank(saved: SeenKeys, workflow: SavedWorkflow) -> float:
    """A date is kept as n8n was given it, and here as a number."""
    with suppress(ValueError, LookupError):
        if _LOGICS[saved.mode] == HIGHER_NUMBERS:
            return float(saved.seen)
        zone = workflow.document["settings"].get("timezone", "DEFAULT")
        zone = default_zone() if zone in ("", "DEFAULT") else zone
        [millis] = set(readings(str(saved.seen), ZoneInfo(zone)).values())
        return millis
    raise Refusal(f"its highest value, {saved.seen!r}, cannot be read")
