"""What a node may use when it is not being run as a step: to take a request, or to show a form."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from ...engine.data import ONE_EMPTY_ITEM, Input
from ...engine.workflow import NodeName
from ...nodes.sdk.call_policy import ACTS, CallPolicy, Reply, Request, any_reply
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.host import History, StepHost
from ...nodes.sdk.values import Value
from ..drive.host import BaseHost, NoHistory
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

    @property
    def step(self) -> StepHost:
        raise NodeError("A node can wait, reply or start other nodes only while it runs as a step")

    async def take_turn(self, name: str, *, in_every_process: bool = False) -> None:
        """Whoever writes the changes tries again if another was first."""

    async def commit_shared(self) -> None:
        """They are left to whoever asks for `changes`."""

    def note_state(self, name: str, value: Value) -> None:
        """There is no log to keep it in."""

    def note_use(self, sub_node: NodeName) -> None:
        """There is no log to say it in."""

    @property
    def history(self) -> History:
        return NoHistory()

    async def call(
        self,
        item: int,
        kind: str,
        request: Request,
        send: Callable[[Request, str], Awaitable[Reply]],
        reply_type: type[Reply],
        succeeded: Callable[[Reply], bool] = any_reply,
        *,
        policy: CallPolicy[Request, Reply] = ACTS,
        by: NodeName | None = None,
    ) -> Reply:
        return await send(request, self.run.services.random_bytes(16).hex())
