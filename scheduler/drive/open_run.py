"""A run as its nodes see it: with its secrets unsealed, and its workflow ready to run."""

import asyncio
from collections.abc import Sequence

from ...engine.data import Batch, Task
from ...engine.workflow import NodeName, Workflow
from ...nodes.dates import Dates
from ...nodes.program import Program
from ...nodes.sdk.resources import Resources
from ...nodes.sdk.values import JsonObject
from ...nodes.secrets import Secrets
from ...runs.run import StoredRun
from ...runs.snapshots import Snapshots, events_between_stored
from ...store.rows import Identity
from ..plans import Plan
from ..services import Services
from ..vault.sealing import Sealer

EVENTS_PER_TURN = 2000


class OpenRun:
    """The `RunView` of `nodes.sdk.host`. It only reads: a `LiveRun` is what adds to a log."""

    def __init__(self, services: Services, identity: Identity, plan: Plan | None = None) -> None:
        """`plan` is for a run that has not begun, and so has no log to say what it runs."""
        self.services = services
        self.id, self.mode = identity.id, identity.mode
        self.sealer = Sealer(services.key, services.common_secrets, self._expected_secrets)
        self.log = StoredRun(services.store, identity, self.sealer)
        at_least = services.settings.intervals.snapshot_events
        self.log.snapshots = Snapshots(lambda size: events_between_stored(size, at_least))
        self.payloads = self.log.payloads
        self.programs: dict[str, Program] = {}
        """By hash. A new run's may not be stored yet."""
        self.plan = plan
        self.resources: Resources | None = None
        self._dates: Dates | None = None
        if plan:
            self.log.state.workflow = plan.hash
            self.programs[plan.hash] = plan.program
            self.log.workflows[plan.hash] = plan.program.workflow

    @classmethod
    async def load(cls, services: Services, identity: Identity) -> "OpenRun":
        """Folds the stored log, and lets other runs go on meanwhile."""
        run = cls(services, identity)
        run.log.skip_ahead()
        for entry in run.log.unfold():
            if entry.seq % EVENTS_PER_TURN == 0:
                await asyncio.sleep(0)
        return run

    @property
    def program(self) -> Program:
        name = self.log.state.workflow
        if name not in self.programs:
            self.programs[name] = self.services.program(name)
        return self.programs[name]

    @property
    def workflow(self) -> Workflow:
        return self.program.workflow

    @property
    def is_where_it_began(self) -> bool:
        return self.plan is not None

    @property
    def timezone(self) -> str:
        return (self.plan or self.log).timezone

    def tasks(self, node: NodeName) -> Sequence[Task]:
        return self.log.tasks(node)

    def pinned(self, node: NodeName) -> Batch | None:
        return self.log.pinned(node)

    def parameters(self, node: NodeName) -> JsonObject:
        return self.program.parameters(node)

    def memory(self, node: NodeName) -> JsonObject:
        return self.log.memory(node)

    def labels(self) -> dict[str, str]:
        return self.log.labels()

    def is_date(self, timestamp: str) -> bool:
        self._dates = self._dates or Dates()
        return self._dates.includes(self, timestamp)

    def _expected_secrets(self) -> Secrets:
        vault, now = self.services.vault, self.services.clock.now()
        return vault.secrets_for(self.log.state.workflow, self.workflow, now)
