"""Nodes that take HTTP requests and answer them."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.form": ["forms.form:Form"],
    "n8n-nodes-base.formTrigger": ["forms.trigger:FormTrigger"],
    "n8n-nodes-base.respondToWebhook": ["respond:RespondToWebhook"],
    "n8n-nodes-base.webhook": ["webhook:Webhook"],
}
