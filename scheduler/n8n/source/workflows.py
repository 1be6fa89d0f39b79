"""n8n's workflows. Each has a draft, and may have a published version, which is the one to run."""

from typing import Any

from msgspec import Struct

from .database import Database, Row, json_of


class SavedWorkflow(Struct, frozen=True):
    id: str
    name: str
    document: dict[str, Any]
    """As n8n would export it: the published version if there is one, and otherwise the draft."""
    is_active: bool
    """n8n fires its triggers."""
    is_published: bool
    """It can run, if only as a sub-workflow."""
    static_data: dict[str, Any]
    draft_id: str | None = None
    """n8n's id of a draft that differs from the published version."""


def saved_workflow(database: Database, row: Row) -> SavedWorkflow:
    published = row.get("activeVersionId")
    version = (published and database.row("workflow_history", "versionId", published)) or row
    # Before n8n had published versions, the draft of an active workflow was what ran.
    is_active = bool(published if "activeVersionId" in row else row["active"])
    document: dict[str, Any] = {
        "id": str(row["id"]),
        "name": row["name"],
        "active": is_active,
        "versionId": version["versionId"],
        "nodes": json_of(version["nodes"]),
        "connections": json_of(version["connections"]),
        "settings": json_of(row["settings"]) or {},
    }
    static_data: dict[str, Any] = json_of(row["staticData"]) or {}
    is_published = not row.get("isArchived") and (is_active or "activeVersionId" not in row)
    has_draft = any(json_of(row[part]) != document[part] for part in ("nodes", "connections"))
    draft_id = row["versionId"] if has_draft else None
    return SavedWorkflow(
        document["id"], row["name"], document, is_active, is_published, static_data, draft_id
    )
