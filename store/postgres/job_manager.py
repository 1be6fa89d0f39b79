"""Makes calls of Procrastinate's `JobManager` on one of our own connections.

Procrastinate's own connectors can join a caller's transaction to defer a job, but not to fetch or
finish one. For that they use a pool of their own, which knows nothing of our failover or of what a
pooler needs, and they make one round trip for each job.

So the manager is given a connector that sends nothing. When one of the manager's coroutines asks
it for a query, the coroutine is suspended and hands the query to `call_all`. That function sends
the queries of all its calls in one message, and resumes each call with its rows. No event loop is
involved, so it works in the thread that writes.
"""

import types
from collections.abc import Coroutine, Generator, Iterable
from typing import Any, TypeVar

import psycopg
from procrastinate import BaseConnector
from procrastinate.manager import JobManager
from psycopg.types.json import JsonbDumper

from .session import Connection, script

T = TypeVar("T")
Call = Coroutine[Any, Any, T]
Query = tuple[str, dict[str, Any]]
Rows = list[dict[str, Any]]


@types.coroutine
def _hand_over(query: Query) -> Generator[Query, Rows, Rows]:
    return (yield query)


class _Connector(BaseConnector):
    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await _hand_over((query, arguments))

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return (await _hand_over((query, arguments)))[0]

    async def execute_query_all_async(self, query: str, **arguments: Any) -> Rows:
        return await _hand_over((query, arguments))


manager = JobManager(_Connector())
"""Do not await its coroutines. Give them to `call_all`."""


def call_all(
    connection: Connection, calls: Iterable[Call[T]], then: str = "", *values: Any
) -> list[T]:
    """Makes the calls in their order, in one round trip, and returns their results.

    `then` is SQL to send after them in the same message, such as a commit, with its `values`.
    """
    calls = list(calls)
    if not calls:
        if then:
            script(connection, then, *values)
        return []
    cursor = psycopg.ClientCursor(connection)
    cursor.adapters.register_dumper(dict, JsonbDumper)
    queries = [*(call.send(None) for call in calls), (then, values)]
    # The semicolon is on a line of its own, in case a query ends in a comment.
    message = "\n;".join(cursor.mogrify(text.encode(), arguments) for text, arguments in queries)
    answers = script(connection, message, named=True)[: len(calls)]
    return [_resume(call, rows) for call, rows in zip(calls, answers, strict=True)]


def _resume(call: Call[T], rows: list[Any]) -> T:
    try:
        call.send([row._asdict() for row in rows])
    except StopIteration as end:
        return end.value
    raise AssertionError("each of the manager's methods that we use makes only one query")
