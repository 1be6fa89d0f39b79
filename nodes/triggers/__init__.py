"""Nodes at which a run starts."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.manualTrigger": ["trigger:ManualTrigger"],
    "n8n-nodes-base.start": ["trigger:ManualTrigger"],
}
