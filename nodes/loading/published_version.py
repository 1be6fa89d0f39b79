"""Tells the version of a workflow that n8n runs from the draft that its editor has saved since.

n8n's API gives the draft as the workflow's own `nodes` and `connections`, and the published ones
under `activeVersion`. The name, the settings and the static data are common to both. n8n's export
command gives one version, and its `versionId` tells which.
"""

from ...engine.errors import Refusal
from ..sdk.values import JsonObject, is_array, is_object

DRAFT_LEFT_OUT = (
    "the published version is used, and not the draft that the file also holds. "
    'To use the draft, remove "activeVersion" from the file'
)
ONLY_A_DRAFT = (
    "the file holds only a draft, and not the version that is published in n8n. "
    "To get that one, export with `n8n export:workflow --published`"
)


def published(document: JsonObject) -> tuple[JsonObject, str | None]:
    """The published version if the document has it, and what the user must be told of a draft."""
    version, published_id = document.get("activeVersion"), document.get("activeVersionId")
    if not version:
        is_draft = published_id and document.get("versionId") not in (None, published_id)
        return document, ONLY_A_DRAFT if is_draft else None
    if not (is_object(version) and is_array(version.get("nodes"))):
        raise Refusal('its published version, "activeVersion", has no list of nodes')
    graph: JsonObject = {part: version.get(part) for part in ("nodes", "connections")}
    has_draft = any((document.get(part) or None) != (graph[part] or None) for part in graph)
    return document | graph, DRAFT_LEFT_OUT if has_draft else None


def version_id(document: JsonObject) -> str | None:
    """n8n's id of the version that `published` gives."""
    version = document.get("activeVersion")
    if version and is_object(version):
        found = version.get("versionId") or document.get("activeVersionId")
    else:
        found = document.get("versionId")
    return found if isinstance(found, str) else None


def draft_left_out(document: JsonObject) -> str | None:
    """n8n's id of the draft, if `published` passes over one."""
    found = document.get("versionId")
    return found if isinstance(found, str) and published(document)[1] == DRAFT_LEFT_OUT else None
