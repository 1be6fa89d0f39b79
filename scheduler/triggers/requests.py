"""A request at a deployed trigger, from the node's look at it to the run it starts."""

from collections.abc import Sequence

from ...nodes.sdk.items import Item
from ...runs.aliases import give_alias, run_with_alias
from ...store.rows import Write
from ..drive.ownership import Ownership
from ..drive.starting import begin_run, run_with_key
from ..following import Follower
from ..plans import Plan
from .context import TriggerContext


class TriggerRequest:
    """`save` and `start` raise `Conflict` if another request was first with the key or with the
    shared state. Nothing is written then, so make a new `TriggerRequest` and ask the node again."""

    def __init__(self, ownership: Ownership, plan: Plan) -> None:
        self._ownership = ownership
        self._plan = plan
        self._host = TriggerContext.of(ownership.services, plan, "webhook")
        self.context = self._host.context(plan.start)
        self.payloads = self._host.run.payloads

    def run_with_key(self, key: str) -> str | None:
        return run_with_key(self._ownership.store, self._plan.program.workflow.id, key)

    def run_with_alias(self, alias: str) -> str | None:
        return run_with_alias(self._ownership.store, self._plan.program.workflow.id, alias)

    async def save(self) -> None:
        """Stores what the node has changed, for a request that starts no run."""
        if changes := self._host.changes():
            await self._ownership.services.writer.write(Write(changes=changes))

    async def start(
        self,
        items: Sequence[Item],
        key: str | None,
        *,
        stored: bool,
        alias: str | None = None,
        traceparent: str | None = None,
    ) -> Follower:
        """The run is on disk on return if `stored`, or else by the time its follower has news.

        Enter the follower at once, so that it misses no event.
        """
        fed = await self.payloads.store_items(items)
        workflow_id = self._plan.program.workflow.id
        aliases = [give_alias(workflow_id, self._host.run.id, alias)] if alias else []
        changes = [*self._host.changes(), *aliases]
        run = begin_run(self._host.run, fed, key=key, traceparent=traceparent, changes=changes)
        with Follower(self._ownership.services, run.identity) as follower:
            await self._ownership.launch(run, stored=stored)
        return follower
