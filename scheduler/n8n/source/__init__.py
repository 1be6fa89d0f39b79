"""Reads what n8n has stored, and changes nothing there. It knows nothing of stepfold's log."""

from .executions import Execution
from .source import N8nSource, open_source
from .workflows import SavedWorkflow

__all__ = ["Execution", "N8nSource", "SavedWorkflow", "open_source"]
