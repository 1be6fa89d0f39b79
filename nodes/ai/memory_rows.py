"""The statements of Postgres Chat Memory. Its rows are n8n's, so the two can share a table."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from ..sdk.values import JsonObject, Value, is_array, is_object, stringify, to_text
from .messages import Message, Shown, ToolCall
from .models.gemini_protocol import signed
from .postgres import Connection, Statements, storable, table_name
from .vendors import DEEPSEEK, GEMINI

_TYPES = {"user": "human", "assistant": "ai", "tool": "tool", "system": "system"}
_ROLES: dict[Value, Any] = {kind: role for role, kind in _TYPES.items()}

_SIGNATURES = "__gemini_function_call_thought_signatures__"
"""Where n8n keeps Gemini's, by the id of their call."""


class _Reasoning(Struct, frozen=True, omit_defaults=True):
    """What a message and its calls have kept, for which n8n's rows have no general place."""

    model: str
    message: JsonObject = {}
    calls: dict[str, JsonObject] = {}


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

    async def clear(self, session: str) -> None:
        if await self._exists("table"):
            await self._rows("delete from {table} where session_id = $1", session)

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
    return row | {"additional_kwargs": _noted(message)}


def _noted(message: Message) -> JsonObject:
    noted: JsonObject = {} if message.shown is None else {"shown": message.shown}
    if message.kept_for:
        of_calls = {call.id: call.kept for call in message.calls if call.kept}
        noted["kept"] = _Reasoning(message.kept_for, message.kept, of_calls)
    if "reasoning_content" in message.kept:  # where n8n looks for it
        noted["reasoning_content"] = message.kept["reasoning_content"]
    return msgspec.to_builtins(noted)


def _message(row: JsonObject) -> Message:
    content, noted = row.get("content") or "", row.get("additional_kwargs")
    noted = noted if is_object(noted) else {}
    parts = _objects(content)
    if is_array(content):
        content = "".join(to_text(part.get("text", "")) for part in parts)
    # After Anthropic's thinking, n8n has the call only among the parts.
    listed = _objects(row.get("tool_calls")) or [
        part | {"args": part.get("input")} for part in parts if part.get("type") == "tool_use"
    ]
    calls = [
        ToolCall(to_text(each.get("id")), to_text(each.get("name")), each.get("args"))
        for each in listed
    ]
    message = Message(
        _ROLES[row["type"]],
        to_text(content),
        calls=calls,
        answers=to_text(row.get("tool_call_id") or ""),
        shown=msgspec.convert(noted.get("shown"), Shown | None),
    )
    if (kept := _reasoning(noted)) is None:
        return message
    calls = [structs.replace(call, kept=kept.calls.get(call.id, {})) for call in calls]
    return structs.replace(message, calls=calls, kept=kept.message, kept_for=kept.model)


def _objects(value: Value) -> list[JsonObject]:
    return [each for each in value if is_object(each)] if is_array(value) else []


def _reasoning(noted: JsonObject) -> _Reasoning | None:
    """n8n does not say whose it is, but keeps each vendor's in a place of its own."""
    if "kept" in noted:
        return msgspec.convert(noted["kept"], _Reasoning)
    if isinstance(text := noted.get("reasoning_content"), str):
        return _Reasoning(f"{DEEPSEEK.credential_type}/", {"reasoning_content": text})
    if is_object(signatures := noted.get(_SIGNATURES)):
        of_calls = {call: signed(to_text(each)) for call, each in signatures.items() if each}
        return _Reasoning(f"{GEMINI.credential_type}/", calls=of_calls)
    return None
