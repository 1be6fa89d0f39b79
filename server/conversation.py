"""Which steps of a run speak to one caller, and where the run stands for that caller.

A run that takes one step at a time has one caller at a time. With parallel branches, several people
may each have answered a Wait, and none may be sent what is meant for another. So a step belongs to
whoever its items come from: the caller of the nearest Wait before it, or else that of the trigger.
"""

from collections.abc import Callable, Iterable, Sequence, Set

from ..engine.data import Batch, Input, Task
from ..engine.events import Entry, RunResumed
from ..engine.state import RunState
from ..engine.step import Step
from ..engine.workflow import NodeName, reachable
from ..nodes.builtin.web.listening import Progress
from ..nodes.sdk.threads import MANY_BYTES
from ..runs.payloads import Payloads
from ..runs.run import StoredRun

NodeRun = tuple[NodeName, int]
"""A node and a run index."""

_TRIGGER: NodeRun = ("", 0)


class Conversation:
    """`resumed` is where the caller has ended a wait. The trigger's caller has none."""

    def __init__(
        self, run: StoredRun, outwaits: Callable[[NodeName], bool], resumed: Entry | None = None
    ) -> None:
        self._workflow = run.workflow
        self._outwaits = outwaits
        self.is_whole_run = run.workflow.max_parallel == 1
        self._is_own: dict[NodeRun, bool] = {}
        """For each that has been looked at, whether its items come from this caller."""
        self._start = _TRIGGER
        if resumed and isinstance(resumed.event, RunResumed) and not self.is_whole_run:
            self._start = _run_at(run.state, resumed.event.node, resumed.step)
        # Whoever answers a further page of a form is the one who began the form.
        self._is_own |= dict.fromkeys(self._upstream(run.state, [self._start]), True)

    def has_reply(self, state: RunState, node: NodeName, step: int) -> bool:
        """Whether what the node replied, when so many steps had begun, is for this caller."""
        return self._follows(state, _inputs_of(state, _run_at(state, node, step)))

    def open_steps(self, state: RunState) -> list[Step]:
        return [step for step in state.active if self._follows(state, step.job.inputs)]

    def standing(self, state: RunState, payloads: Payloads, waiters: Set[NodeName]) -> Progress:
        """A node that waits stands for its input. The `waiters` have waited for a callback."""
        stopped = (each for each in self.open_steps(state) if each.suspended or each.has_failed)
        if step := next(stopped, None):
            last, items = step, step.job.inputs[0].items if step.suspended else None
        else:
            last = self._last_task(state)
            items = last and last.output(0)
        node = last.node if last else state.node
        return Progress(
            payloads,
            state.updated_at,
            node,
            has_failed=state.status in ("error", "canceled") or bool(step and step.has_failed),
            last=items,
            run_index=last.run_index if last else 0,
            is_waiting=bool(step and step.suspended),
            has_waited=node in waiters,
            is_large=_is_large(items, payloads),
        )

    def _last_task(self, state: RunState) -> Task | None:
        def is_own(task: Task) -> bool:
            return self._leads_back(state, [(task.node, task.run_index)])

        if state.last_task is None or is_own(state.last_task):
            return state.last_task
        tasks = (task for runs in state.tasks.values() for task in runs)
        return next(filter(is_own, sorted(tasks, key=lambda task: -task.step)), None)

    def _follows(self, state: RunState, inputs: Sequence[Input]) -> bool:
        return self._leads_back(state, _sources(inputs))

    def _leads_back(self, state: RunState, runs: list[NodeRun]) -> bool:
        """Whether the items of any of those come from this caller."""
        if self.is_whole_run:
            return True
        upstream = self._upstream(state, runs)
        is_own = any(self._is_own.get(each) for each in upstream)
        if not is_own or len(runs) == 1:  # so that no later search goes this way again
            self._is_own |= dict.fromkeys(runs if is_own else upstream, is_own)
        return is_own

    def _upstream(self, state: RunState, runs: list[NodeRun]) -> set[NodeRun]:
        """Those, and all that their items come from, as far back as a caller."""

        def before(run: NodeRun) -> Iterable[NodeRun]:
            if run == _TRIGGER or run in self._is_own:
                return ()
            node = self._workflow.nodes.get(run[0])
            has_caller = node is not None and node.footprint.has_own_caller
            is_callers = has_caller and (run == self._start or not self._outwaits(run[0]))
            return () if is_callers else _sources(_inputs_of(state, run))

        return reachable(runs, before)


def _is_large(items: Batch | None, payloads: Payloads) -> bool:
    digest = None if items is None or payloads.is_erased else items.payload
    return digest is not None and payloads.size(digest) > MANY_BYTES


def _sources(inputs: Sequence[Input]) -> list[NodeRun]:
    sources = (each.source for each in inputs if each.source)
    return [(source.node, source.run_index) for source in sources] or [_TRIGGER]


def _inputs_of(state: RunState, run: NodeRun) -> Sequence[Input]:
    node, index = run
    if index < len(tasks := state.tasks.get(node, ())):
        return tasks[index].inputs
    return state.steps[node].job.inputs if node in state.steps else ()


def _run_at(state: RunState, node: NodeName, step: int) -> NodeRun:
    found = state.run_at(node, step)
    return node, found.run_index if found else 0
