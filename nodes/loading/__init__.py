"""Reads n8n's workflow files."""
