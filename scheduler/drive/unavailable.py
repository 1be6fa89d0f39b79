"""Finds the runs that are held for want of code which this process may have."""

import logging
from collections import deque
from collections.abc import Iterator

from ...audit.reasons import why_run_is_held
from ...engine import reasons
from ...engine.admission import can_supply
from ...runs.run import StoredRun
from ..services import Services
from .admission import abilities

CODES = (reasons.Unavailable.__name__, reasons.CodeChanged.__name__)
MAX_HELD = 1_000_000

logger = logging.getLogger("stepfold")


class Supplier:
    """Looks at a few held runs at a time, and reads the log of each only if that has grown."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._unseen: deque[str] = deque()
        self._still_lacking: dict[str, int] = {}
        """The `seq` at which each was found to need something else."""

    def runs(self, limit: int) -> Iterator[str]:
        services, store = self._services, self._services.store
        if not services.permissions.functions:
            return
        if not self._unseen:
            for code in CODES:
                for workflow in store.held_workflows(code):
                    self._unseen += store.held(code, workflow, MAX_HELD)
            known = self._still_lacking
            self._still_lacking = {run: known[run] for run in self._unseen if run in known}

        for _ in range(min(limit, len(self._unseen))):
            run_id = self._unseen.popleft()
            row = store.run(run_id)
            if row is None or self._still_lacking.get(run_id) == row.summary.seq:
                continue
            self._still_lacking[run_id] = row.summary.seq  # also if its log is damaged
            run = StoredRun(store, row.identity).glance()
            if can_supply(run.state, abilities(services, run)):
                del self._still_lacking[run_id]
                yield run_id
            elif isinstance(held := run.state.held, reasons.Unavailable) and held.is_suspect:
                # Another process has held it, so this one has not said so.
                logger.warning("Run %s is held, because %s", run_id, why_run_is_held(held))
