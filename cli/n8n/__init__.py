"""The commands for moving from n8n."""
