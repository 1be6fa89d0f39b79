"""The statements of Postgres Chat Memory. Its rows are n8n's, so the two can share a table."""

from collections.abc import Sequence
from typing import Any

import msgspec
from psycopg import AsyncConnection as Connection

from ..sdk.values import JsonObject, Value, is_array, is_object, stringify, to_text
from .messages import Message, Shown, ToolCall
from .postgres import Statements, storable, table_name

_TYPES = {"user": "human", "assistant": "ai", "tool": "tool", "system": "system"}
_ROLES: dict[Value, Any] = {kind: role for role, kind in _TYPES.items()}


class Rows(Statements):
    def __init__(self, connection: Connection, table: str) -> None:
        super().__init__(connection, table=table_name(table))

    async def last(self, session: str, exchanges: int | None) -> list[Message]:
        """An exchange begins with the user's words, so no tool's result is cut from its call."""
        if exchanges == 0 or not await self._exists("table"):
            return []
        found = await self._rows(
            """select message from {table} where session_id = $1 and ($2::bigint is null or id >=
            all (select id from {table} where session_id = $1 and message ->> 'type' = 'human'
            order by id desc offset $2 - 1 limit 1)) order by id""",
            *(session, exchanges),
        )
        return [_message(row) for (row,) in found if is_object(row) and row.get("type") in _ROLES]

    async def add(self, session: str, exchange: Sequence[Message], key: str, run: str) -> None:
        """Made twice with one key, it adds nothing the second time."""
        if not await self._exists("table"):
            await self._lock_for_creating()
            await self._rows(
                """create table if not exists {table} (id serial primary key,
                session_id varchar(255) not null, message jsonb not null)"""
            )
        # Or the rows of two runs at once would alternate.
        await self._rows("select pg_advisory_xact_lock(hashtext($1))", session)
        mark: JsonObject = {"response_metadata": {"idempotency_key": key}}
        marked = "select from {table} where session_id = $1 and message @> $2::jsonb"
        if await self._rows(marked, session, stringify(mark)):
            return
        mark = {"response_metadata": {"idempotency_key": key, "run": run}}
        names = {call.id: call.name for each in exchange for call in each.calls}
        for each in exchange:
            row = stringify(storable(_row(each, names) | mark))
            await self._rows(
                "insert into {table} (session_id, message) values ($1, $2)", session, row
            )

    async def delete(self, keys: list[str]) -> dict[str, str]:
        """Deletes the exchanges that were added with these keys, in whichever session.

        Returns the runs that came later in those sessions, each with the run whose exchange it saw.
        """
        if not await self._exists("table"):
            return {}
        pairs = await self._rows(
            """with gone as (
                delete from {table}
                where message -> 'response_metadata' ->> 'idempotency_key' = any($1)
                returning id, session_id, message -> 'response_metadata' ->> 'run' as run
            ), first as (select distinct on (session_id) * from gone order by session_id, id)
            select distinct later.message -> 'response_metadata' ->> 'run', first.run from first
            join {table} later on later.session_id = first.session_id and later.id > first.id""",
            keys,
        )
        return {reader: author for reader, author in pairs if reader and author}


def _row(message: Message, tool_names: dict[str, str]) -> JsonObject:
    row: JsonObject = {"type": _TYPES[message.role], "content": message.text}
    if message.role == "assistant":
        row["invalid_tool_calls"] = []
        row["tool_calls"] = [
            {"type": "tool_call", "id": each.id, "name": each.name}
            | {"args": each.arguments if is_object(each.arguments) else {}}
            for each in message.calls
        ]
    elif message.role == "tool":
        row |= {"tool_call_id": message.answers, "name": tool_names.get(message.answers)}
    noted = {} if message.shown is None else {"shown": msgspec.to_builtins(message.shown)}
    return row | {"additional_kwargs": noted}


def _message(row: JsonObject) -> Message:
    content, listed = row.get("content") or "", row.get("tool_calls")
    if is_array(content):
        content = "".join(to_text(part.get("text", "")) for part in content if is_object(part))
    calls = [
        ToolCall(to_text(each.get("id")), to_text(each.get("name")), each.get("args"))
        for each in (listed if is_array(listed) else ())
        if is_object(each)
    ]
    answers = to_text(row.get("tool_call_id") or "")
    noted = row.get("additional_kwargs")
    shown = msgspec.convert(noted.get("shown"), Shown | None) if is_object(noted) else None
    return Message(_ROLES[row["type"]], to_text(content), calls=calls, answers=answers, shown=shown)
