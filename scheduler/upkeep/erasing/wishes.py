"""n8n's settings against saving a run's data, and the record that a run leaves of them."""

import msgspec
from msgspec import Struct

from ....engine.events import RunStarted
from ....nodes.sdk.values import JsonObject
from ....runs.run import Run
from ....store.interface import Store
from ....store.log_format import decode_workflow, from_row
from ....store.rows import Change

WISHES = "erasure wishes"
"""The scope of the records, by run id, of finished runs whose data is not to be kept."""


class Wish(Struct, frozen=True):
    setting: str
    mode: str
    """The run's."""
    owner: str
    """The process in which the run ended."""

    @property
    def eraser(self) -> str:
        return f"the workflow's setting {self.setting}"


def wish_at_end(run: Run, owner: str) -> Change | None:
    """As in n8n, a run that is canceled counts as one that has failed."""
    is_success = run.state.status == "success"
    setting = "saveDataSuccessExecution" if is_success else "saveDataErrorExecution"
    settings = run.workflow.settings or _inherited_settings(run.store, run.state.start)
    if settings.get(setting) != "none":
        return None
    return Change(WISHES, run.id, msgspec.json.encode(Wish(setting, run.mode, owner)))


def stored_wishes(store: Store) -> dict[str, Wish]:
    records = store.records(WISHES).items()
    return {run: msgspec.json.decode(record.value, type=Wish) for run, record in records}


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
