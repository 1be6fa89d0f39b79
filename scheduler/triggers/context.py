"""What a node may use when it is not being run as a step: to take a request, or to show a form."""

from collections.abc import Sequence
from typing import Literal

from ...engine.data import ONE_EMPTY_ITEM, Input
from ...engine.workflow import NodeName
from ...nodes.sdk.call_policy import Asked, Reply, Request
from ...nodes.sdk.context import Context
from ..drive.host import BaseHost
from ..drive.starting import draft_run
from ..plans import Plan
from ..services import Services
from ..vault.links import resume_url, step_url

_NOT_FED = (Input(ONE_EMPTY_ITEM, None),)


class TriggerContext(BaseHost):
    """A `Host` that needs no run to be under way. It writes no event, and records no call."""

    link = 0
    """The resume URL that the node is shown: a new run's first, or that of a request."""

    @classmethod
    def of(cls, services: Services, plan: Plan, mode: str = "trigger") -> "TriggerContext":
        """For a trigger. If it has items, `begin_run` of its `run` keeps any files that it made."""
        return cls(draft_run(services, plan, mode))

    def context(self, node: NodeName, fed: Sequence[Input] = _NOT_FED) -> Context:
        return Context(self, self.run.workflow.nodes[node], len(self.run.tasks(node)), fed, 0)

    @property
    def seed(self) -> str:
        self._seed = self._seed or self.run.services.random_bytes(32).hex()
        return self._seed

    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        return resume_url(self.run.services, self.run.id, self.link, kind)

    def step_url(self, step: int, kind: Literal["webhook", "form"]) -> str:
        return step_url(self.run.services, self.run.id, step, kind)

    async def _make(self, asked: Asked[Request, Reply]) -> Reply:
        return await asked.send(asked.request, self.run.services.random_bytes(16).hex())
