"""`Runtime.n8n_comparison`. It only reads, from n8n and from the store, and sends nothing."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec import Struct, structs

from ....engine.data import Millis
from ....engine.errors import Refusal
from ....engine.step import Step
from ....engine.workflow import Node, NodeName, reachable
from ....nodes.loading.workflow_file import read_workflow
from ....nodes.program import Program
from ....nodes.sdk.errors import NodeError
from ....nodes.sdk.values import JsonObject
from ....nodes.secrets import Secrets
from ...plans import lacks
from ...rehearse.judging import Verdict
from ...rehearse.performance import gives_nothing
from ...rehearse.recording import Recording
from ...rehearse.rehearsals import Rehearser, side_by_side
from ...services import Services
from ...settings import DEFAULT_REHEARSED_RUNS
from ...vault.credentials import wanted_by
from ..source.executions import Execution
from ..source.storage import N8nSource, SavedCredential
from .recording import recording_of
from .report import Compared

FINISHED = ("success", "error")
CACHED_VERSIONS = 32
"""The executions come workflow by workflow, so few versions are in use at a time."""
_NEEDED_TO_COMPUTE = ("permission", "module")
"""The other needs are of things that the import brings."""
_MAY_HAVE_CHANGED = "it reads something that may have changed since, such as a variable"


class ExecutionFilter(Struct, frozen=True):
    status: str | None = None
    workflow: str | None = None
    """Its id or its name."""
    since: Millis | None = None
    until: Millis | None = None
    limit: int = DEFAULT_REHEARSED_RUNS
    """For each workflow."""

    def latest(self, source: N8nSource) -> Iterator[Execution]:
        ids = [w.id for w in source.workflows() if self.workflow in (None, w.id, w.name)]
        if self.workflow and not ids:
            raise Refusal(f"n8n has no workflow with the id or name {self.workflow!r}")
        for each in ids:
            found = source.executions([self.status] if self.status else FINISHED, each)
            yield from islice(filter(self._is_in_time, found), self.limit)

    def _is_in_time(self, execution: Execution) -> bool:
        at = execution.started_at
        return (self.since is None or at >= self.since) and (self.until is None or at < self.until)


class N8nComparison:
    def __init__(self, services: Services, source: N8nSource) -> None:
        self._services = services
        self._variables = dict(reversed(source.variables()))  # the import takes the first of a name
        self._credentials = {each.id: each for each in source.credentials()}
        self._version = lru_cache(CACHED_VERSIONS)(self._read_version)

    def compare(self, executions: Iterable[Execution]) -> AsyncIterator[Compared]:
        return side_by_side(map(self._compared, executions))

    async def _compared(self, execution: Execution) -> Compared:
        try:
            if execution.status not in FINISHED:
                raise Refusal(f"its status is {execution.status}")
            document = execution.workflow | {"id": execution.workflow_id, "activeVersion": None}
            program, rehearser = self._version(msgspec.json.encode(document))
            sealer = rehearser.sealer()
            recording = recording_of(self._services, execution, program, sealer)
            self._check(program, recording)
        except Refusal as refusal:
            workflow = execution.workflow_id
            return Compared(execution.id, False, [], workflow, False, [], str(refusal))

        steps, credentials = _Steps(), _Credentials(self._credentials, program, sealer.secrets)
        recording.variables, recording.credentials = self._variables, credentials.get
        found = await rehearser.of_recording(
            recording, sealer, keeps_to_the_log=True, on_verdict=steps.count
        )
        compared = Compared(
            **structs.asdict(found), computed=len(steps.computed), answered=len(steps.answered)
        )
        if found.same and steps.in_doubt:
            why = credentials.lacking.get(steps.in_doubt) or _MAY_HAVE_CHANGED
            why = f"node {steps.in_doubt!r} gives another result, but {why}"
            return structs.replace(compared, same=False, not_compared=why)
        return compared

    def _read_version(self, document: bytes) -> tuple[Program, Rehearser]:
        parsed = msgspec.json.decode(document)
        program = Program(read_workflow(parsed, parsed["id"]).workflow)
        return program, Rehearser(self._services, program, {})

    def _check(self, program: Program, recording: Recording) -> None:
        """stepfold would not start the run if it lacked a node, even one on a branch not taken."""
        services, start = self._services, recording.start
        nodes = program.in_play([start.node], None, start.pinned)
        lacking = lacks(program, nodes, services.store, services.permissions)
        ran = {visit.node for visit in recording.visits}
        needs = [
            str(each)
            for each in lacking
            if each.need.blocks_start
            or (each.need.kind in _NEEDED_TO_COMPUTE and (each.is_fatal or each.node in ran))
        ]
        if faults := [*program.problems(nodes), *needs]:
            raise Refusal(faults[0])


class _Credentials:
    """n8n's own, for one rehearsal. With empty ones, no failure would say anything of stepfold."""

    def __init__(
        self, saved: Mapping[str, SavedCredential], program: Program, secrets: Secrets
    ) -> None:
        self._saved, self._workflow, self._secrets = saved, program.workflow, secrets
        self.lacking: dict[NodeName, str] = {}
        """Why a node, or one of its sub-nodes, did not get its own."""

    def get(self, node: Node, kind: str) -> JsonObject:
        try:
            if (saved := self._saved.get(wanted_by(node, kind).id)) is None:
                raise Refusal("n8n no longer has it")
            fields = saved.fields()
        except Refusal as refusal:
            for each in reachable([node.name], self._workflow.roots):
                self.lacking[each] = f"its credential cannot be read: {refusal}"
            raise NodeError(str(refusal)) from None
        self._secrets.add_credential(fields)
        return fields


class _Steps:
    """Those of one rehearsal, by their numbers. A step that is tried again counts once."""

    def __init__(self) -> None:
        self.computed, self.answered = set[int](), set[int]()
        self.in_doubt: NodeName | None = None

    def count(self, step: Step, verdict: Verdict) -> None:
        if verdict.is_taken_from_log:
            self.answered.add(step.number)
        elif verdict.outcome and not gives_nothing(verdict.outcome):
            self.computed.add(step.number)
        if verdict.is_in_doubt:
            self.in_doubt = self.in_doubt or step.node
