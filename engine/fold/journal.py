"""What events do to a step's journal: its calls, its waits and the callbacks that end them."""

from typing import Literal

from .. import events as e
from ..journal import Call, Wait
from ..state import Link, RunState, Step
from .effects import effect


@effect
def start_call(state: RunState, event: e.CallStarted) -> None:
    step, place = state.active, (event.item, event.ordinal)
    call = Call(event, step.attempt, state.seq, step.journal.interrupted_at, state.updated_at)
    if event.nature is None:
        call.on_change = "keep"
    if earlier := step.journal.calls.get(place):
        call.replaced_seq = state.seq if earlier.finished else earlier.replaced_seq
        if event.again == "in doubt":
            call.attempt, call.seq, call.on_change = earlier.attempt, earlier.seq, earlier.on_change
            call.built_after, call.first_sent_at = earlier.built_after, earlier.first_sent_at
    step.journal.calls[place] = call
    if event.child is not None:
        step.journal.awaited_child = place
        state.children.append(event.child)


@effect
def prepare_call(state: RunState, event: e.CallPrepared) -> None:
    state.active.journal.calls[event.item, event.ordinal].receipt = event.receipt


@effect
def finish_call(state: RunState, event: e.CallFinished) -> None:
    journal, place = state.active.journal, (event.item, event.ordinal)
    call = journal.calls[place]
    if call.finished:  # it was in doubt, and has turned out to have arrived
        call.replaced_seq = state.seq
    call.finished, call.repeat, state.crashes = event, None, 0
    if journal.awaited_child == place:
        journal.awaited_child = None


@effect
def check_call(state: RunState, event: e.CallChecked) -> None:
    state.active.journal.calls[event.item, event.ordinal].has_arrived = event.has_arrived


@effect
def expire_calls(state: RunState, event: e.CallsExpired) -> None:
    mark_to_repeat(state.active, event.calls, "stale")


def mark_to_repeat(
    step: Step, places: tuple[e.CallId, ...], why: Literal["retry", "stale"]
) -> None:
    for place in places:
        step.journal.calls[place].repeat = why


def interrupt(state: RunState) -> None:
    if state.current:
        journal = state.current.journal
        journal.interrupted_seq, journal.interrupted_at = state.seq, state.updated_at


@effect
def suspend(state: RunState, event: e.RunSuspended) -> None:
    state.suspended = event


@effect
def resume(state: RunState, event: e.RunResumed) -> None:
    assert state.suspended is not None
    if state.suspended.awaits == "callback":
        state.link.spent_by_step = state.active.number
        if event.by != "callback":
            state.link.lapsed[event.node] = state.updated_at
    if state.suspended.awaits != "child":
        state.active.journal.waits.append(Wait(state.suspended.awaits, event))
    if event.callback is not None:
        del state.link.kept[event.callback]
    state.suspended, state.crashes = None, 0


@effect
def accept(state: RunState, event: e.CallbackAccepted) -> None:
    state.link.accepted.setdefault(event.callback.fingerprint, state.updated_at)
    state.link.kept[event.callback.id] = event.callback


@effect
def renew_link(state: RunState, event: e.LinkRenewed) -> None:
    state.link = Link(event.link)
