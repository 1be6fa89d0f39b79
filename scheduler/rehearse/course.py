"""The differences beyond one node's work: which nodes run, in what order, and fed by which."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter

from ...audit.phrases import counted, listed
from ...engine.events import Status
from ...engine.step import Step
from ...engine.workflow import NodeName
from ...nodes.program import Program
from ..drive.on_finish import error_workflow_of
from . import words
from .differences import Difference
from .recording import Recording, Visit
from .versions import Versions

Steps = Sequence[tuple[Step, Visit | None]]
"""Those of the rehearsal, each with the recorded one that it was paired with."""


class Course:
    def __init__(
        self, recording: Recording, program: Program, visits: Mapping[NodeName, Sequence[Visit]]
    ) -> None:
        """`visits` are the recorded steps, by the name that their node has now."""
        self._recording, self._program, self._visits = recording, program, visits
        self.covered: set[Visit] = set()
        """The recorded steps that the rehearsal has come to."""
        self.ended: dict[int, NodeName] = {}
        """The steps at which a branch was ended."""

    def cover_all_of(self, visit: Visit) -> None:
        """The steps that it has asked for are taken from the log with it."""
        for asked in visit.asked:
            self.covered.add(asked)
            self.cover_all_of(asked)

    def differences(
        self, steps: Steps, status: Status, told: set[NodeName | None]
    ) -> list[Difference]:
        """`told` are the nodes of the differences that have been found already."""
        recording = self._recording
        found = [*self._added(steps, told), *self._dropped(steps, status), *self._reordered(steps)]
        if recording.visits and status == recording.status == "error":
            found += self._on_error()
        is_whole = not (self.ended or recording.is_cut_short)
        if is_whole and not (found or told) and status != recording.status:
            return [Difference("end", None, f"The run now ends as {status}")]
        return found

    def _added(self, steps: Steps, told: set[NodeName | None]) -> Iterator[Difference]:
        for step, visit in steps:
            if visit is None and step.last_number not in self.ended and step.node not in told:
                has_run = not self.covered.isdisjoint(self._visits.get(step.node, ()))
                text = f"{step.node} now runs{' more often' * has_run}"
                yield Difference("added", step.node, text)

    def _reordered(self, steps: Steps) -> Iterator[Difference]:
        """Of a parallel run, only the order of each node's own steps was not left to chance."""
        paired = [(step.node, visit.number) for step, visit in steps if visit]
        if is_parallel := self._recording.is_parallel:
            paired.sort(key=itemgetter(0))
        for (first, was_at), (second, other_was_at) in pairwise(paired):
            if was_at > other_was_at and (first == second or not is_parallel):
                own, other = "gets its items in another order", f"runs before {second}"
                yield Difference("order", first, f"{first} now {own if first == second else other}")
                return

    def _on_error(self) -> Iterator[Difference]:
        old, new = map(_error_workflow, (self._recording.visits[-1].program, self._program))
        if old != new:
            yield Difference("request", None, f"The failure now starts {new}, and started {old}")

    def _dropped(self, steps: Steps, status: Status) -> Iterator[Difference]:
        """Nothing is known of those that come after a branch that was ended."""
        recording, ended = self._recording, {*self.ended.values()}
        if recording.is_parallel and recording.status == status == "error":
            return  # they ran beside the step that failed
        ran = {step.node for step, _ in steps}
        for node, recorded in self._visits.items():
            visits = [visit for visit in recorded if visit not in self.covered]
            if not visits or self._follows(node, ended):
                continue
            text = (
                f"{node} runs {counted(len(visits), 'time')} fewer"
                if node in ran
                else f"{node} no longer runs"
            )
            last_tries = (tried for visit in visits for tried in visit.tries[-1:])
            if made := [x for tried in last_tries for x in tried.exchanges if not x.is_wait]:
                text += f", so it would not {words.deeds(recording.payloads, made)}"
            yield Difference("dropped", node, text)

    def _follows(self, node: NodeName, ended: set[NodeName]) -> bool:
        workflow = self._program.workflow
        if node not in workflow.nodes:
            return False
        if roots := workflow.roots(node):
            return node in ended or any(self._follows(root, ended) for root in roots)
        return node in ended or not ended.isdisjoint(workflow.ancestors(node))


def _error_workflow(program: Program) -> str:
    if (named := error_workflow_of(program)) is None:
        return "no error workflow"
    return "its own Error Trigger" if named == program.workflow.id else f"the workflow {named}"


def in_setup(
    step: Step, visit: Visit, versions: Versions, *, is_fed_alike: bool
) -> Iterator[Difference]:
    node = step.node
    old = [versions.now_named(fed.source.node) for fed in visit.inputs if fed.source]
    new = [fed.source.node for fed in step.job.inputs if fed.source]
    was_connected = {*map(versions.now_named, visit.program.workflow.parents(visit.node))}
    if old and not is_fed_alike and not was_connected.issuperset(new):
        yield Difference("input", node, f"{node} is now fed by {listed(new)}, not {listed(old)}")
    has_called = any(each.finished for tried in visit.tries for each in tried.exchanges)
    if has_called and (names := versions.other_credentials(visit.node)):
        yield Difference("credential", node, f"{node} now uses the credential {listed(names)}")
