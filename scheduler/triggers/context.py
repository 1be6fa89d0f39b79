"""What a node may use when it is not being run as a step: to take a request, or to show a form."""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import NoReturn

from ...engine.data import Input, Millis, Task
from ...engine.events import CallId
from ...engine.journal import Call
from ...engine.workflow import NodeName
from ...nodes.sdk.call_policy import ACTS, CallPolicy, Reply, Request, any_reply
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.host import Age, Answer, Asker, Callee, ChildResult, History
from ...nodes.sdk.items import Item
from ...store.rows import Change
from ..drive.live_run import LiveRun
from ..shared.state import SharedState, variables
from ..vault.credentials import AttemptCredentials


class Onlooker:
    """A `Host` of `nodes.host` that writes no event. Its calls are made without a record."""

    def __init__(self, run: LiveRun) -> None:
        self.run = run
        self.permissions = run.services.permissions
        self.resources = run.services.resources
        self.secrets = run.sealer.secrets
        self._shared: SharedState | None = None
        self._credentials: AttemptCredentials | None = None
        self._seed = ""

    def context(self, node: NodeName, fed: Sequence[Input]) -> Context:
        return Context(self, self.run.workflow.nodes[node], len(self.run.tasks(node)), fed, 0)

    def changes(self) -> list[Change]:
        """To the state that runs share. They are lost unless they are written."""
        return self._shared.changes() if self._shared else []

    @property
    def credentials(self) -> AttemptCredentials:
        if self._credentials is None:
            services = self.run.services
            self._credentials = AttemptCredentials(services.vault, services.turns, self.secrets)
        return self._credentials

    @property
    def shared(self) -> SharedState:
        if self._shared is None:
            run = self.run
            self._shared = SharedState(
                run.store, run.identity.workflow, run.state.private_to, run.sealer
            )
        return self._shared

    @property
    def seed(self) -> str:
        self._seed = self._seed or self._draw_seed()
        return self._seed

    def _draw_seed(self) -> str:
        return secrets.token_hex(32)

    @property
    def asker(self) -> Asker | None:
        return None

    def now(self) -> Millis:
        return self.run.services.clock.now()

    def variables(self) -> Mapping[str, str]:
        return variables(self.run.store)

    async def take_turn(self, name: str, *, in_every_process: bool = False) -> None:
        pass

    async def commit_shared(self) -> None:
        """They are left to whoever asks for `changes`."""

    @property
    def history(self) -> History:
        return _NoHistory()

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
    ) -> Reply:
        return await send(request, secrets.token_hex(16))

    @property
    def has_waited(self) -> bool:
        return False

    async def wait(self, until: Millis) -> Answer:
        _refuse("wait")

    async def wait_for_callback(self, until: Millis | None, details: object) -> Answer:
        _refuse("wait")

    async def reply(self, reply: object, *, with_wait: bool = False) -> None:
        _refuse("reply")

    async def call_workflow(
        self, item: int, callee: Callee, items: Sequence[Item], *, wait: bool = True
    ) -> ChildResult:
        _refuse("call a workflow")

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        _refuse("run other nodes")


class _NoHistory:
    calls: Mapping[CallId, Call] = {}
    last_returned = 0

    def age_of(self, call: Call) -> Age:
        return "current"

    def expire(self, calls: Iterable[CallId]) -> None:
        pass

    def rewind(self, item: int, kind: str) -> None:
        pass

    async def keep_receipt(self, key: str, receipt: object) -> None:
        pass


def _refuse(deed: str) -> NoReturn:
    raise NodeError(f"A node can {deed} only while it runs as a step")
