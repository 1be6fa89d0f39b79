"""Finds the saved version of a workflow under which an execution began.

An execution has its own copy of the workflow, in which n8n has filled in each node's defaults and
dropped the parameters that do not apply. So that copy equals no version that was ever deployed. The
execution's `workflowVersionId` does not say which it was either: it names the draft of that moment.
"""

from typing import Any

from ....nodes.sdk.values import is_array, is_object
from .database import Database, Row, json_of, millis_of

_ALWAYS_PUBLISHED = ("webhook", "trigger")
"""In other modes n8n may have run the draft, as for a sub-workflow that a test has called."""


def as_it_was_saved(database: Database, execution: Row, copy: dict[str, Any]) -> dict[str, Any]:
    """The copy with the nodes of that version. If there is any doubt, it is the copy itself."""
    version = _published_when_it_began(database, execution)
    if version is None or execution["mode"] == "retry":  # a retry may keep an earlier version
        return copy
    had_draft = execution.get("workflowVersionId") != version["versionId"]
    if had_draft and execution["mode"] not in _ALWAYS_PUBLISHED:
        return copy
    nodes = json_of(version["nodes"])
    is_it = json_of(version["connections"]) == copy.get("connections")
    return copy | {"nodes": nodes} if is_it and _agree(nodes, copy.get("nodes")) else copy


def _published_when_it_began(database: Database, execution: Row) -> Row | None:
    began = millis_of(execution.get("createdAt")) or 0
    clauses = """WHERE "workflowId" = ? AND event = 'activated' ORDER BY id DESC"""
    for each in database.rows("workflow_publish_history", clauses, execution["workflowId"]):
        if (millis_of(each["createdAt"]) or 0) <= began:
            return database.row("workflow_history", "versionId", each["versionId"])
    return None


def _agree(saved: object, copied: object) -> bool:
    """They have the same value wherever both have one."""
    if is_object(saved) and is_object(copied):
        return all(_agree(saved[name], copied[name]) for name in saved.keys() & copied.keys())
    if is_array(saved) and is_array(copied):
        return len(saved) == len(copied) and all(map(_agree, saved, copied))
    return saved == copied
