"""A run as a whole: how it stands, where it failed, and the runs that it is linked to."""

from collections import Counter
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine.reasons import CodeChanged
from ...runs.run import StoredRun
from ...store.rows import RunFilter
from ..execution import run_error
from ..listing import ListedRun, listed_run
from ..phrases import clipped, listed
from ..reasons import how_to_mend
from ..times import with_plain_times
from ..unfinished import doing, loose_ends, resting_steps, rests_until, why_held
from .log import Log
from .options import Options, options

MAX_RELATIVES = 20
MAX_FAILED_STEPS = 200


class Outline(Struct, rename="camel"):
    run: ListedRun
    seq: Annotated[int, Meta(description="That of its last event.")]
    remarks: Annotated[list[str], Meta(description="Its error, its wait, or what it left undone.")]
    options: Options
    labels: dict[str, str]
    failed_steps: Annotated[list[int], Meta(description=f"The last {MAX_FAILED_STEPS}.")]
    parent_step: Annotated[int | None, Meta(description="The parent's step that started it.")]
    children: Annotated[list[ListedRun], Meta(description=f"The newest {MAX_RELATIVES}.")]
    forks: Annotated[
        list[ListedRun], Meta(description=f"With retries, the newest {MAX_RELATIVES}.")
    ]


def outline(log: Log) -> Outline:
    run = log.at(None)
    state = run.state
    failed = sorted(task.step for tasks in state.tasks.values() for task in tasks if task.error)

    def found(matching: RunFilter) -> list[ListedRun]:
        return [listed_run(row) for row in log.store.runs(matching)]

    return Outline(
        run=listed_run(log.row),
        seq=log.row.summary.seq,
        remarks=[clipped(each) for each in _remarks(run)],
        options=options(run),
        labels=msgspec.json.decode(with_plain_times(msgspec.json.encode(run.labels()))),
        failed_steps=failed[-MAX_FAILED_STEPS:],
        parent_step=state.parent and state.parent.step,
        children=found(RunFilter(parent=run.id, limit=MAX_RELATIVES)),
        forks=found(RunFilter(origin=run.id, limit=MAX_RELATIVES)),
    )


def _remarks(run: StoredRun) -> list[str]:
    state = run.state
    if error := run_error(run):
        where = f"{error['node']['name']}: " if "node" in error else ""
        return [where + error["message"]]
    if state.held:
        mend = [how_to_mend(state.held)] if isinstance(state.held, CodeChanged) else []
        return [f"Held, because {why_held(run, state.held)}", *mend]
    if state.finished:
        return loose_ends(state.finished)
    remarks = [f"{step.node} {doing(run, step)}" for step in state.active if step.has_failed]
    if state.body and state.body.canceled_by:
        remarks.append(f"Canceled by {state.body.canceled_by}, and cleaning up")
    if len(waits := [*resting_steps(run)]) > 1:
        counts = Counter(step.node for step in waits).items()
        names = [name + f" ({count:,} steps)" * (count > 1) for name, count in counts]
        return [*remarks, f"Waiting at {listed(names)}"]
    return remarks + [f"Waiting at {step.node} {rests_until(run, step)}" for step in waits]
