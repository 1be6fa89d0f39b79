"""Two runs side by side: where they part, and a page of their steps in pairs."""

from typing import Annotated

from msgspec import Meta, Struct

from ...runs.run import StoredRun
from ...store.interface import Store
from ...store.rows import RunRow
from ..changes import MAX_CHANGES, ValueChange, value_shown
from ..diff import Kind, PairedStep, Pairing, caveats_of, verdict_of
from ..listing import ListedRun, listed_run
from ..phrases import clipped

SAME_STEPS_SHOWN = 5
MAX_VALUE_LENGTH = 2000


class ShownChange(Struct):
    """Its values are JSON text, or "missing"."""

    path: str
    a: str
    b: str


class ShownStep(Struct):
    step: Annotated[int | None, Meta(description="Null if that run has no such step.")]
    node: str | None
    text: str


class StepPair(Struct, rename="camel"):
    a: ShownStep | None
    b: ShownStep | None
    kind: Annotated[Kind | None, Meta(description="How they differ. Null if they do not.")] = None
    changes: Annotated[list[ShownChange], Meta(description=f"The first {MAX_CHANGES}.")] = []
    edits: Annotated[list[ShownChange], Meta(description="To the nodes of that step.")] = []
    has_more_changes: bool = False


class Comparison(Struct, rename="camel"):
    a: ListedRun
    b: ListedRun
    verdict: str
    caveats: list[str]
    parting: Annotated[
        StepPair | None, Meta(description="The first pair that differs, or their ends.")
    ]
    same_steps: int
    rows: Annotated[list[StepPair], Meta(description="From `offset` on, without their changes.")]
    offset: int
    row_count: int


def comparison(store: Store, a: RunRow, b: RunRow, offset: int | None, limit: int) -> Comparison:
    """Without an offset, the page begins shortly before the runs part."""
    pairing = Pairing(StoredRun(store, a.identity), StoredRun(store, b.identity))
    difference, pairs = pairing.difference(), pairing.steps
    parting, same_steps, first = difference.parting, difference.same_steps, None
    if parting:
        steps = pairs[same_steps] if same_steps < len(pairs) else (None, None)
        first = StepPair(
            ShownStep(steps[0] and steps[0].number, parting.nodes[0], clipped(parting.a)),
            ShownStep(steps[1] and steps[1].number, parting.nodes[1], clipped(parting.b)),
            parting.kind,
            _shown(parting.changes),
            _shown(parting.edits),
            max(len(parting.changes), len(parting.edits)) > MAX_CHANGES,
        )
    if offset is None:
        offset = max(same_steps - SAME_STEPS_SHOWN, 0) if parting and len(pairs) > limit else 0

    def side(step: PairedStep | None, is_of_b: bool) -> ShownStep | None:
        story = pairing.b if is_of_b else pairing.a
        return step and ShownStep(step.number, step.visit.name, clipped(step.told_in(story), 300))

    rows = [
        StepPair(side(in_a, False), side(in_b, True), pairing.compared(in_a, in_b)[0])
        for in_a, in_b in pairs[offset : offset + limit]
    ]
    words = verdict_of(difference), [*caveats_of(difference)]
    return Comparison(
        listed_run(a), listed_run(b), *words, first, same_steps, rows, offset, len(pairs)
    )


def _shown(changes: list[ValueChange]) -> list[ShownChange]:
    return [
        ShownChange(
            clipped(each.path), *(value_shown(v, MAX_VALUE_LENGTH) for v in (each.a, each.b))
        )
        for each in changes[:MAX_CHANGES]
    ]
