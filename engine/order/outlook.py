"""What may yet happen before some place in n8n's order, and what would be changed by jumping it."""

from collections.abc import Iterable
from itertools import islice, takewhile

from .. import reasons
from ..state import DeferredInput, RunState
from ..step import Job, Rank
from ..workflow import NodeName, Workflow

LOOK_AHEAD = 200
"""How far down the stack a node may be, to start early. It bounds the cost of a decision."""

Pending = Job | DeferredInput


def agenda(state: RunState) -> list[Pending]:
    """The open steps, the deferred inputs and the top of the stack, in n8n's order."""
    jobs = (*(step.job for step in state.active), *islice(state.stack, LOOK_AHEAD))
    pending = sorted([*jobs, *state.next_inputs], key=lambda each: each.rank)
    if len(state.stack) <= LOOK_AHEAD:
        return pending
    return [each for each in pending if each.rank < state.stack[LOOK_AHEAD].rank]


class Outlook:
    """All that the pending work which is added to it may lead to. It errs on the side of more."""

    def __init__(
        self, workflow: Workflow, state: RunState, pending: Iterable[Pending] = ()
    ) -> None:
        self._workflow = workflow
        self._waiting = state.waiting
        self.nodes: dict[NodeName, NodeName] = {}
        """Each node that may run, with the pending node that leads to it."""
        self.feeders: dict[NodeName, dict[int, NodeName]] = {}
        """For each input of a join that may be fed, the pending node that leads to it."""
        self._readers: dict[NodeName | None, NodeName] = {}
        """For each node, one that may read it. None stands for any node."""
        self._state_readers: dict[str, NodeName] = {}
        self._state_changers: dict[str, NodeName] = {}
        for each in pending:
            self.add(each)

    @classmethod
    def before(cls, workflow: Workflow, state: RunState, rank: Rank) -> "Outlook":
        ahead = takewhile(lambda job: job.rank < rank, state.stack)
        others = (*(step.job for step in state.active), *state.next_inputs)
        return cls(workflow, state, [*(each for each in others if each.rank < rank), *ahead])

    def add(self, pending: Pending) -> None:
        workflow, cause = self._workflow, pending.node
        is_due = isinstance(pending, Job) or self._feed(cause, pending.input, cause)
        coming = [cause] if is_due else []
        while coming:
            if (node := coming.pop()) in self.nodes:
                continue
            self._note(node, cause)
            # In v0, whatever a node feeds goes behind all that is pending.
            for route in workflow.outgoing[node] if workflow.order == "v1" else ():
                target = route.target
                if not workflow.is_join(target) or self._feed(target, route.input, cause):
                    coming.append(target)

    def reason_to_wait(self, node: NodeName) -> reasons.TurnReason | None:
        """Why the node, or another, could get other items if it ran before all this."""
        runs, footprint = self._workflow.steps_of(node), self._workflow.footprint_of(node)
        for name in runs:
            if name in self.nodes:
                return reasons.EarlierRun(name, self.nodes[name])
        for name in self.nodes if footprint.reads_any_node else footprint.reads:
            if name in self.nodes:
                return reasons.ReadsNode(name, self.nodes[name])
        for name in (*runs, None):
            if reader := self._readers.get(name):
                return reasons.ReadByNode(reader, self.nodes[reader])
        for what in (*footprint.changes_state, *footprint.reads_state):
            reader = self._state_readers.get(what) if what in footprint.changes_state else None
            if other := self._state_changers.get(what, reader):
                return reasons.SharesState(what, other, self.nodes[other])
        return None

    def _note(self, node: NodeName, cause: NodeName) -> None:
        footprint = self._workflow.footprint_of(node)
        for name in self._workflow.steps_of(node):
            self.nodes.setdefault(name, cause)
        for name in (None,) if footprint.reads_any_node else footprint.reads:
            self._readers.setdefault(name, node)
        for what in footprint.reads_state:
            self._state_readers.setdefault(what, node)
        for what in footprint.changes_state:
            self._state_changers.setdefault(what, node)

    def _feed(self, join: NodeName, index: int, cause: NodeName) -> bool:
        """Whether that may complete the join. If not, it runs only once a later branch feeds it."""
        fed, slots = self.feeders.setdefault(join, {}), self._waiting.get(join)
        fed.setdefault(index, cause)
        return all(
            each in fed or (slots is not None and slots.has_any(each))
            for each in range(len(self._workflow.incoming[join]))
        )
