"""What events do to a step's journal: its calls, its waits and the callbacks that end them."""

from typing import Literal

from .. import events as e
from ..journal import Call, Wait
from ..state import Link, RunState, mark_name
from ..step import Step
from ..workflow import NodeName
from . import ranks
from .effects import effect


@effect
def start_call(state: RunState, event: e.CallStarted) -> None:
    step, place = state.step_of(event), (event.item, event.ordinal)
    call = Call(event, step.attempt, state.seq, step.journal.interrupted_at, state.updated_at)
    if event.nature is None:
        call.on_change, step.journal.began_in_format_1 = "keep", True
    if earlier := step.journal.calls.get(place):
        call.replaced_seq = state.seq if earlier.finished else earlier.replaced_seq
        if event.again == "in doubt":
            call.attempt, call.seq, call.on_change = earlier.attempt, earlier.seq, earlier.on_change
            call.built_after, call.first_sent_at = earlier.built_after, earlier.first_sent_at
    step.journal.calls[place] = call
    note_use(state, step, event.used)
    if event.child is not None:
        step.journal.awaited_child = place
        state.children.append(event.child)


def note_use(state: RunState, step: Step, used: tuple[NodeName, ...] | None) -> None:
    if used is None or step.handling == "reused":  # those notes are of another run
        return
    by_name = state.used.setdefault(step.node, {})
    for name in used:
        if (steps := by_name.setdefault(name, []))[-1:] != [step.number]:
            steps.append(step.number)


@effect
def prepare_call(state: RunState, event: e.CallPrepared) -> None:
    state.step_of(event).journal.calls[event.item, event.ordinal].receipt = event.receipt


@effect
def finish_call(state: RunState, event: e.CallFinished) -> None:
    journal, place = state.step_of(event).journal, (event.item, event.ordinal)
    call = journal.calls[place]
    if call.finished:  # it was in doubt, and has turned out to have arrived
        call.replaced_seq = state.seq
    call.finished, call.repeat, state.crashes = event, None, 0
    if journal.awaited_child == place:
        journal.awaited_child = None


@effect
def check_call(state: RunState, event: e.CallChecked) -> None:
    state.step_of(event).journal.calls[event.item, event.ordinal].has_arrived = event.has_arrived


@effect
def expire_calls(state: RunState, event: e.CallsExpired) -> None:
    mark_to_repeat(state.step_of(event), event.calls, "stale")


def mark_to_repeat(
    step: Step, places: tuple[e.CallId, ...], why: Literal["retry", "stale"]
) -> None:
    for place in places:
        step.journal.calls[place].repeat = why


def interrupt(state: RunState, *steps: Step) -> None:
    for step in steps:
        step.journal.interrupted_seq, step.journal.interrupted_at = state.seq, state.updated_at


@effect
def count_reply(state: RunState, event: e.Replied) -> None:
    replies = state.step_of(event).journal.replies
    replies[event.item] = replies.get(event.item, 0) + 1


@effect
def suspend(state: RunState, event: e.RunSuspended) -> None:
    state.step_of(event).suspended = event


@effect
def resume(state: RunState, event: e.RunResumed) -> None:
    step = state.step_of(event)
    assert step.suspended is not None
    awaits, link = step.suspended.awaits, state.link_at(step.job.rank)
    if awaits == "callback" and not step.id:
        if link.spent_by_step is None or step.job.rank < state.mark("spent", link.number):
            state.marks[mark_name("spent", link.number)] = step.job.rank
        link.spent_by_step = step.number
        if event.by != "callback":
            link.lapsed[event.node] = state.updated_at
    if awaits != "child":
        step.journal.waits.append(Wait(awaits, event))
    if event.callback is not None:
        [holder] = (each for each in state.links.values() if event.callback in each.kept)
        del holder.kept[event.callback]
    step.suspended, state.crashes = None, 0


@effect
def accept(state: RunState, event: e.CallbackAccepted) -> None:
    link = state.links[event.callback.link]
    link.accepted.setdefault(event.callback.fingerprint, state.updated_at)
    link.kept[event.callback.id] = event.callback


@effect
def renew_link(state: RunState, event: e.LinkRenewed) -> None:
    for retired in state.links.keys() - event.keeps:
        del state.links[retired]
        state.marks.pop(mark_name("link", retired), None)
        state.marks.pop(mark_name("spent", retired), None)
    state.links[event.link], state.last_link = Link(event.link), event.link
    state.marks[mark_name("link", event.link)] = state.step_of(event).job.rank
    state.links = ranks.in_order(state, "link", state.links)
