"""An open database with its scheduler. The public methods of every runtime are these."""

# An application gives `timeout` to either kind of runtime, and its error says where the run stands.
# ruff: noqa: ASYNC109

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args

from ..audit.archive import ExportedRun, exports_at
from ..audit.search import Search, find_runs
from ..audit.words import describe
from ..engine.errors import Refusal, errors_about
from ..engine.events import UNFINISHED, Entry, RunHeld, Status, own_entries
from ..engine.reasons import Queued
from ..nodes.builtin.functions.invoking import CURRENT
from ..nodes.program import Program
from ..nodes.sdk.moments import to_millis
from ..nodes.sdk.threads import in_thread
from ..nodes.sdk.typed_values import as_type
from ..runs.relatives import last_retry
from ..runs.run import StoredRun, check_step
from ..scheduler import Runtime
from ..store.rows import Identity, RunFilter, RunRow
from ..store.spool import Spool
from .app import App
from .definition import NOT_GIVEN, checked
from .events import Event, Subscriber, event_from
from .rehearsal import Rehearsal, workflow_at
from .runs import Run, result_of, run_from
from .steps import millis
from .workflow import Workflow, definition_of

BY = "the application"
FOLDED_RUNS = 16

In = TypeVar("In")
Out = TypeVar("Out")

logger = logging.getLogger("stepfold")


