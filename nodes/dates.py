"""Which timestamps in a run's items are dates. sandbox/js/values/timestamps.js asks.

Items are JSON, in which a date is text. Only a hosted node gives real dates, and a sub-workflow may
pass them on. So a timestamp is a date if such a node has given it in this run, wherever it has been
copied since. The log says that, so the answer is the same after a Wait or a crash.
"""

import re
from collections import Counter

from ..engine.workflow import NodeName
from .builtin.triggers import SUB_WORKFLOW_TRIGGER
from .catalog import CLASSES
from .sdk.host import RunView

_TIMESTAMP = re.compile(rb'"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)"')
_FROM_OTHER_RUNS = (SUB_WORKFLOW_TRIGGER, "n8n-nodes-base.executeWorkflow")


class Dates:
    """Each task is read once, and none before JavaScript uses a timestamp as a date."""

    def __init__(self) -> None:
        self._found: set[bytes] = set()
        self._tasks_read: Counter[NodeName] = Counter()

    def includes(self, run: RunView, timestamp: str) -> bool:
        """Any thread may ask. It takes long only if there are large new outputs to read."""
        self._catch_up(run)
        return timestamp.encode() in self._found

    def _catch_up(self, run: RunView) -> None:
        for name, node in run.workflow.nodes.items():
            gives_dates = node.type not in CLASSES or node.type in _FROM_OTHER_RUNS
            if not gives_dates or run.pinned(name) is not None:
                continue
            read = self._tasks_read[name]
            tasks = run.tasks(name)[read:]
            for payload in (batch.payload for task in tasks for batch in task.outputs):
                for items in run.payloads.lists(payload) if payload else ():
                    self._found.update(_TIMESTAMP.findall(items))
            self._tasks_read[name] = read + len(tasks)
