"""What an operator does with whole workflows. Each change is one commit: all of it, or none."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.errors import NotFound, Refusal, did_you_mean
from ...engine.workflow import NodeName, Workflow
from ...nodes.builtin.functions import SCHEDULE
from ...nodes.builtin.triggers.trigger import Route
from ...nodes.program import Program
from ...nodes.sdk.values import JsonObject
from ...store.interface import Conflict
from ...store.records import Records
from ...store.rows import RunFilter, Write
from ..conflicts import retry_conflicts
from ..plans import DEPLOYED, Plan
from ..rehearse.differences import Rehearsed
from ..rehearse.rehearsals import Rehearsals
from ..rehearse.report import WouldDiffer
from ..services import Services
from ..triggers.cursors import live_cursors
from .apply import Accepted, CannotRun, Report, prepare
from .history import History, HistoryEntry
from .plan import Candidate, Choices, SourceFile, read_candidates, stored_candidate
from .registry import PAUSED, Pause
from .status import Deployed, cursors_by_workflow, describe, routes_of

APPLICATION = "the application"
"""Who did it, for the history, if no person is named."""


class PauseEntry(Struct, frozen=True):
    workflow: str
    is_paused: bool
    by: str
    at: Millis


PAUSE_LOG = Records("pause log", PauseEntry)
"""By the edition of the deployments that each pause or unpause was made on."""


class Workflows:
    """Where a method takes a `workflow`, that is an id or a name."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._deployments = services.deployments

    async def deploy(
        self, sources: Sequence[SourceFile], choices: Choices, by: str = APPLICATION
    ) -> Report:
        """New runs use these versions from now on, in every process. Raises `Refusal`."""
        candidates, unsupported = await read_candidates(self._services, sources, choices)
        if unsupported and not (choices.skip_unsupported and candidates):
            raise CannotRun(unsupported, len(candidates))
        runs: list[Rehearsed] = []
        for each in candidates if choices.rehearse else ():
            runs += await Rehearsals(self._services).before_deploying(each.program)
        if not all(run.same for run in runs):
            raise WouldDiffer(runs)

        async def choose() -> list[Candidate]:
            return candidates

        accepted = await self.deploy_chosen(choose, by, dry_run=choices.dry_run)
        return Report(accepted, unsupported, runs)

    async def roll_back(
        self, workflow: str, by: str, version: int | None = None, *, dry_run: bool = False
    ) -> Accepted:
        """To that version, or else to the one that the deployed version replaced. The workflow
        stays active or inactive, and one that was undeployed comes back inactive."""

        async def choose() -> list[Candidate]:
            history = self._history(workflow)
            is_active = history.deployment is not None and history.deployment.is_active
            earlier = history.earlier_version(version)
            return [await stored_candidate(self._services, earlier, is_active=is_active)]

        return (await self.deploy_chosen(choose, by, dry_run=dry_run))[0]

    async def set_active(
        self, workflows: Sequence[str], by: str, *, is_active: bool
    ) -> list[Accepted]:
        """Turns their triggers on or off. They keep their versions."""

        async def choose() -> list[Candidate]:
            deployed = {
                name: self._deployments.by_id[name] for name in map(self.deployed_id, workflows)
            }
            return [
                await stored_candidate(self._services, each, is_active=is_active)
                for each in deployed.values()
            ]

        return await self.deploy_chosen(choose, by)

    async def deploy_chosen(
        self, choose: Callable[[], Awaitable[list[Candidate]]], by: str, *, dry_run: bool = False
    ) -> list[Accepted]:
        """The candidates may depend on what is deployed. If someone changes the deployment of one
        of them meanwhile, they are chosen again."""
        deployments = self._deployments

        async def attempt() -> list[Accepted]:
            deployments.refresh()
            seen = deployments.by_id
            if not (candidates := await choose()):
                return []
            write, accepted = prepare(self._services, candidates, by)
            if any(seen.get(each.id) != deployments.by_id.get(each.id) for each in candidates):
                raise Conflict("a deployment has changed")
            if not dry_run:
                await self._commit(write)
            return accepted

        return await retry_conflicts(
            "the deployments, their schedules or their static data", attempt
        )

    async def deploy_each(
        self, candidates: Sequence[Candidate], by: str, *, dry_run: bool
    ) -> dict[str, Accepted | Refusal]:
        """By id. They go together, since they may call one another or swap addresses, but one that
        is refused keeps no other out. One whose deployment is no longer that which it `replaces` is
        left out of the answer."""

        async def choose() -> list[Candidate]:
            now = self._deployments.by_id
            return [each for each in candidates if now.get(each.id) == each.replaces]

        try:
            return {each.id: each for each in await self.deploy_chosen(choose, by, dry_run=dry_run)}
        except Refusal as refusal:
            if len(candidates) <= 1:
                return {each.id: refusal for each in candidates}
        half = len(candidates) // 2
        first = await self.deploy_each(candidates[:half], by, dry_run=dry_run)
        return first | await self.deploy_each(candidates[half:], by, dry_run=dry_run)

    def history(self, workflow: str) -> list[HistoryEntry]:
        """Newest first. It outlasts the workflow's deployment."""
        self._deployments.refresh()
        return self._history(workflow).entries[::-1]

    async def keep_schedules(self, documents: Iterable[JsonObject]) -> None:
        """For an application's workflows: deploys those that have a schedule, or that had one."""
        self._deployments.refresh()
        sources: list[SourceFile] = []
        for document in documents:
            deployed = self._deployments.program(document["id"])
            before = [node.type for node in deployed.triggers()] if deployed else []
            if SCHEDULE in (*before, *(node["type"] for node in document["nodes"])):
                sources.append(SourceFile(document["id"], msgspec.json.encode(document)))
        if sources:
            await self.deploy(sources, Choices())

    async def undeploy(self, workflows: Sequence[str], by: str = APPLICATION) -> list[str]:
        """Returns their ids. Runs under way and static data are left alone."""

        async def attempt() -> list[str]:
            self._deployments.refresh()
            gone = dict.fromkeys(map(self.deployed_id, workflows))
            cursors = [each for each in live_cursors(self._store) if each.workflow in gone]
            changes = self._deployments.changes(DEPLOYED, gone)
            changes += [each.turning_off() for each in cursors]
            for workflow_id in gone:
                history, now = History(self._services, workflow_id), self._services.clock.now()
                last = self._deployments.by_id[workflow_id]
                history.add("undeployed", structs.replace(last, at=now), by)
                changes += history.changes()
            await self._commit(Write(changes=changes))
            return list(gone)

        return await retry_conflicts("the deployments or their schedules", attempt)

    async def set_paused(self, workflow: str, by: str, *, is_paused: bool) -> str:
        """Returns its id. While it is paused, runs are still accepted, and each is held before
        its next node."""
        deployments, now = self._deployments, self._services.clock.now()

        async def attempt() -> str:
            deployments.refresh()
            workflow_id = self.known_id(workflow)
            if (workflow_id in deployments.paused) != is_paused:
                pause = Pause(by, now) if is_paused else None
                entry = PauseEntry(workflow_id, is_paused, by, now)
                changes = deployments.changes(PAUSED, {workflow_id: pause})
                changes.append(PAUSE_LOG.put(f"{deployments.edition:012}", entry))
                await self._commit(Write(changes=changes))
            return workflow_id

        return await retry_conflicts("the deployments", attempt)

    def pause_log(self) -> list[PauseEntry]:
        """Oldest first."""
        return list(PAUSE_LOG.all(self._store).values())

    def deployed(self, only: str | None = None) -> list[Deployed]:
        """In the order of their ids. `only` is the id of the one that is wanted."""
        services = self._services
        self._deployments.refresh()
        cursors = cursors_by_workflow(live_cursors(self._store))
        return [
            describe(services, services.program(each.hash), each, cursors.get(workflow_id, ()))
            for workflow_id, each in sorted(self._deployments.by_id.items())
            if only in (None, workflow_id)
        ]

    def plan(self, workflow: str, start: NodeName | None) -> Plan:
        """For a run of the version that is deployed now."""
        program = self.program(workflow)
        start = program.default_start(None) if start is None else start
        return self._deployments.plan(program.workflow.id, program.workflow.node_named(start).name)

    def program(self, workflow: str) -> Program:
        """The version that is deployed now."""
        self._deployments.refresh()
        return self._services.program(self._deployments.by_id[self.deployed_id(workflow)].hash)

    def stored(self, name: str) -> Workflow:
        """By its hash."""
        return self._services.program(name).workflow

    def edition(self) -> int:
        """A number that changes whenever any process deploys, undeploys or pauses a workflow."""
        self._deployments.refresh()
        return self._deployments.edition

    def routes(self) -> Iterator[tuple[Route, Plan]]:
        """Each address at which an active trigger listens, and what a request there starts."""
        for workflow_id, each in self._deployments.by_id.items():
            for node, route in routes_of(self._services.program(each.hash)):
                yield route, self._deployments.plan(workflow_id, node)

    def known_id(self, workflow: str) -> str:
        """Of a workflow that is deployed or paused, or has runs."""
        if workflow in self._deployments.paused:
            return workflow
        try:
            return self.deployed_id(workflow)
        except NotFound:
            for row in self._store.runs(RunFilter(workflow=workflow, limit=1)):
                return row.identity.workflow
            raise NotFound(f"there is no workflow {workflow!r}{self._hint(workflow)}") from None

    def deployed_id(self, workflow: str) -> str:
        """As of the last refresh of the deployments."""
        deployed, program = self._deployments.by_id, self._services.program
        if workflow in deployed:
            return workflow
        ids = [
            key for key, each in deployed.items() if program(each.hash).workflow.name == workflow
        ]
        if len(ids) > 1:
            raise Refusal(f"several workflows are named {workflow!r}: use an id ({', '.join(ids)})")
        if not ids:
            raise NotFound(f"no workflow {workflow!r} is deployed{self._hint(workflow)}")
        return ids[0]

    def _hint(self, typed: str) -> str:
        return did_you_mean(typed, self._deployments.by_id)

    def _history(self, workflow: str) -> History:
        history = History(self._services, workflow)
        return history if history.entries else History(self._services, self.deployed_id(workflow))

    async def _commit(self, write: Write) -> None:
        await self._services.writer.write(write)
        self._deployments.refresh()
