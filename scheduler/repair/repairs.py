"""What an operator does to runs that have gone wrong. Each deed is logged with who did it."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from ...audit.form_keys import form_keys
from ...audit.phrases import listed
from ...audit.reasons import why_run_is_held
from ...engine import reasons
from ...engine.compatibility import misfits_for_move
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED, Arrival, CancelRequested, Parent
from ...engine.outcomes import Message, Move, Release, Wake
from ...engine.step import Step
from ...engine.workflow import NodeName
from ...nodes.footprints import as_wide_as
from ...nodes.loading.pin_data import PinnedItem, pin_in
from ...nodes.program import Program
from ...nodes.sdk.items import Item
from ...nodes.sdk.threads import in_thread
from ...nodes.sdk.values import Value, is_object
from ...runs.relatives import last_retry, retry_of
from ...runs.run import StoredRun
from ...store.log_format import encode_workflow
from ...store.rows import Write
from ..conflicts import retry_conflicts
from ..drive.live_run import LiveRun
from ..drive.ownership import Ownership
from ..drive.signals import check_answer
from .forking import check_rest_runnable, open_fork, open_retry
from .positions import shifted
from .versions import deployment_for, has_version, newer_version


class Arrived(Struct, frozen=True):
    """The operator's word that the calls for which a run is held did arrive."""

    items: tuple[int, ...] = ()
    """Only those of these items, if any are named."""
    reply: Value = None


class Repairs:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership

    async def resume(
        self,
        run_id: str,
        by: str | None = None,
        *,
        now: bool = False,
        items: Sequence[Item] | None = None,
        node: NodeName | None = None,
    ) -> bool:
        """Takes up the run, and is False if a live owner has it.

        `now` ends that node's wait, or else all that are open. `items` answer one wait for a
        callback. The waits of a sub-workflow stand for that of the node which has called it.
        """
        if now or items is not None:
            run = self._ownership.stored(run_id).glance()
            steps = _waits_to_end(run, node, with_data=items is not None)
            if own := [step for step in steps if not step.child]:
                for item in items or ():
                    check_answer(run, own[0], item.json)
                    _check_spelling(run, own[0], item.json)
                batch = None if items is None else await run.payloads.store_items(items)
                wakes: list[Message] = [Wake(step.last_number, batch, by) for step in own]
                await self._ownership.post_all(run_id, wakes, run.payloads.unsaved)
            for child in filter(None, (step.child for step in steps)):
                await self.resume(child, by, now=now, items=items)
        elif node is not None:
            raise Refusal("a node is named only to end its wait, at once or with data")
        return await self._ownership.take_up(run_id)

    def pin_for(
        self, run_id: str, program: Program | None, node: NodeName, given: Value
    ) -> list[PinnedItem]:
        graph = program.workflow if program else self._ownership.stored(run_id).glance().graph
        return pin_in(graph, node, given)

    async def fork(
        self,
        run_id: str,
        step: int,
        by: str,
        program: Program | None = None,
        pins: Mapping[NodeName, Sequence[PinnedItem]] | None = None,
    ) -> str:
        # It reads the run's whole log, and all of its data.
        services, row = self._ownership.services, self._ownership.row(run_id)
        run = await in_thread(open_fork, services, row, step, by, program, pins)
        await self._ownership.launch(run)
        return run.id

    async def retry(
        self, run_id: str, by: str, program: Program | None = None, *, queued: bool = False
    ) -> str:
        """A retry that is `queued` takes no room here. Any worker takes it up once it has some."""

        async def attempt() -> str:
            run = await in_thread(self._planned_retry, run_id, by, program)
            await self._ownership.launch(run, queued=queued)
            return run.id

        return await retry_conflicts(f"the retries of run {run_id}", attempt)

    def deployed_version(self, run_id: str) -> Program:
        """Of the run's workflow. Raises `NotFound`."""
        services, run = self._ownership.services, self._ownership.stored(run_id).replay(0)
        return services.program(deployment_for(services, run).hash)

    def has_version(self, run_id: str, program: Program) -> bool:
        return has_version(self._ownership.stored(run_id).glance(), program)

    async def newer_version(self, run_id: str) -> int | None:
        """The number of the deployed version, if it is newer than the one a retry would keep."""
        store = self._ownership.store
        if (row := store.run(last_retry(store, run_id))) is None:
            return None
        run = await in_thread(StoredRun(store, row.identity).glance)
        return newer_version(self._ownership.services, run)

    def check_retry(self, run_id: str, program: Program | None) -> None:
        self._planned_retry(run_id, "", program)

    def _planned_retry(self, run_id: str, by: str, program: Program | None) -> LiveRun:
        """If an earlier retry has failed too, this one goes on from there, to repeat nothing."""
        row = self._ownership.row(run_id)
        while later := retry_of(self._ownership.store, row.identity.id):
            found = self._ownership.store.run(later)
            if found is None or found.summary.status not in ("error", "canceled"):
                raise Refusal(f"run {run_id} has already been retried, as run {later}")
            row = found
        run = open_retry(self._ownership.services, row, by, program)
        # On its own its result would reach nobody, and its caller's retry would do it all again.
        parent = self._folded(row.identity.id).state.parent if row.identity.parent else None
        if parent and parent.is_waiting and self._has_stopped_at(parent):
            raise Refusal(
                f"run {run_id} is a sub-workflow of run {parent.run}. Retry that, "
                "and this one goes on from where it failed"
            )
        return run

    def _has_stopped_at(self, parent: Parent) -> bool:
        """Whether the caller has not got past the step that started the sub-workflow."""
        if self._ownership.store.run(parent.run) is None:
            return False
        state = self._folded(parent.run).state
        steps = [step.last_number for step in state.all_active]
        steps += [step.number for step in state.body.unfinished.values()] if state.body else []
        steps += [state.last_task.step] if state.last_task and state.finished else []
        return state.status != "success" and parent.step in steps

    async def cancel(self, run_id: str, by: str, *, force: bool = False) -> bool:
        """False if the run has yet to end, because its body has been told and cleans up."""
        await self._ownership.cancel(run_id, by, force=force)
        status = self._ownership.row(run_id).summary.status
        if status in ("success", "error") and not _was_told_of_cancel(
            self._ownership.stored(run_id)
        ):
            raise Refusal(f"run {run_id} has already ended as {status}")
        return status not in UNFINISHED

    async def release(self, run_id: str, by: str, arrived: Arrived | None = None) -> None:
        await self._ownership.delivered(run_id)  # a hold may still be in its inbox
        run = self._folded(run_id)
        match held := run.state.held:
            case None:
                raise Refusal(f"run {run_id} is not held")
            case reasons.WorkflowPaused():
                raise Refusal(f"run {run_id} goes on by itself once its workflow is unpaused")
            case reasons.Queued():
                raise Refusal(
                    f"run {run_id} goes on by itself. It waits because {why_run_is_held(held)}"
                )
            case _:
                arrival = arrived and _arrival(run, held, arrived)
                await self._ownership.post(run_id, Release(by, arrival), run.payloads.unsaved)
                await self._ownership.delivered(run_id)

    def check_move(self, run_id: str, program: Program) -> None:
        run, new = self._folded(run_id), program.workflow
        if run.state.status not in UNFINISHED:
            raise Refusal(f"run {run_id} has ended as {run.state.status}")
        if new.id != run.identity.workflow:
            raise Refusal(
                f"run {run_id} is of the workflow {run.identity.workflow!r}, not {new.id!r}"
            )
        state, old = run.state, run.workflow_version(run.workflow_hash)
        if faults := [*misfits_for_move(state, old, new), *shifted(state, old, new)]:
            raise Refusal(f"run {run_id} cannot be moved: {'; '.join(faults)}")
        check_rest_runnable(self._ownership.services, run.state, program)

    async def move(self, run_id: str, program: Program, by: str) -> None:
        """The run keeps its id, its timer and its resume URL."""
        self.check_move(run_id, program)
        program = as_wide_as(self._folded(run_id).workflow, program)
        name, body = encode_workflow(program.workflow)
        await self._ownership.services.writer.write(Write(workflows={name: body}))
        await self._ownership.post(run_id, Move(program.workflow, name, by))
        await self._ownership.delivered(run_id)
        if self._folded(run_id).workflow_hash != name:
            raise Refusal(f"run {run_id} went on before it could be moved")

    def _folded(self, run_id: str) -> StoredRun:
        return self._ownership.stored(run_id).replay()


