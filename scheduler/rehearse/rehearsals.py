"""`Runtime.rehearsals`. It only reads from the store, and sends nothing."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, lru_cache, partial
from itertools import islice
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import structs

from ...audit.archive import ExportedRun
from ...audit.search import Search, find_runs
from ...engine.errors import Refusal
from ...engine.workflow import NodeName, Workflow
from ...nodes.loading.pin_data import PinnedItem
from ...nodes.program import Program
from ...nodes.sdk.tasks import cancel_and_wait
from ...nodes.sdk.threads import on_own_loop
from ...nodes.secrets import Secrets
from ...runs.run import StoredRun
from ...store import open_store
from ...store.interface import Store
from ...store.log_format import encode_workflow
from ...store.rows import Identity, RunFilter
from ..plans import lacks
from ..services import CACHED_PROGRAMS, Services, load_program
from ..settings import DEFAULT_REHEARSED_RUNS
from ..upkeep.importing import import_run
from .differences import Rehearsed
from .performer import Setting
from .recording import Recording, recording_of
from .rehearsal import OnVerdict, Rehearsal
from .state import MaskingSealer
from .versions import Versions

AT_ONCE = 16
"""So many runs are rehearsed side by side, so that their JavaScript can share its round trips."""

Pins = Mapping[NodeName, Sequence[PinnedItem]]
Found = TypeVar("Found", bound=Rehearsed)


class Rehearsals:
    def __init__(self, services: Services) -> None:
        self._services = services

    def latest(
        self, program: Program, search: Search | None = None, limit: int = DEFAULT_REHEARSED_RUNS
    ) -> list[Identity]:
        """Of the same workflow, unless the search names another. Erased runs are left out, and
        so are those of inline sub-workflows, which only go by its id."""
        search = search or Search()
        own, named = program.workflow.id, search.rows.workflow
        rows = structs.replace(search.rows, workflow=named or own)
        found = find_runs(self._services.store, structs.replace(search, rows=rows))
        if not named:  # The filter also takes a workflow whose name is this one's id.
            found = (row for row in found if row.identity.workflow == own)
        kept = (row.identity for row in found if row.identity.salt)
        return [*islice((run for run in kept if not _is_inline(self._services.store, run)), limit)]

    async def rehearse(
        self, program: Program, runs: Iterable[Identity | ExportedRun], pins: Pins | None = None
    ) -> AsyncIterator[Rehearsed]:
        """In the order of the runs. Raises `Refusal` for a workflow that could not run."""
        services, rehearser = self._services, Rehearser(self._services, program, pins or {})
        rehearser.check()
        with ExitStack() as stack:

            @cache
            def scratch() -> Store:
                folder = stack.enter_context(TemporaryDirectory())
                return stack.enter_context(closing(open_store(f"{folder}/runs.db", "create")))

            async def rehearse(run: Identity | ExportedRun) -> Rehearsed:
                if isinstance(run, Identity):
                    return await rehearser.of_stored(services.store, run)
                import_run(scratch(), run, services.clock.now())
                return await rehearser.of_stored(scratch(), run.identity)

            async for rehearsed in side_by_side(map(rehearse, runs)):
                yield rehearsed

    async def with_latest(self, workflow: Workflow, run: Identity, limit: int) -> list[Rehearsed]:
        """Against that run, which comes first, and the latest others of its workflow."""

        async def work(own: Rehearsals, program: Program) -> list[Rehearsed]:
            latest = own.latest(program, Search(RunFilter(workflow=run.workflow)), limit)
            runs = [run, *(each for each in latest if each.id != run.id)][:limit]
            return [each async for each in own.rehearse(program, runs)]

        return await self._apart(work, workflow)

    async def before_deploying(self, program: Program) -> list[Rehearsed]:
        """Against the latest runs. One of an older version is left out if the deployed version
        differs from it in just the same way, since that difference has been accepted."""
        return await self._apart(Rehearsals._before_deploying, program.workflow)

    async def _apart(
        self,
        work: Callable[["Rehearsals", Program], Awaitable[list[Rehearsed]]],
        workflow: Workflow,
    ) -> list[Rehearsed]:
        """For a process that has real runs to look after. The work gets an event loop and a sandbox
        of its own, so that no run waits for it. Those cost memory, so rehearsals take turns."""
        shared = self._services

        async def there() -> list[Rehearsed]:
            own = Services(shared.settings, shared.store, shared.clock)
            try:
                return await work(Rehearsals(own), Program(workflow))
            finally:
                await own.resources.close()

        async with shared.turns.in_this_process("rehearsing"):
            return await on_own_loop(there, has_resources=True)

    async def _before_deploying(self, program: Program) -> list[Rehearsed]:
        services, runs = self._services, {run.id: run for run in self.latest(program)}
        found = {each.id: each async for each in self.rehearse(program, runs.values())}
        services.deployments.refresh()
        if deployed := services.deployments.by_id.get(program.workflow.id):
            differing = (runs[each.id] for each in found.values() if not each.same)
            older = [
                run
                for run in differing
                if StoredRun(services.store, run).glance().state.start.workflow != deployed.hash
            ]
            rehearser = Rehearser(services, services.program(deployed.hash), {})
            async for each in side_by_side(rehearser.of_stored(services.store, r) for r in older):
                if each == found[each.id]:
                    del found[each.id]
        return [*found.values()]


class Rehearser:
    """Of one workflow. It keeps what it has worked out about the recorded versions."""

    def __init__(self, services: Services, program: Program, pins: Pins) -> None:
        self._services, self._program, self._pins = services, program, pins
        self._hash, _ = encode_workflow(program.workflow)
        self._versions_of = lru_cache(CACHED_PROGRAMS)(partial(Versions, new=program))
        self._programs = cache(self._programs_in)

    def check(self) -> None:
        program, services = self._program, self._services
        nodes = program.in_play([node.name for node in program.triggers()], None, self._pins)
        lacking = lacks(program, nodes, services.store, services.permissions)
        functions = [str(lack) for lack in lacking if lack.need.kind == "function"]
        if faults := [*program.problems(nodes), *functions]:
            raise Refusal("; ".join(faults))

    async def of_stored(self, store: Store, identity: Identity) -> Rehearsed:
        run = StoredRun(store, identity, sealer := self.sealer())
        run.payloads.check_kept()
        return await self.of_recording(recording_of(run, self._programs(store)), sealer)

    async def of_recording(
        self,
        recording: Recording,
        sealer: MaskingSealer,
        *,
        keeps_to_the_log: bool = False,
        on_verdict: OnVerdict | None = None,
    ) -> Rehearsed:
        payloads = recording.payloads
        pins = {
            node: payloads.write_items([each.to_item(payloads) for each in items])
            for node, items in self._pins.items()
        }
        setting = Setting(self._services, recording, sealer, pins)
        return await Rehearsal(
            setting,
            self._program,
            self._versions_of,
            keeps_to_the_log=keeps_to_the_log,
            on_verdict=on_verdict,
        ).findings()

    def sealer(self) -> MaskingSealer:
        def expected() -> Secrets:
            vault, now = self._services.vault, self._services.clock.now()
            return vault.secrets_for(self._hash, self._program.workflow, now)

        return MaskingSealer(self._services.key, None, expected)

    def _programs_in(self, store: Store) -> Callable[[str], Program]:
        load = lru_cache(CACHED_PROGRAMS)(partial(load_program, store))
        return lambda name: self._program if name == self._hash else load(name)


def _is_inline(store: Store, run: Identity) -> bool:
    """Whether it has its caller's id but other nodes. A workflow that calls itself has the same."""
    if not (run.parent or run.origin):
        return False
    start = StoredRun(store, run).glance().state.start
    row = start.parent and store.run(start.parent.run)
    if start.is_deployed or not row or row.identity.workflow != run.workflow:
        return False
    caller = StoredRun(store, row.identity).glance().state
    is_same = start.workflow in (caller.start.workflow, caller.workflow)
    return not is_same or _is_inline(store, row.identity)


async def side_by_side(rehearsals: Iterable[Awaitable[Found]]) -> AsyncIterator[Found]:
    """Their findings, in their order."""
    under_way = deque[asyncio.Future[Found]]()
    try:
        for rehearsal in rehearsals:
            under_way.append(asyncio.ensure_future(rehearsal))
            if len(under_way) >= AT_ONCE:
                yield await under_way.popleft()
        while under_way:
            yield await under_way.popleft()
    finally:
        await cancel_and_wait(*under_way)
