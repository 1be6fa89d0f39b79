"""n8n's rules for which node runs next, and with which items."""
