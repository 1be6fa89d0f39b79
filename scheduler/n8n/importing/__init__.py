"""Brings what n8n has stored into this database. `bringing.py` has the order of the work."""
