"""Nodes that take HTTP requests and answer them."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.respondToWebhook": ["respond:RespondToWebhook"],
    "n8n-nodes-base.webhook": ["webhook:Webhook"],
}
