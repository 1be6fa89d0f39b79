"""A chat with a workflow: its webhook, and its page."""
