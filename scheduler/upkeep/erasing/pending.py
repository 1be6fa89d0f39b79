"""n8n's settings against saving a run's data, and the record that a run leaves of them."""

from msgspec import Struct

from ....engine.events import RunStarted
from ....engine.workflow import Workflow
from ....nodes.sdk.values import JsonObject
from ....runs.run import StoredRun
from ....store.interface import Store
from ....store.log_format import decode_workflow, from_row
from ....store.records import Records
from ....store.rows import Change


class PendingErasure(Struct, frozen=True):
    """A finished run whose data is not to be kept."""

    setting: str
    mode: str
    """The run's."""
    owner: str
    """The process in which the run ended."""

    @property
    def eraser(self) -> str:
        return f"the workflow's setting {self.setting}"


PENDING_ERASURES = Records("erasure wishes", PendingErasure)
"""By run id."""


def erasure_at_end(run: StoredRun, workflow: Workflow, owner: str) -> Change | None:
    """As in n8n, a run that is canceled counts as one that has failed."""
    is_success = run.state.status == "success"
    setting = "saveDataSuccessExecution" if is_success else "saveDataErrorExecution"
    settings = workflow.settings or _inherited_settings(run.store, run.state.start)
    if settings.get(setting) != "none":
        return None
    return PENDING_ERASURES.put(run.id, PendingErasure(setting, run.mode, owner))


def _inherited_settings(store: Store, started: RunStarted) -> JsonObject:
    """As in n8n, an inline sub-workflow that has no settings has its caller's."""
    while started.parent and not started.is_deployed:
        first = next(store.events(started.parent.run), None)
        event = first and from_row(first).event
        if not isinstance(event, RunStarted) or not (body := store.workflow(event.workflow)):
            break
        if settings := decode_workflow(body).settings:
            return settings
        started = event
    return {}
