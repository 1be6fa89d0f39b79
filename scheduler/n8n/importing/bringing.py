"""An import from start to end. It can be repeated, and goes on where an earlier one stopped."""

from collections.abc import AsyncIterator

from ....audit.phrases import counted
from ....engine.errors import Refusal
from ...plans import DEPLOYED
from ...services import Services
from ..source.storage import N8nSource
from .context import ImportContext
from .executions import WaitingExecutions
from .findings import Finding
from .shared import SharedThings
from .workflows import bring_workflows


class N8nImport:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store

    def check(self, source: N8nSource, *, is_said_to_be_stopped: bool) -> None:
        """Refuses an import after which both engines would do the same work, or without the key."""
        sign = source.database.sign_of_life()
        if sign and (sign.is_certain or not is_said_to_be_stopped):
            # Neither a test from the editor nor a workflow that is here already would come.
            waiting = sum(each.mode != "manual" for each in source.executions(["waiting"]))
            here = DEPLOYED.all(self._store)
            active = sum(each.is_active and each.id not in here for each in source.workflows())
            if waiting or active:
                stakes = [
                    *([f"go on with {counted(waiting, 'waiting execution')}"] if waiting else []),
                    *([f"fire the triggers of {counted(active, 'workflow')}"] if active else []),
                ]
                state = "is running" if sign.is_certain else "seems to be running"
                way_on = "" if sign.is_certain else ", or if it has stopped, add --n8n-is-stopped"
                raise Refusal(
                    f"n8n {state}: {sign.words}. Both engines would {' and '.join(stakes)}. "
                    f"Stop n8n first{way_on}"
                )
        self._check_key(source)

    def _check_key(self, source: N8nSource) -> None:
        """One credential may be damaged. If none opens, the key is at fault."""
        refusal = None
        for each in source.credentials():
            try:
                each.fields()
            except Refusal as error:
                refusal = error
            else:
                return
        if refusal:
            raise Refusal(f"n8n's credentials cannot be read: {refusal}")

    async def bring(
        self, source: N8nSource, by: str, *, is_dry_run: bool, is_said_to_be_stopped: bool
    ) -> AsyncIterator[Finding]:
        """A server may be running here, so whatever a run may need comes before what starts it."""
        if not is_dry_run:
            self.check(source, is_said_to_be_stopped=is_said_to_be_stopped)
        context = ImportContext(self._services, source, by, is_dry_run=is_dry_run)
        saved = source.workflows()
        async for finding in SharedThings(context).bring(saved):
            yield finding
        for finding in await bring_workflows(context, saved):
            yield finding
        async for finding in WaitingExecutions(context).bring():
            yield finding
