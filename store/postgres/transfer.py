"""Whole tables in and out, and the seal on a database that has moved."""

from collections.abc import Iterable
from typing import Any

from ...engine.data import Millis
from ..copying import SEALED
from ..tables import COLUMNS, Dump, Row
from . import jobs
from .job_manager import call_all
from .session import Connection, execute, script
from .statements import COUNT_RUNS, in_portions, insertion, together
from .values import escaped

_TAKE_TIME = "set local idle_in_transaction_session_timeout = 0; set local enable_seqscan = on"
_ALL = ", ".join(COLUMNS)

_TALLIES = "select status, coalesce(held, ''), count(*) from runs group by 1, 2"
_JOBS = f"""select * from (
    select id, case when id in (select run from inbox) then {jobs.AT_ONCE} else wake_at end as due
    from runs where owner is null and status in ('new', 'running', 'waiting') order by rowid
) as ownerless where due is not null"""
_GO_ON_COUNTING = """select setval(pg_get_serial_sequence('runs', 'rowid'), max(rowid)) from runs;
    select setval(pg_get_serial_sequence('inbox', 'id'), max(id)) from inbox"""


class PostgresTables:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, *values: Any) -> list[Any]:
        return execute(self._connection, statement, *values)

    def begin_dump(self) -> None:
        script(self._connection, f"begin isolation level repeatable read read only; {_TAKE_TIME}")

    def begin_load(self) -> None:
        script(self._connection, f"begin; {_TAKE_TIME}; lock {_ALL} in exclusive mode")

    def commit_load(self, now: Millis) -> None:
        """With what follows from the tables."""
        connection = self._connection
        together(connection, {COUNT_RUNS: execute(connection, _TALLIES)})
        for portion in in_portions(execute(connection, _JOBS)):
            call_all(connection, jobs.deferring(((run, due) for run, due in portion), now))
        script(connection, f"{_GO_ON_COUNTING}; analyze {_ALL}, procrastinate_jobs; commit")

    def dump(self) -> Dump:
        for table, columns in COLUMNS.items():
            if self.execute("select to_regclass(?) is null", table) == [(True,)]:
                continue
            query = f"select {', '.join(columns)} from {table}".encode()
            yield from ((table, row) for row in self._connection.cursor(binary=True).stream(query))

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        for portion in in_portions(rows):
            together(self._connection, {insertion(table): portion})


def seal(connection: Connection, note: str) -> None:
    """With triggers, which bind connections that are open already, and cost nothing until then."""
    function = f"""create function refuse() returns trigger language plpgsql
        as $$ begin raise '{SEALED}'; end $$"""
    triggers = (
        f"create trigger seal before insert or update or delete on {each} execute function refuse()"
        for each in COLUMNS
    )
    statements = (function, f"lock {_ALL} in exclusive mode", *triggers)
    script(connection, "; ".join([*statements, "update format set seal_note = %s"]), escaped(note))
