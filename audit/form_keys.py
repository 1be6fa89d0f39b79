"""The keys under which a form that a run waits for gives its answers."""

import msgspec

from ..engine.step import Step
from ..runs.run import StoredRun


def form_keys(run: StoredRun, step: Step) -> list[str]:
    """There are none if the step waits for anything else."""
    details = step.suspended and step.suspended.details
    if not details or run.payloads.is_erased:
        return []
    from ..nodes.builtin.web.forms.answers import keys_of  # the forms load slowly
    from ..nodes.builtin.web.forms.page import Page

    try:
        page = msgspec.convert(run.payloads.read_json(details), Page)
    except msgspec.ValidationError:
        return []
    return [key for key in keys_of(page.fields, ()) if key]
