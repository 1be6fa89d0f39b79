"""Moving from n8n: reading what it has stored, and bringing that here."""
