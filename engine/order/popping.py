"""Takes a node from the stack, and decides whether and how it runs."""

from .. import events as e
from .. import reasons
from ..finishing import finish
from ..state import RunState
from ..step import Job
from ..workflow import Connection, NodeName, Workflow, reachable


def pop(workflow: Workflow, state: RunState, job: Job) -> list[e.Event]:
    if state.pops >= state.max_steps:
        return [finish(state, "error", reasons.TooManySteps(state.max_steps))]

    popped = e.NodePopped(job.node, len(state.tasks.get(job.node, ())))
    if job.continues:
        return [popped, e.NodeContinued(job.node)]
    if state.put_back == (job.node, popped.run_index):
        return [popped, finish(state, "error", reasons.EndlessLoop(job.node))]

    until = state.start.until
    if (
        until not in (None, job.node)
        and not job.asked
        and job.node not in workflow.ancestors(until)
    ):
        return [popped, e.NodeSkipped(job.node, reasons.OutsideUntil(until))]

    if _lacks_inputs(workflow, job):
        reason = reasons.InputsNotReady(len(job.inputs), len(workflow.incoming[job.node]))
        put_back = e.NodeEnqueued(job.node, "back", job.inputs, reason)
        return [popped, e.NodeSkipped(job.node, reason), put_back]

    return [popped, *first_attempt(workflow, state, job, popped.run_index, 1)]


def first_attempt(
    workflow: Workflow, state: RunState, job: Job, run_index: int, attempt: int
) -> list[e.Event]:
    handling = _handling(workflow, state, job)
    if handling == "no input" and not workflow.nodes[job.node].always_output_data:
        return [e.NodeSkipped(job.node, reasons.NoInput())]
    if handling == "run" and (earlier := _reusable(state, job, run_index)):
        sources = tuple(fed.source for fed in job.inputs)
        return [
            e.AttemptStarted(job.node, attempt, "reused"),
            e.TaskRecorded(job.node, run_index, sources, earlier.outputs, 0, earlier.notes),
        ]
    return [e.AttemptStarted(job.node, attempt, handling)]


def main_input(workflow: Workflow, job: Job) -> int | None:
    """The input that the node's expressions read. A node that has none does not run."""
    if job.inputs[0].items.count:
        return 0
    for index, fed in enumerate(job.inputs):
        if not fed.items.count:
            continue
        if workflow.order == "v1":
            return index
        # v0 insists on the first input, unless that was never fed and a loop fed this one.
        is_looping = fed.source is not None and job.node in workflow.ancestors(fed.source.node)
        if is_looping and job.inputs[0].source is None:
            return index
    return None


def _handling(workflow: Workflow, state: RunState, job: Job) -> e.Handling:
    if workflow.nodes[job.node].disabled:
        return "disabled"
    if job.node in state.pinned:
        return "pinned"
    return "no input" if main_input(workflow, job) is None else "run"


def _reusable(state: RunState, job: Job, run_index: int) -> e.Reusable | None:
    reuse = state.start.reuse
    # What could be reused was worked out for the workflow that the run began with.
    if reuse is None or state.workflow != state.start.workflow:
        return None
    tasks = reuse.tasks.get(job.node, ())
    given = tuple(fed.items for fed in job.inputs)
    return tasks[run_index] if run_index < len(tasks) and tasks[run_index].inputs == given else None


def _lacks_inputs(workflow: Workflow, job: Job) -> bool:
    """In v0, a join that was started directly tolerates one absent input but not two."""
    needed = len(job.inputs) + 2
    inputs = workflow.incoming[job.node]
    if workflow.order != "v0" or len(inputs) < needed:
        return False
    return all(_can_be_fed(workflow, job.node, feeds) for feeds in inputs[:needed])


def _can_be_fed(workflow: Workflow, join: NodeName, feeds: list[Connection]) -> bool:
    upstream = reachable(
        (feed.source for feed in feeds), lambda node: () if node == join else workflow.parents(node)
    )
    return any(not workflow.nodes[node].disabled for node in upstream - {join})
