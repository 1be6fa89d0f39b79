"""Data tables: rows that all workflows share."""

TYPES: dict[str, list[str]] = {"n8n-nodes-base.dataTable": ["node:DataTable"]}
