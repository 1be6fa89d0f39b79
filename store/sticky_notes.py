"""The sticky notes of a workflow's canvas, and the notes of its nodes.

They are kept beside the workflow and not in it, so that its hash does not depend on them. Files
that differ only in their notes are one version, which has the notes that came last.
"""

from ..engine.workflow import CanvasNotes
from .interface import Store
from .records import Records
from .rows import Change

STICKY_NOTES = Records("sticky notes", CanvasNotes)
"""By the workflow's hash. They are deleted with the workflow."""


def notes_of(store: Store, workflow_hash: str) -> CanvasNotes:
    return STICKY_NOTES.get(store, workflow_hash) or ()


def noting(store: Store, workflow_hash: str, notes: CanvasNotes) -> list[Change]:
    """Nothing if it has them already, so that the runs of one file do not queue for the record."""
    is_same = notes == notes_of(store, workflow_hash)
    return [] if is_same else [STICKY_NOTES.put(workflow_hash, notes or None)]
