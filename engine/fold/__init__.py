"""Applies an event to a run's state. It holds no rule, so an old log always reads the same."""

from .. import events as e
from ..data import Millis
from ..lifecycle import phase_after
from ..state import RunState
from . import journal, run, steps
from .effects import EFFECTS

__all__ = ["EFFECTS", "fold", "journal", "run", "steps"]


def fold(state: RunState, event: e.Event, at: Millis) -> None:
    """Changes the state in place, so that folding a long run stays linear."""
    kind = type(event)
    if state.suspended or state.held or kind is e.RunRecovered:
        state.idle_ms += at - state.updated_at
    state.phase = phase_after(state.phase, event)
    state.seq += 1
    if kind is not e.RunErased:  # which does not change when the run ended
        state.updated_at = at
    EFFECTS[kind](state, event)
