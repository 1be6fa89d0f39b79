"""n8n's database, on SQLite or PostgreSQL, as it was at the moment when it was opened."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ....engine.data import Millis
from ....engine.errors import Refusal
from ....nodes.sdk.json_input import parse_json
from ....nodes.sdk.moments import to_millis

Row = dict[str, Any]

LANDMARK = "execution_entity"
"""A table that every n8n has. What stands before this in its name is the prefix of them all."""


class SignOfLife(NamedTuple):
    """A reason to think that n8n is running on the database."""

    words: str
    is_certain: bool


class Database(ABC):
    MARK: str
    """What stands for a value in the driver's statements."""
    ERROR: type[Exception]
    TABLES: str
    """A query for the `place` and the `name` of each table. Its place is its schema."""

    def __init__(self, name: str, connection: Any) -> None:
        self.name = name
        self._connection = connection
        tables = [(each["place"], each["name"]) for each in self._query(self.TABLES)]
        found = [(schema, table) for schema, table in tables if table.endswith(LANDMARK)]
        if not found:
            raise Refusal(f"{name} is not a database of n8n: it has no table {LANDMARK}")
        if len(found) > 1:
            raise Refusal(
                f"{name} holds the tables of several n8n instances: connect as a user who can "
                "read those of only one"
            )
        schema, prefix = found[0][0], found[0][1].removesuffix(LANDMARK)
        is_usual = schema in ("main", "public") and not prefix
        self.executions_table = LANDMARK if is_usual else ".".join(map(_quoted, found[0]))
        """Its name, for a statement that a person is to run."""
        self._tables = {
            table.removeprefix(prefix): f"{_quoted(schema)}.{_quoted(table)}"
            for place, table in tables
            if place == schema and table.startswith(prefix)
        }

    def rows(self, table: str, clauses: str = "", *values: Any) -> list[Row]:
        """A table that this version of n8n does not have yet has no rows."""
        if table not in self._tables:
            return []
        return self._query(f"SELECT * FROM {self._tables[table]} {clauses}", *values)

    def row(self, table: str, column: str, value: Any) -> Row | None:
        return next(iter(self.rows(table, f"WHERE {_quoted(column)} = ?", value)), None)

    @abstractmethod
    def sign_of_life(self) -> SignOfLife | None: ...

    def _query(self, statement: str, *values: Any) -> list[Row]:
        """Each value takes the place of a question mark."""
        try:
            cursor = self._connection.execute(statement.replace("?", self.MARK), values)
            names = [each[0] for each in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except self.ERROR as error:
            raise unreadable(self.name, error) from None


def unreadable(name: str, error: Exception) -> Refusal:
    cause = str(error).partition("\n")[0]
    return Refusal(f"cannot read {name}: {cause}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def json_of(column: Any) -> Any:
    """SQLite keeps JSON as text, where PostgreSQL has a type for it."""
    return parse_json(column) if isinstance(column, str) else column


def millis_of(column: datetime | str | None) -> Millis | None:
    """On SQLite a time is text, in UTC."""
    if column is None:
        return None
    moment = datetime.fromisoformat(column) if isinstance(column, str) else column
    return to_millis(moment.replace(tzinfo=moment.tzinfo or UTC))
