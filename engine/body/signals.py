"""Which of a body's waits a signal is for."""

from ..events import Callback
from ..state import RunState
from ..step import Step
from .state import Body


def wait_for(body: Body, callback: Callback) -> Step | None:
    """The one that its sender has named, or else the oldest for a signal of that name."""
    if not (waits := body.listening.get(callback.signal or "")):
        return None
    step = body.open[next(iter(waits))] if callback.step is None else body.step_for(callback.step)
    return step if step and step.id in waits else None


def kept_signal(state: RunState, body: Body) -> tuple[Step, Callback] | None:
    """The oldest that a wait can take now."""
    for link in state.links.values():
        for callback in link.kept.values():
            if step := wait_for(body, callback):
                return step, callback
    return None
