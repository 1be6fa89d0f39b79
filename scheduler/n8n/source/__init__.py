"""Reads what n8n has stored, and changes nothing there. It knows nothing of stepfold's log."""
