"""Data tables as an operator reaches them, outside any run."""

import shlex
from collections.abc import Callable
from typing import TypeVar

from ...engine.errors import Refusal
from ...engine.workflow import Node, Workflow
from ...nodes.builtin.tables.locator import Locator, fixed_locator
from ...nodes.builtin.tables.mentions import columns_mentioned, may_create
from ...nodes.builtin.tables.pages import PageCache, PageGone
from ...nodes.builtin.tables.tables import Tables
from ...nodes.sdk.errors import NodeError
from ...store.interface import Store
from ...store.rows import Write
from ..vault.sealing import Sealer
from ..writer import PATIENCE_S
from .state import ALL_WORKFLOWS, SharedState

T = TypeVar("T")

MAX_TRIES = 50


def with_tables(store: Store, work: Callable[[Tables], T], sealer: Sealer | None = None) -> T:
    """All that the work changes is one commit. It is done again if a run got in between.

    Work that changes rows needs the sealer, or it would write their secrets back masked.
    """
    shared = SharedState(store, ALL_WORKFLOWS, sealer=sealer)
    tables = Tables(shared, cache := PageCache(), store.now)
    try:
        for _ in range(MAX_TRIES):
            try:
                result = work(tables)
                tables.save()
            except PageGone as gone:
                tables.start_over(gone)
                continue
            changes = shared.changes()
            if not changes or store.write([Write(changes=changes)], PATIENCE_S) == [None]:
                return result
            shared = SharedState(store, ALL_WORKFLOWS, sealer=sealer)
            tables = Tables(shared, cache, store.now)
    except NodeError as error:
        raise Refusal(". ".join(filter(None, (error.message, error.description)))) from None
    raise Refusal("runs keep changing the table, so nothing was done. Try again")


def missing_table(store: Store | None, workflow: Workflow, node: Node) -> str | None:
    """What the operator must do before the node has its table. None if there is nothing to do."""
    locator = fixed_locator(node) or Locator()
    if not (locator.id or locator.name):
        return "no data table is chosen. Name one in its parameter dataTableId"
    if may_create(workflow, locator) or (store and with_tables(store, lambda t: t.find(locator))):
        return None
    words = [locator.name or locator.id, *(["--id", locator.id] if locator.id else [])]
    columns = [f"--column={each.name}:{each.type}" for each in columns_mentioned(workflow, locator)]
    create = shlex.join(["stepfold", "tables", "create", *words, *columns])
    fill = shlex.join(["stepfold", "tables", "import", words[0], "FILE.csv", *words[1:]])
    commands = f"`{create}`, or with its rows by `{fill}`" if columns else f"`{fill}`"
    return f"there is no data table {locator}. Add it with {commands}"
