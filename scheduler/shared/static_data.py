"""A workflow's static data as a whole: what its file brings, and what an operator sets.

Static data has parts, named as in n8n's files: `global`, and `node:NAME` for each node.

A file's static data is a snapshot, and runs move on from it. To tell a fresh export from an old
file, each part has a history: the hash of every value that a file has brought, and whether that
value was used. A value that is in the history never replaces another, so no file rewinds a cursor
by coming a second time.
"""

from hashlib import sha256
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...nodes.sdk.values import JsonObject, Value
from .state import SharedState

GLOBAL = "global"

_VALUE = "static/"
_HISTORY = "static history/"


class StaticDataDecision(Struct, frozen=True, rename="camel"):
    """What becomes of a part of a file's static data that differs from the stored one."""

    part: Annotated[str, Meta(description="`global`, or `node:` and a node's name.")]
    is_used: bool
    reason: str


def node_part(node: str) -> str:
    return f"node:{node}"


def stored(shared: SharedState) -> JsonObject:
    """In the shape of a file's `staticData`."""
    names = (name for name in shared.names() if name.startswith(_VALUE))
    return {name.removeprefix(_VALUE): value for name in names if (value := shared.get(name))}


def seed(shared: SharedState, data: JsonObject) -> None:
    """For a run from a file, whose static data counts only where the workflow has none."""
    for part, value in data.items():
        if value:
            if shared.get(_VALUE + part) is None:
                shared.set(_VALUE + part, value)
            _remember(shared, part, value)


def take_from_export(
    shared: SharedState, data: JsonObject, *, is_deployed: bool
) -> list[StaticDataDecision]:
    """For a file that is being deployed. `is_deployed` says whether an earlier version is."""
    decisions: list[StaticDataDecision] = []
    for part, value in data.items():
        if not value:
            continue
        if shared.get(_VALUE + part) != value:
            decisions.append(decision := _decide(shared, part, value, is_deployed))
            if decision.is_used:
                shared.set(_VALUE + part, value)
        _remember(shared, part, value)
    return decisions


def replace(shared: SharedState, parts: JsonObject, *, is_from_file: bool) -> None:
    for part, value in parts.items():
        shared.set(_VALUE + part, value)
        if is_from_file:
            _remember(shared, part, value)


def _decide(shared: SharedState, part: str, value: Value, is_deployed: bool) -> StaticDataDecision:
    current, history = shared.get(_VALUE + part), _history(shared, part)
    if current is None:
        return StaticDataDecision(part, True, "the workflow had none")
    if _hash(value) in history:
        return StaticDataDecision(
            part, False, "an earlier file brought the same, so the stored data is kept"
        )
    if history.get(_hash(current)):
        return StaticDataDecision(
            part, True, "the stored data had not changed since a file brought it"
        )
    # Without a history, this may be the very file that the stored data has moved on from.
    if history and not is_deployed:
        return StaticDataDecision(part, True, "it is new, and the workflow was not deployed")
    return StaticDataDecision(part, False, "the workflow has changed its own, which is kept")


def _history(shared: SharedState, part: str) -> dict[str, bool]:
    return shared.get(_HISTORY + part) or {}


def _remember(shared: SharedState, part: str, value: Value) -> None:
    history, name = _history(shared, part), _hash(value)
    was_used = history.get(name) or shared.get(_VALUE + part) == value
    shared.set(_HISTORY + part, history | {name: was_used})


def _hash(value: Value) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