class Session:
    def __init__(self, runtime: Runtime, app: App, subscribers: list[Subscriber]) -> None:
        self.runtime = runtime
        self._app = app
        self._subscribers = subscribers
        self._folded = lru_cache(FOLDED_RUNS)(partial(StoredRun, runtime.store))
        """So that asking again about a long run folds only its new events."""
        runtime.listeners.append(self._tell_subscribers)

    async def start(
        self, workflow: Workflow[In, Out], value: In = NOT_GIVEN, *, key: str | None = None
    ) -> Run[Out]:
        """Returns once the run is on disk. The same key gives the same run, or its last retry."""
        definition, runtime = definition_of(workflow), self.runtime
        known = self._app.workflows.get(definition.id)
        if known is None or (known is not definition and known.document != definition.document):
            raise Refusal(
                f"the workflow {definition.id!r} is not one of this runtime's, so its runs could "
                "not go on after a restart. List it: Runtime(db, [workflow])"
            )
        if key == "":
            raise Refusal("the key is empty")
        plan, items = known.plan, known.input_items(value)
        plan.check(runtime.store, runtime.settings.permissions)
        run_id, is_new = await runtime.start(plan, items, key, mode="api")
        if is_new:
            return await self.get(run_id)
        store = runtime.store
        # The key outlives its run, and a retry may outlive the run that it has replaced.
        keyed = store.runs(RunFilter(workflow=definition.id, key=key))
        kept = (each.identity.id for each in keyed if each.identity.mode == "retry")
        for each in (last_retry(store, run_id), *kept, run_id):
            with suppress(Refusal):  # it has been pruned, which may be this very moment
                return await self.get(each)
        raise Refusal(
            f"the key {key!r} belongs to run {run_id}, which has ended and been pruned. "
            "No new run is started for it"
        )

    async def result(self, run: Run[Out] | str, *, timeout: timedelta | None = None) -> Out:
        """Waits for the run's end. Raises `RunFailed`, or `TimeoutError` while the run goes on."""
        timeout_s = None if timeout is None else millis("timeout", timeout) / 1000
        if (row := self._row(run)).summary.status in UNFINISHED:
            if call := CURRENT.get(None):
                call.waits_for_a_run()
            await self._wait(row, timeout_s)
        if (row := self._row(run)).summary.status in UNFINISHED:
            raise TimeoutError(describe_status(await self.get(run)))

        value = result_of(self.runtime.store, row, self.runtime.callers_sealer())
        definition = self._app.workflows.get(row.identity.workflow)
        with errors_about(f"the result of run {row.identity.id} does not fit", ValueError):
            return as_type(value, definition.gives if definition else Any)

    async def signal(
        self,
        run: Run[Any] | str,
        name: str,
        data: object = None,
        *,
        key: str | None = None,
        request: str | None = None,
    ) -> None:
        """Ends a `wait_for`, or is kept until the run comes to it. A repeated key does nothing.

        With the id of a `request` it answers that wait alone, and is refused if that has ended.
        """
        identity = self._row(run).identity
        definition = self._app.workflows.get(identity.workflow)
        kind = definition.canvas.signals.get(name, Any) if definition else Any
        stored = checked(f"the data of the signal {name!r}", data, kind)
        await self.runtime.callbacks.signal(
            self._folded(identity).glance(), name, stored, key, request
        )

    async def cancel(self, run: Run[Any] | str, *, force: bool = False) -> None:
        """Ends the run. An `async def` gets `CancelledError` first, and may still run steps.

        It returns without waiting for those. With `force`, the run ends at once.
        """
        await self.runtime.repairs.cancel(self._row(run).identity.id, BY, force=force)

    async def retry(self, run: Run[Out] | str, *, deployed: bool = False) -> Run[Out]:
        """Starts a new run from the step that failed, with the results of all before it.

        With `deployed`, it goes on under the version of its workflow that is deployed now.
        """
        repairs, run_id = self.runtime.repairs, self._row(run).identity.id
        program = repairs.deployed_version(run_id) if deployed else None
        newer = None if deployed else await repairs.newer_version(run_id)
        retry = await repairs.retry(run_id, BY, program)
        if newer:
            message = "%s keeps its version of the workflow. `deployed=True` takes version %d"
            logger.warning(message, retry, newer)
        return await self.get(retry)

    async def get(self, run: Run[Out] | str) -> Run[Out]:
        """The run as it stands now."""
        row = self._row(run)
        return run_from(self.runtime.store, row, self._folded(row.identity))

    async def runs(
        self,
        workflow: Workflow[Any, Any] | str | None = None,
        *,
        status: Status | None = None,
        key: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        ended_since: datetime | None = None,
        containing: str | None = None,
        whole_words: bool = False,
        mended: bool | None = None,
        limit: int = 100,
    ) -> list[Run[Any]]:
        """Newest first. The filters are those of `stepfold runs`."""
        if status not in (None, *get_args(Status)):
            raise Refusal(f"there is no status {status!r}, only {', '.join(get_args(Status))}")
        if limit < 0:
            raise Refusal("the limit is negative")
        if isinstance(workflow, Workflow):
            workflow = definition_of(workflow).id
        store = self.runtime.store
        rows = RunFilter(
            statuses=(status,) if status else (),
            workflow=workflow,
            since=since and to_millis(since),
            until=until and to_millis(until),
            ended_since=ended_since and to_millis(ended_since),
            is_mended=mended,
            key=key,
        )
        texts = () if containing is None else (containing,)
        found = find_runs(store, Search(rows, containing=texts, whole_words=whole_words))
        return await in_thread(lambda: [run_from(store, row) for row in islice(found, limit)])

    async def replay(self, run: Run[Any] | str, *, step: int | None = None) -> list[Event]:
        """The run's events from its log, up to that step. No function is called."""
        check_step(row := self._row(run), step)

        def read() -> list[Event]:
            log = StoredRun(self.runtime.store, row.identity)
            return [event for entry in log.unfold(step) if (event := event_from(log, entry))]

        return await asyncio.to_thread(read)

    async def rehearse(
        self,
        workflow: Workflow[Any, Any] | str | PathLike[str],
        *runs: Run[Any] | str | PathLike[str],
    ) -> Rehearsal:
        """Runs a workflow, or the one in a file, against recorded runs. No step is called.

        A run is also the path of an exported one, or of a folder of those. Without any, the latest
        runs of the workflow are taken.
        """
        if isinstance(workflow, Workflow):
            program = definition_of(workflow).plan.program
        else:
            program = Program(workflow_at(Path(workflow)))
        rehearsals, spool = self.runtime.rehearsals, Spool()
        chosen: list[Identity | ExportedRun] = [] if runs else [*rehearsals.latest(program)]
        for run in runs:
            if isinstance(run, Run) or (isinstance(run, str) and self.runtime.store.run(run)):
                chosen.append(self._row(run).identity)
            else:
                chosen += await in_thread(exports_at, Path(run), spool)
        if not chosen:
            raise Refusal(f"there are no runs of {program.workflow.id!r}")
        return Rehearsal([each async for each in rehearsals.rehearse(program, chosen)])

    async def subscribers_caught_up(self) -> None:
        await asyncio.gather(*(each.caught_up() for each in self._subscribers))

    def _row(self, run: Run[Any] | str) -> RunRow:
        """By its whole id only: an id may come from a request, and `last` is anybody's run."""
        return self.runtime.row(run if isinstance(run, str) else run.id)

    async def _wait(self, row: RunRow, timeout_s: float | None) -> None:
        ending = self.runtime.ending(row.identity.id)
        try:
            await asyncio.wait([ending], timeout=timeout_s)
            if ending.cancelled():
                raise Refusal(f"the runtime was closed before run {row.identity.id} ended")
        finally:
            ending.cancel()

    def _tell_subscribers(self, run: StoredRun, entries: list[Entry]) -> None:
        for entry in own_entries(entries):
            if type(entry.event) is RunHeld and type(entry.event.reason) is not Queued:
                logger.warning("%s: %s", run.id, describe(run, entry))
            if self._subscribers and (event := event_from(run, entry)):
                for subscriber in list(self._subscribers):
                    subscriber.tell(event)


def describe_status(run: Run[Any]) -> str:
    if run.held:
        return f"run {run.id} is held, because {run.held}"
    return f"run {run.id} is {run.status}" + (f" at {run.node}" if run.node else "")
