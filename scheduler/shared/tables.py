"""Data tables as an operator reaches them, outside any run."""

import shlex
import time
from collections.abc import Callable
from typing import TypeVar

from ...engine.errors import Refusal
from ...engine.workflow import Node, Workflow
from ...nodes.builtin.tables.locator import Locator, fixed_locator
from ...nodes.builtin.tables.mentions import columns_mentioned, may_create
from ...nodes.builtin.tables.tables import Tables
from ...nodes.sdk.errors import NodeError
from ...store.formats import FIRST_WITH_TABLE_ROWS
from ...store.interface import Store, write_now
from ...store.rows import Write
from ..conflicts import retry_conflicts_blocking
from ..vault.sealing import Sealer
from .state import ALL_WORKFLOWS, SharedState

T = TypeVar("T")

GIVE_UP_AFTER_S = 60
"""Each try of a large import takes seconds, so counting the tries would not end it in time."""


def with_tables(store: Store, work: Callable[[Tables], T], sealer: Sealer | None = None) -> T:
    """All that the work changes is one commit. It is done again if a run got in between.

    Work that changes rows needs the sealer, or it would write their secrets back masked.
    """
    if store.format < FIRST_WITH_TABLE_ROWS and _tables_in(store).all():
        raise Refusal(
            "an older stepfold stored these data tables, and they cannot be read until the database"
            " is upgraded. Any command that writes, such as `stepfold serve`, upgrades it. Or make"
            " an upgraded copy with `stepfold backup COPY.db`, and read that with --db COPY.db"
        )

    deadline = time.monotonic() + GIVE_UP_AFTER_S

    def attempt() -> T:
        if time.monotonic() > deadline:
            raise Refusal("runs keep changing the table, so nothing was done. Try again")
        shared = SharedState(store, ALL_WORKFLOWS, sealer=sealer)
        result = work(tables := Tables(shared, store.now))
        tables.save()
        if changes := shared.changes():
            write_now(store, Write(changes=changes))
        return result

    try:
        return retry_conflicts_blocking("the data table", attempt)
    except NodeError as error:
        raise Refusal(". ".join(filter(None, (error.message, error.description)))) from None


def _tables_in(store: Store) -> Tables:
    return Tables(SharedState(store, ALL_WORKFLOWS), store.now)


def missing_table(store: Store | None, workflow: Workflow, node: Node) -> str | None:
    """What the operator must do before the node has its table. None if there is nothing to do."""
    locator = fixed_locator(node) or Locator()
    if not (locator.id or locator.name):
        return "no data table is chosen. Name one in its parameter dataTableId"
    if may_create(workflow, locator) or (store and _tables_in(store).find(locator)):
        return None
    words = [locator.name or locator.id, *(["--id", locator.id] if locator.id else [])]
    columns = [f"--column={each.name}:{each.type}" for each in columns_mentioned(workflow, locator)]
    create = shlex.join(["stepfold", "tables", "create", *words, *columns])
    fill = shlex.join(["stepfold", "tables", "import", words[0], "FILE.csv", *words[1:]])
    commands = f"`{create}`, or with its rows by `{fill}`" if columns else f"`{fill}`"
    return f"there is no data table {locator}. Add it with {commands}"
