"""When the stack is empty: lets one waiting join go on with the inputs that it has."""

import re

from .. import events as e
from .. import reasons
from ..data import UNFED
from ..state import RunState
from ..workflow import NodeName, Workflow
from .waiting import Slot, missing_from

_INTEGER = re.compile(r"0|[1-9][0-9]{0,9}")
_MAX_ARRAY_INDEX = 2**32 - 2


def sweep(workflow: Workflow, state: RunState) -> list[e.Event]:
    """Says why each join is held, up to the first that is released or has a slot dropped."""
    events: list[e.Event] = []
    joins = sorted(state.waiting, key=_integers_first)
    for join in joins:
        slots = state.waiting[join]
        number = int(slots.numbers_as_text[0])
        slot = slots.by_number[number]
        required = workflow.nodes[join].ports.required if workflow.order == "v1" else None

        if held := _held_by_ancestor(workflow, join, joins) or _held_by_inputs(slot, required):
            events.append(e.ReleaseDeferred(join, number, held))
            continue

        inputs = tuple(fed or UNFED for fed in slot)
        if not any(fed.items.count for fed in inputs):
            return [*events, e.SlotDropped(join, number, reasons.AllInputsEmpty())]
        return [
            *events,
            e.WaitingReleased(join, number, reasons.NothingElseToRun(missing_from(slot), required)),
            e.NodeEnqueued(join, "back", inputs, reasons.Released()),
        ]
    return events


def _integers_first(name: NodeName) -> int:
    """n8n keeps the joins in a JavaScript object, which lists integer keys before the others."""
    rank = int(name) if _INTEGER.fullmatch(name) else _MAX_ARRAY_INDEX + 1
    return min(rank, _MAX_ARRAY_INDEX + 1)


def _held_by_ancestor(
    workflow: Workflow, join: NodeName, joins: list[NodeName]
) -> reasons.AncestorWaiting | None:
    """A join in a loop does not hold itself, though two in one loop hold each other."""
    ancestors = workflow.ancestors(join)
    waiting = next((other for other in joins if other != join and other in ancestors), None)
    return None if waiting is None else reasons.AncestorWaiting(waiting)


def _held_by_inputs(
    slot: Slot, required: int | tuple[int, ...] | None
) -> reasons.RequiredInputsMissing | None:
    if required is None:
        return None
    arrived = {index for index, fed in enumerate(slot) if fed}
    has_enough = len(arrived) >= required if isinstance(required, int) else arrived >= set(required)
    return None if has_enough else reasons.RequiredInputsMissing(missing_from(slot), required)
