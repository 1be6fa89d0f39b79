"""A chat with a workflow: its webhook, and its page."""

TYPES: dict[str, list[str]] = {"chatTrigger": ["trigger:ChatTrigger"]}