def _was_told_of_cancel(run: StoredRun) -> bool:
    return any(isinstance(entry.event, CancelRequested) for entry in run.unfold())


def _waits_to_end(run: StoredRun, node: NodeName | None, *, with_data: bool) -> list[Step]:
    waits = [(step, each.awaits) for step, each in run.state.waits if node in (None, step.node)]
    if node is not None and not waits:
        raise Refusal(f"run {run.id} is not waiting at {node!r}")
    steps = [step for step, awaits in waits if not with_data or awaits in ("callback", "child")]
    if with_data and not steps:
        raise Refusal(f"run {run.id} is not waiting for a callback, so it takes no data")
    if with_data and len(steps) > 1 and any(step.id for step in steps):
        raise Refusal(
            f"run {run.id} has {len(steps):,} waits that could take the data. "
            "Send it as a signal, with the id of its request"
        )
    if with_data and len(steps) > 1:
        names = listed([repr(step.node) for step in steps])
        raise Refusal(f"run {run.id} waits at {names}. Name the node that the data is for")
    return steps


def _arrival(run: StoredRun, held: reasons.HoldReason, arrived: Arrived) -> Arrival:
    if not isinstance(held, reasons.CallsInDoubt | reasons.RequestChanged):
        raise Refusal(f"run {run.id} is not held for a call, but because {why_run_is_held(held)}")
    doubted = {call.started.item for call in run.state.step_in_hold(held).journal.in_doubt}
    if others := sorted(set(arrived.items) - doubted):
        raise Refusal(f"run {run.id} has no call in doubt for item {others[0]}")
    reply = None if arrived.reply is None else run.payloads.write_json(arrived.reply)
    return Arrival(arrived.items, reply)


def _check_spelling(run: StoredRun, step: Step, answers: Value) -> None:
    """`verdict` for `Verdict` would leave the field empty, and so might turn a yes into a no."""
    if not is_object(answers):
        return
    keys = form_keys(run, step)
    unanswered = {key.casefold(): key for key in keys if key not in answers}
    for given in answers:
        if given not in keys and (meant := unanswered.get(given.casefold())):
            raise Refusal(f"the form of {step.node} has no field {given!r}. Write {meant!r}")
