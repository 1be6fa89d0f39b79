"""Applies an event to a run's state. It holds no rule, so an old log always reads the same."""

from typing import Any

from .. import events as e
from ..data import Millis
from ..lifecycle import STEP_EVENTS, TRANSITIONS, IllegalEvent, Phase
from ..state import RunState
from . import body, journal, run, stack, steps
from .effects import EFFECTS

__all__ = ["EFFECTS", "body", "check_legal", "fold", "journal", "run", "stack", "steps"]

_CLOSED = Phase.CLOSED  # looking up a member of an enum is slow, and this is the hot path


def fold(state: RunState, event: e.Event, at: Millis) -> None:
    """Changes the state in place, so that folding a long run stays linear."""
    kind, phase = type(event), check_legal(state, event)
    if at != state.updated_at and (state.held or kind is e.RunRecovered or state.is_resting):
        state.idle_ms += at - state.updated_at
    state.seq += 1
    if kind is not e.RunErased:  # which does not change when the run ended
        state.updated_at = at
    named: Any = event
    if phase and named.step:
        body.fold_requested(state, named, phase)
        return
    EFFECTS[kind](state, event)
    if phase and phase is not _CLOSED:
        state.steps[named.node].phase = phase


def check_legal(state: RunState, event: e.Event) -> Phase | None:
    """Gives the phase in which the event leaves its step, if it is about one."""
    kind = type(event)
    if (state.started is None) != (kind is e.RunStarted):
        raise IllegalEvent(event, "a run is under way" if state.started else "a run is not started")
    if (state.finished is None) == (kind is e.RunErased):
        raise IllegalEvent(event, "a run is finished" if state.finished else "a run is under way")
    if kind not in STEP_EVENTS:
        return None
    named: Any = event
    step = state.find_step(named.step) if named.step else state.steps.get(named.node)
    phase = step.phase if step else _CLOSED
    if (following := TRANSITIONS[phase].get(kind)) is None:
        raise IllegalEvent(event, f"{named.node} {phase.value}")
    return following
