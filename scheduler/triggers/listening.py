"""One spell of listening for a trigger, by the process that holds its lease."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import structs

from ...engine.errors import Refusal
from ...engine.events import Status
from ...nodes.builtin.triggers.connected import Connected, Occasion
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import NodeError, UnavailableError
from ...nodes.sdk.items import Item
from ...nodes.sdk.tasks import cancel_and_wait
from ...store.interface import StoreError
from ..conflicts import retry_conflicts
from ..drive.ownership import Ownership
from ..leases import Lease, Superseded
from ..plans import Plan
from ..writer import outlast_outages
from .context import TriggerContext
from .launching import commit
from .records import ConnectionRecord, TriggerId

LOOK_FOR_ROOM_S = 0.01
KEEP_REPLIES_S = 30
"""A large one may wait for its turn to be read."""
CLOSE_PATIENCE_S = 30
"""A queue's trigger waits for its runs before it closes, to acknowledge their messages."""

logger = logging.getLogger("stepfold")


class Listening:
    """The trigger's `Outlet`."""

    def __init__(
        self,
        ownership: Ownership,
        lease: Lease[ConnectionRecord],
        plan: Plan,
        trigger: Connected,
        occasions: Sequence[Occasion],
        wanted: Callable[[], Plan | None],
    ) -> None:
        """`wanted` gives the plan as it is deployed now, or None if it is time to stop."""
        self.plan = plan
        self.occasions = occasions
        self.closing = asyncio.Event()
        self.opened_at: int | None = None
        self._ownership = ownership
        self._services = ownership.services
        self._trigger = trigger
        self._wanted = wanted
        self._lease = lease
        self._id = TriggerId(plan.program.workflow.id, plan.start)
        self._host = TriggerContext.of(ownership.services, plan)
        self._endings: set[asyncio.Future[Status]] = set()

    async def run(self) -> str | None:
        """Gives the cause if it fails. If it raises `Superseded`, the trigger has been cut off
        without closing, which could have undone what the new holder has set up."""
        context = self._host.context(self.plan.start)
        listening = asyncio.create_task(self._trigger.listen(context, self))
        try:
            await self._watch(listening)
        except NodeError as error:
            cause = ": ".join(filter(None, [error.message, error.failure.description]))
            return self._host.secrets.mask(cause)
        except (Refusal, StoreError, UnavailableError) as error:
            return str(error)
        except Superseded:
            raise
        except Exception as error:
            logger.exception("%s cannot go on", self._id)
            return type(error).__name__
        finally:
            await cancel_and_wait(listening)
            for ending in self._endings:
                ending.cancel()

    async def _watch(self, listening: asyncio.Task[None]) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + CLOSE_PATIENCE_S
        unsaved = self._host.run.payloads.unsaved
        earlier, forget_at = unsaved.copy(), 0.0
        while not listening.done():
            if not self.closing.is_set():
                deadline = loop.time() + CLOSE_PATIENCE_S
            elif loop.time() > deadline:
                raise NodeError(f"It did not close within {CLOSE_PATIENCE_S} s, and was cut off")
            with suppress(StoreError):  # each commit checks the lease too
                self._lease.fence()
                self._follow_deployment()
            if loop.time() > forget_at:  # No run keeps its requests' replies.
                unsaved.drop(earlier)
                earlier, forget_at = unsaved.copy(), loop.time() + KEEP_REPLIES_S
            await asyncio.wait([listening], timeout=self._services.settings.intervals.poll_s)
        listening.result()

    def _follow_deployment(self) -> None:
        plan = self._wanted()
        if plan and self._is_alike(plan):
            self.plan = plan
        else:
            self.closing.set()

    def _is_alike(self, plan: Plan) -> bool:
        if plan.hash == self.plan.hash:
            return True
        old, new = self._trigger.node, plan.program.workflow.nodes[plan.start]
        return self._trigger.outlasts_updates and structs.replace(old, position=new.position) == new

    # The trigger's side

    async def opened(self) -> None:
        await self._commit(lambda _: (), is_open=True, problem=None)
        self.opened_at = self._services.clock.now()
        logger.info("%s is listening", self._id)

    async def start_run(self, make: Callable[[Context], Sequence[Item]]) -> str:
        while not (self._ownership.room or self.closing.is_set()):  # noqa: ASYNC110
            await asyncio.sleep(LOOK_FOR_ROOM_S)
        return await self._commit(make)

    async def save(self, change: Callable[[Context], object]) -> None:
        def make(context: Context) -> Sequence[Item]:
            change(context)
            return ()

        await self._commit(make)

    def ending(self, run_id: str) -> asyncio.Future[Status]:
        self._endings.add(ending := self._services.watcher.ending(run_id))
        ending.add_done_callback(self._endings.discard)
        return ending

    def warn(self, text: str) -> None:
        logger.warning("%s: %s", self._id, self._host.secrets.mask(text))

    async def _commit(self, make: Callable[[Context], Sequence[Item]], **fields: object) -> str:
        """A database that is full or out of reach is waited for. With no items, there is no run."""
        services, tried = self._services, set[str]()

        async def attempt() -> str:
            self._follow_deployment()
            fence = self._lease.fence(hash=self.plan.hash, **fields)
            # A commit whose answer was lost is seen here, or else the fence stops this one.
            if stored := next(filter(services.store.run, tried), None):
                return stored
            host = TriggerContext.of(services, self.plan)
            items = make(host.context(self._id.node))
            tried.add(host.run.id)
            await commit(self._ownership, [fence, *host.changes()], host.run, items)
            return host.run.id

        subject = f"the state of {self._id}"
        return await outlast_outages(lambda: retry_conflicts(subject, attempt), services.complain)
