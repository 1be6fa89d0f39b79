"""Reads what n8n has stored, and changes nothing there. It knows nothing of stepfold's log."""

from .executions import Execution
from .shared import SavedCredential, SavedTable, SeenKeys
from .source import N8nSource, open_source
from .workflows import SavedWorkflow

__all__ = [
    "Execution",
    "N8nSource",
    "SavedCredential",
    "SavedTable",
    "SavedWorkflow",
    "SeenKeys",
    "open_source",
]
