"""The one door to the scheduler, for the command line, the server and the library.

A runtime starts runs and follows them. Its other work is grouped by subject, in `workflows`,
`repairs`, `rehearsals`, `callbacks`, `credentials`, `tokens`, `variables`, `static_data`,
`modules`, `n8n_import` and `upkeep`.

Inside `async with`, it is a process that holds a lease and drives runs. Inside a plain `with`, it
is no process at all, and serves for the methods that are not `async`, such as listing the
deployments or making a backup. Either block closes the store at its end.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

from ..engine.data import Millis
from ..nodes.sdk.items import Item
from ..store import Access, open_store
from ..store.interface import Conflict, Store
from ..store.location import is_url
from ..store.rows import Identity, Write
from .clock import Clock, SystemClock
from .conflicts import retry_conflicts
from .drive.ownership import Ownership
from .drive.reusing import open_reusing
from .drive.starting import begin_run, draft_run, first_static_data, run_with_key
from .following import Follower
from .plans import Plan
from .roster import live_workers, on_roster
from .services import RandomBytes, Services
from .settings import Settings
from .shared.variables import Variables
from .tracing.choice import traces_if_wanted
from .upkeep.erasing.pending import PENDING_ERASURES
from .upkeep.erasing.unsaved import Eraser
from .vault.key import agree_on
from .vault.sealing import CallersSealer, Sealer

if TYPE_CHECKING:  # these are imported on first use, so that `stepfold run` starts quickly
    from ..nodes.builtin.tables.tables import Tables
    from .deploy.static_data import StaticData
    from .deploy.workflows import Workflows
    from .drive.signals import Callbacks
    from .n8n.api import N8nApi
    from .n8n.comparing.comparison import N8nComparison
    from .n8n.importing.bringing import N8nImport
    from .n8n.source.storage import N8nSource
    from .n8n.sync import Sync, SyncChoices
    from .rehearse.rehearsals import Rehearsals
    from .repair.repairs import Repairs
    from .shared.modules import Modules
    from .triggers.requests import TriggerRequest
    from .upkeep.chores import Upkeep
    from .vault.keyring import Keyring
    from .vault.tokens import Tokens

T = TypeVar("T")

OUTPUT_LEASE_MS = 60_000


class Runtime:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        clock: Clock | None = None,
        random_bytes: RandomBytes = os.urandom,
    ) -> None:
        self.settings = settings
        self.store = store
        """For reading. Whatever changes it goes through the runtime."""
        self.services = Services(settings, store, clock or SystemClock(store.now), random_bytes)
        self.ownership = ownership = Ownership(self.services)
        """Only the scheduler and the tests may use this, or `services`."""
        self.variables = Variables(self.services)
        self.row, self.in_background = ownership.row, ownership.in_background
        self.settled, self.delivered = ownership.settled, ownership.delivered
        self.idle, self.drain = ownership.idle, ownership.drain
        self.ending, self.listeners = self.services.watcher.ending, self.services.watcher.listeners
        self._eraser = Eraser(self.services, self._is_reading)
        self._erases_at_exit = True

    @classmethod
    def open(cls, settings: Settings, access: Access, *, uses_key: bool = True) -> Self:
        """Processes on several machines cannot find their key beside the database. So if the
        database is a URL and the key will be used, it is checked to be the one they all have."""
        with ExitStack() as on_failure:
            store = on_failure.enter_context(closing(open_store(settings.db, access)))
            runtime = cls(settings, store)
            if uses_key and is_url(settings.db):
                agree_on(runtime.services.key, store)
            on_failure.pop_all()
        return runtime

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    async def __aenter__(self) -> Self:
        self.services.traces = traces = traces_if_wanted()
        self.listeners += [traces.hear] if traces else []
        await self.ownership.__aenter__()
        self.in_background(self._eraser.begin(self.ownership))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.ownership.__aexit__()
        await self.services.tasks.close()  # those that were started as the runs were left
        await self.services.writer.close()
        self.services.drafts.close()
        await self.services.watcher.close()
        await self.services.resources.close()
        must_erase = self._erases_at_exit and self._eraser.has_work_left()
        self.store.close()
        if traces := self.services.traces:
            await asyncio.to_thread(traces.close)
        if must_erase:
            await asyncio.to_thread(self._eraser.finish)

    @asynccontextmanager
    async def reading(self) -> AsyncGenerator[Self]:
        """For rehearsals, which run nodes and write nothing. It holds no lease."""
        with self:
            try:
                yield self
            finally:
                await self.services.resources.close()

    # Runs

    async def start(
        self,
        plan: Plan,
        items: Sequence[Item] | None = None,
        key: str | None = None,
        mode: str = "cli",
        by: str | None = None,
        traceparent: str | None = None,
    ) -> tuple[str, bool]:
        """The run's id once it is on disk, and whether it is new rather than the key's first."""
        if traces := self.services.traces:
            traceparent = traceparent or traces.current_traceparent()
        if changes := first_static_data(self.store, plan):
            with suppress(Conflict):
                await self.services.writer.write(Write(changes=changes))

        async def attempt() -> tuple[str, bool]:
            workflow = plan.program.workflow.id
            if key is not None and (
                first := run_with_key(self.store, workflow, key, plan.is_trial)
            ):
                return first, False
            draft = draft_run(self.services, plan, mode)
            fed = items and await draft.payloads.store_items(items)
            run = begin_run(draft, fed, key=key, by=by, traceparent=traceparent)
            await self.ownership.launch(run)
            return run.id, True

        return await retry_conflicts("the workflow's keys or static data", attempt)

    async def start_reusing(self, plan: Plan, items: Sequence[Item] | None, of: Identity) -> str:
        """Starts a run in which the nodes that have not changed give the results of that run."""
        run = open_reusing(self.services, plan, of, items)
        await self.ownership.launch(run)
        return run.id

    def request_at(self, plan: Plan) -> "TriggerRequest":
        from .triggers.requests import TriggerRequest

        return TriggerRequest(self.ownership, plan)

    def follow(self, identity: Identity, after_seq: int = 0) -> Follower:
        return Follower(self.services, identity, after_seq)

    def let_go_of(self, run_id: str) -> asyncio.Future[bool]:
        """Done once this process does not drive the run, which then takes none of its memory."""
        return self.services.watcher.until(run_id, lambda: run_id not in self.ownership.drivers)

    def callers_sealer(self) -> Sealer:
        """Opens a run's data for whoever asked for its result."""
        return CallersSealer(self.services.key)

    async def flush(self) -> None:
        """Returns once all that this process has to write is on disk."""
        await self.services.writer.write(Write())

    @contextmanager
    def keeping_results(self) -> Generator[None]:
        """For a command that prints its run's result after the runtime has closed. If that run is
        not to be saved, a lease keeps every process from erasing it until this block ends."""
        with ExitStack() as stack:
            if not self.ownership.awaited.isdisjoint(PENDING_ERASURES.all(self.store)):
                self._erases_at_exit = False
                stack.callback(self._eraser.finish)
                store = stack.enter_context(closing(open_store(self.settings.db, "write")))
                store.renew_lease(f"{self.services.owner}-output", self.now() + OUTPUT_LEASE_MS)
            yield

    def _is_reading(self, run_id: str) -> bool:
        return self.services.watcher.is_watched(run_id) or run_id in self.ownership.awaited

    # The process

    @asynccontextmanager
    async def working(self) -> AsyncGenerator[None]:
        """For as long as the block lasts, takes up runs that are due and fires triggers.

        A receiver leaves that to other processes.
        """
        from .worker import Worker

        if self.settings.role == "receiver":
            yield
        else:
            async with on_roster(self.ownership), Worker(self.ownership):
                yield

    def workers(self) -> list[str] | None:
        """The processes that are `working` now, or None if the database is too old to tell."""
        return live_workers(self.store, self.now())

    def registering(self) -> AbstractAsyncContextManager[object]:
        """For as long as the block lasts, tells apps where to call the deployed triggers."""
        from .triggers.registrations import Registration
        from .triggers.supervisor import Supervisor

        return Supervisor(self.ownership, Registration)

    def now(self) -> Millis:
        return self.services.clock.now()

    @property
    def room(self) -> int:
        """How many more runs it can take on now."""
        return self.ownership.room

    @property
    def runs_driven(self) -> int:
        return len(self.ownership.drivers)

    @property
    def calls_in_flight(self) -> int:
        return self.ownership.calls_in_flight

    @property
    def is_draining(self) -> bool:
        return self.services.is_draining

    @property
    def is_stalled(self) -> bool:
        """The last commit failed, as when the disk is full."""
        return self.services.writer.stalled is not None

    # Work by subject

    @cached_property
    def workflows(self) -> "Workflows":
        from .deploy.workflows import Workflows

        return Workflows(self.services)

    def sync_with(self, api: "N8nApi", choices: "SyncChoices") -> "Sync":
        from .n8n.sync import Sync

        return Sync(self.services, api, choices)

    @cached_property
    def rehearsals(self) -> "Rehearsals":
        from .rehearse.rehearsals import Rehearsals

        return Rehearsals(self.services)

    @cached_property
    def static_data(self) -> "StaticData":
        from .deploy.static_data import StaticData

        return StaticData(self.services)

    @cached_property
    def repairs(self) -> "Repairs":
        from .repair.repairs import Repairs

        return Repairs(self.ownership)

    @cached_property
    def n8n_import(self) -> "N8nImport":
        from .n8n.importing.bringing import N8nImport

        return N8nImport(self.services)

    def n8n_comparison(self, source: "N8nSource") -> "N8nComparison":
        from .n8n.comparing.comparison import N8nComparison

        return N8nComparison(self.services, source)

    @cached_property
    def callbacks(self) -> "Callbacks":
        from .drive.signals import Callbacks

        return Callbacks(self.ownership)

    @cached_property
    def credentials(self) -> "Keyring":
        from .vault.keyring import Keyring

        return Keyring(self.services)

    @cached_property
    def tokens(self) -> "Tokens":
        from .vault.tokens import Tokens

        return Tokens(self.services)

    @cached_property
    def modules(self) -> "Modules":
        from .shared.modules import Modules

        return Modules(self.store)

    def with_tables(self, work: Callable[["Tables"], T], *, changes_rows: bool = False) -> T:
        """All that the work changes is one commit. It sees secrets only if it changes rows."""
        from .shared.tables import with_tables

        return with_tables(self.store, work, Sealer(self.services.key) if changes_rows else None)

    @cached_property
    def upkeep(self) -> "Upkeep":
        from .upkeep.chores import Upkeep

        return Upkeep(self.ownership)
