"""Brings what runs share. None of it takes the place of what has been set or changed here."""

from collections.abc import Callable
from contextlib import suppress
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
from ....store.records import ABSENT
from ....store.rows import Change, Write
from ...conflicts import retry_conflicts
from ...services import Services
from ...shared.state import ALL_WORKFLOWS, VARIABLES, SharedState
from ...shared.static_data import take_from_export
from ...vault.credentials import CREDENTIALS, Label
from ...vault.sealing import Sealer
from ..source import SavedCredential, SavedTable, SavedWorkflow, SeenKeys
from .findings import IMPORTED, Fate, Finding, Kind, imported_name

_LOGICS = {"entries": NEW_VALUES, "latestIncrementalKey": HIGHER_NUMBERS, "latestDate": LATER_DATES}

Plan = tuple[Fate, list[str], list[Change]]
"""A thing's fate, what to say of it, and the changes that bring it."""

_HERE: Plan = ("here already", [], [])


class SharedThings:
    """Each thing comes in a commit of its own, with the record that it has come."""

    def __init__(self, services: Services, *, is_dry_run: bool) -> None:
        self._services = services
        self._store = services.store
        self._is_dry_run = is_dry_run
        self._variables: dict[str, str] = {}
        self._table_names: set[str] = set()

    async def credential(self, saved: SavedCredential) -> Finding:
        def plan(record: str) -> Plan:
            if self._has_come(record) or CREDENTIALS.get(self._store, saved.id):
                return _HERE
            given = {Label(saved.id, saved.name, saved.type): saved.fields()}
            changes = [] if self._is_dry_run else self._services.vault.adding(given, ABSENT)
            return "imported", [], [*changes, IMPORTED.put(record, "")]

        return await self._bring("credential", saved.id, saved.name, plan)

    async def variable(self, name: str, value: str) -> Finding:
        def plan(record: str) -> Plan:
            if self._variables.setdefault(name, value) != value:
                raise Refusal("another of n8n's projects has a variable of that name")
            if self._has_come(record) or VARIABLES.get(self._store, name) is not None:
                return _HERE
            return "imported", [], [VARIABLES.put(name, value, ABSENT), IMPORTED.put(record, "")]

        return await self._bring("variable", name, name, plan)

    async def table(self, saved: SavedTable) -> Finding:
        def plan(record: str) -> Plan:
            shared = self._shared(ALL_WORKFLOWS)
            tables = Tables(shared, self._store.now)
            if self._has_come(record) or tables.id_of(Locator(value=saved.id)) == saved.id:
                return _HERE
            if saved.name in self._table_names:
                raise Refusal("another of n8n's projects has a table of that name")
            columns = [Column(name, _column_type(kind)) for name, kind in saved.columns]
            table = tables.create(saved.name, columns, saved.id)
            for row in saved.rows():
                table.insert(row)
            tables.save()
            return "imported", [], [*shared.changes(), IMPORTED.put(record, "")]

        finding = await self._bring("data table", saved.id, saved.name, plan)
        self._table_names.add(saved.name)
        return finding

    async def static_data(self, saved: SavedWorkflow) -> Finding:
        """Its own history tells whether n8n's value or the one here has moved on."""

        def plan(_: str) -> Plan:
            shared = self._shared(saved.id)
            decisions = take_from_export(shared, saved.static_data, is_deployed=True)
            notes = [f"{each.part}: {each.reason}" for each in decisions if not each.is_used]
            is_new = any(each.is_used for each in decisions)
            return "imported" if is_new else "here already", notes, shared.changes()

        return await self._bring("static data", saved.id, saved.name, plan)

    async def seen_keys(self, saved: SeenKeys, workflow: SavedWorkflow) -> Finding:
        """What either engine has seen counts as seen."""

        def plan(record: str) -> Plan:
            digest = sha256(msgspec.json.encode(saved)).hexdigest()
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

        place = "/".join(filter(None, (workflow.id, saved.node_id)))
        return await self._bring("seen keys", place, workflow.name, plan)

    async def _bring(self, kind: Kind, id: str, name: str, plan: Callable[[str], Plan]) -> Finding:
        async def attempt() -> Finding:
            fate, notes, changes = plan(imported_name(kind, id))
            if changes and not self._is_dry_run:
                await self._services.writer.write(Write(changes=changes))
            return Finding(kind, id, name, fate, notes)

        try:
            return await retry_conflicts(f"the {kind} {name!r}", attempt)
        except (Refusal, NodeError) as error:
            return Finding(kind, id, name, "cannot come", [str(error)])

    def _has_come(self, record: str) -> bool:
        return IMPORTED.get(self._store, record) is not None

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
