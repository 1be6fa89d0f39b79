"""A run at one step: the stack, the waiting area, how each node stands, and what just happened."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from ...engine.data import Task
from ...engine.events import NodePopped, Status, StepRequested
from ...engine.order.waiting import Slots
from ...engine.step import Step
from ...nodes.sdk.values import JsonObject
from ...runs.run import StoredRun
from ..listing import listed_entry
from ..phrases import clipped
from ..steps import history
from ..sub_nodes import uses_in
from ..unfinished import doing, waiting_their_turn
from .canvas import drawn_workflow
from .log import Log

MAX_STACK = 100
MAX_SLOTS = 50
MAX_EVENTS = 200


class Stacked(Struct):
    node: str
    items: Annotated[list[int], Meta(description="How many each input has.")]
    step: Annotated[int | None, Meta(description="Set if it has begun and not ended.")]


class Remark(Struct):
    node: str
    text: Annotated[str, Meta(description="It follows the node's name.")]


class OpenStep(Remark):
    step: int
    failed: bool


class Parked(Struct):
    slot: int
    items: Annotated[list[int | None], Meta(description="Null is an input that has not arrived.")]


class Join(Struct, rename="camel"):
    node: str
    slots: Annotated[list[Parked], Meta(description=f"The first {MAX_SLOTS}.")]
    slot_count: int


class Standing(Struct, rename="camel"):
    node: str
    runs: int
    last_step: int
    failed: Annotated[bool, Meta(description="In its last run.")]
    items: Annotated[list[int], Meta(description="How many each output has given in all.")]
    last_items: list[int]


class Used(Struct):
    node: str
    runs: Annotated[int, Meta(description="In how many runs of other nodes. 0 is not known.")]


class Moment(Struct, rename="camel"):
    step: int
    node: Annotated[str | None, Meta(description="The one that began at this step.")]
    status: Status
    version: Annotated[str, Meta(description="That of the canvas.")]
    seq: Annotated[int, Meta(description="That of the last event before the next step began.")]
    current: Annotated[str | None, Meta(description="The first node of `open`.")]
    open: Annotated[list[OpenStep], Meta(description="Those that have begun and not ended.")]
    requested: Annotated[
        list[OpenStep], Meta(description=f"The first {MAX_STACK} open steps of a Python workflow.")
    ]
    requested_counts: Annotated[dict[str, int], Meta(description="How many each node has open.")]
    deferred: Annotated[list[Remark], Meta(description="What waits its turn, and why.")]
    stack: Annotated[list[Stacked], Meta(description=f"The first {MAX_STACK}, from the front.")]
    stack_size: int
    stacked: Annotated[list[str], Meta(description="Every node that is on the stack, once.")]
    waiting: list[Join]
    ran: list[Standing]
    used: Annotated[list[Used], Meta(description="The sub-nodes that work in others' steps.")]
    events: Annotated[list[JsonObject], Meta(description="Until the next step, as in `history`.")]
    more_events: Annotated[bool, Meta(description=f"It has over {MAX_EVENTS}.")]


def moment(log: Log, step: int | None) -> Moment:
    """None is the end, which may lie a few events beyond the last step."""
    run = log.at(step)
    state, pending = run.state, run.state.pending
    # A live run may have gone on since it was folded.
    known = log.at(state.pops - 1)
    entries = list(islice(history(known), min(state.seq - known.state.seq, MAX_EVENTS)))
    events = (each.event for each in entries)
    popped = (each.node for each in events if isinstance(each, NodePopped | StepRequested))
    requested = [*state.body.open.values()] if state.body else []
    open_steps = {id(each.job): each.last_number for each in state.active}
    return Moment(
        step=state.pops,
        node=next(popped, state.node),
        status=state.status,
        version=drawn_workflow(log, run)[0],
        seq=state.seq,
        current=state.active[0].node if state.active else None,
        open=[_open(run, each) for each in state.active],
        requested=[_open(run, each) for each in requested[:MAX_STACK]],
        requested_counts=Counter(each.node for each in requested),
        deferred=[Remark(*each) for each in islice(waiting_their_turn(run), MAX_STACK)],
        stack=[
            Stacked(job.node, [fed.items.count for fed in job.inputs], open_steps.get(id(job)))
            for job in pending[:MAX_STACK]
        ],
        stack_size=len(pending),
        stacked=list(dict.fromkeys(job.node for job in pending)),
        waiting=[_join(node, slots) for node, slots in state.waiting.items()],
        ran=[_standing(tasks) for tasks in state.tasks.values()],
        used=[Used(name, sum(u.is_sure for u in uses)) for name, uses in uses_in(run).items()],
        events=[listed_entry(run, entry) for entry in entries],
        more_events=known.state.seq < state.seq,
    )


def _open(run: StoredRun, step: Step) -> OpenStep:
    return OpenStep(step.node, clipped(doing(run, step)), step.last_number, step.has_failed)


def _join(node: str, slots: Slots) -> Join:
    parked = [
        Parked(number, [fed and fed.items.count for fed in slots.by_number[number]])
        for number in slots.numbers[:MAX_SLOTS]
    ]
    return Join(node, parked, len(slots.numbers))


def _standing(tasks: Sequence[Task]) -> Standing:
    last = tasks[-1]
    outputs = range(max(len(task.outputs) for task in tasks))
    totals = [sum(task.output(output).count for task in tasks) for output in outputs]
    counts = [batch.count for batch in last.outputs]
    return Standing(last.node, len(tasks), last.step, last.error is not None, totals, counts)
