"""n8n's executions. The data of one is read only when it is asked for."""

from functools import cached_property
from typing import Any

from ....engine.errors import Refusal, errors_about
from .database import Database, Row, json_of, millis_of
from .files import Files
from .flatted import unflatten
from .versions import as_it_was_saved

NO_LIMIT_FROM = 32_000_000_000_000
"""n8n lets an execution without a limit wait until the year 3000."""


class Execution:
    """Its `workflow`, `data` and files raise `Refusal` if they cannot be read."""

    def __init__(self, row: Row, database: Database, files: Files) -> None:
        self._row = row
        self._database = database
        self.files = files
        self.id = str(row["id"])
        self.workflow_id: str = row["workflowId"]
        self.status: str = row["status"]
        self.mode: str = row["mode"]
        self.started_at = millis_of(row["startedAt"] or row.get("createdAt")) or 0
        self.stopped_at = millis_of(row["stoppedAt"])
        until = millis_of(row["waitTill"])
        self.waits_until = until if until and until < NO_LIMIT_FROM else None

    @cached_property
    def workflow(self) -> dict[str, Any]:
        """The document that it ran under."""
        return json_of(self._stored["workflowData"])

    @property
    def saved_workflow(self) -> dict[str, Any]:
        """The same, but without the defaults that n8n has filled in, if its history has that."""
        return as_it_was_saved(self._database, self._row, self.workflow)

    @cached_property
    def data(self) -> dict[str, Any]:
        """As plain JSON, in which one object may stand in several places. Do not change it."""
        with errors_about("its data cannot be read"):
            return unflatten(self._stored["data"])

    @cached_property
    def _stored(self) -> Row:
        place = self._row.get("storedAt") or "db"
        if place == "fs":
            name = f"workflows/{self.workflow_id}/executions/{self.id}/execution_data/bundle.json"
            with self.files.open(name) as file:
                return json_of(file.read().decode(errors="replace"))
        if place != "db":
            raise Refusal(f"n8n keeps its data in {place}, which stepfold does not read")
        if row := self._database.row("execution_data", "executionId", self._row["id"]):
            return row
        raise Refusal("n8n has not kept its data")
