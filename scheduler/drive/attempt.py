"""One entry into a node: lends it what it needs, and turns what it does into an outcome."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Literal, NamedTuple

from msgspec import structs

from ...engine import outcomes
from ...engine.data import Batch
from ...engine.errors import Refusal
from ...engine.events import NO_NOTES, Notes
from ...engine.order.popping import main_input
from ...engine.reasons import CodeChanged, ItemsFailed, Unavailable
from ...engine.recovery import CRASHES_BEFORE_SUSPICION
from ...engine.step import Step, StepKey
from ...nodes.attempt import Result, run_node
from ...nodes.sdk.body_host import BodyCanceled
from ...nodes.sdk.call_policy import ACTS, CallPolicy, Reply, Request, any_reply
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import Failure, MisfitError, NodeError, UnavailableError, UnsupportedError
from ...nodes.sdk.host import History
from ...nodes.sdk.items import Item
from ...nodes.sdk.threads import MANY_ITEMS, empty_slowly, in_thread, in_thread_if, large_work
from ...nodes.sdk.values import Value, is_object, stringify
from ...store.interface import Conflict, StoreError
from ...store.rows import Write
from ..vault.links import resume_url
from .host import BaseHost
from .journal.calls import Asked, Driving
from .journal.requests import Requests
from .live_run import AttachedWrite, LiveRun

TURN_LIMIT_MS = 3_600_000

Ending = outcomes.Returned | outcomes.Threw | outcomes.Hold | outcomes.Cancel

logger = logging.getLogger("stepfold")


class Turn(NamedTuple):
    """One that a step has. Its node takes it, and the driver gives it back."""

    held: AsyncExitStack
    outlasts_a_try: bool


class Attempt(BaseHost):
    """The `Host` of a node that runs as a step."""

    shares_between_tries = False

    def __init__(
        self, run: LiveRun, step: Step, driver: Driving, turns: dict[StepKey, Turn]
    ) -> None:
        super().__init__(run.view)
        self._live = run
        self._turns = turns
        self._requests: Requests | None = None
        self._driver = driver
        self._step = step

    async def outcome(self) -> Ending:
        run, job = self._live, self._step.job
        if self._step.id:
            return await self._requested_outcome()
        node = run.workflow.nodes[job.node]
        context = Context(
            self, node, self._step.run_index, job.inputs, main_input(run.workflow, job) or 0
        )
        if not context.is_large:
            return await self._outcome(context)
        with large_work:
            outcome = await self._outcome(context)
            await in_thread(context.free)
            return outcome

    async def _requested_outcome(self) -> Ending:
        step, payloads = self._step, self.run.payloads
        try:
            value = await self._driver.work_for(step.request)(self)
            return outcomes.Returned(step.id, (await payloads.store_items([Item(value)]),))
        except UnavailableError as error:
            return self._hold(error)
        except Exception as error:
            return self._threw(error)

    async def _outcome(self, context: Context) -> Ending:
        node, payloads = context.node, self.run.payloads
        try:
            result = await run_node(self._live.program, context, self._step.handling)
            if result.outputs is None:
                return self._returned(context, result, None)
            outputs: list[Batch] = []
            for items in result.outputs:
                outputs.append(await payloads.store_items(items))
                if len(items) > MANY_ITEMS:
                    await in_thread(empty_slowly, [items])
            return self._returned(context, result, tuple(outputs))
        except UnavailableError as error:
            self._shared = None
            return self._hold(error)
        except BodyCanceled as canceled:
            return outcomes.Cancel(str(canceled), force=True)
        except Exception as error:
            threw = self._threw(error)
        if not context.shares_on_failure:
            self._shared = None
        passed_on: tuple[Batch, ...] = ()
        if node.continues_on_error:
            items = await in_thread_if(context.is_large, context.copy_of, context.fed[0])
            passed_on = (await payloads.store_items(items),)
        console = payloads.write_json(context.console) if context.console else None
        return structs.replace(threw, passed_on=passed_on, console=console)

    def _threw(self, error: Exception) -> outcomes.Threw:
        step, failure = self._step.key, self.run.payloads.write_json(_failure_of(error))
        if isinstance(error, NodeError):
            return outcomes.Threw(step, failure, is_final=error.is_final, causes=error.causes)
        return outcomes.Threw(step, failure)

    def _hold(self, error: UnavailableError) -> outcomes.Hold:
        run, node = self._live, self._step.node
        if not isinstance(error, MisfitError):
            is_on_trial = run.services.settings.role == "alone"
            is_suspect = is_on_trial and run.state.crashes >= CRASHES_BEFORE_SUSPICION
            return outcomes.Hold(Unavailable(node, str(error), is_suspect))
        run.services.misfits[run.id] = run.state.pops
        details = run.payloads.write_json(Failure(error.details))
        reason = CodeChanged(node, str(error), details, error.expected, error.found, error.step)
        return outcomes.Hold(reason)

    def _returned(
        self, context: Context, result: Result, outputs: tuple[Batch, ...] | None
    ) -> outcomes.Returned:
        notes = self._notes(context)
        self.shares_between_tries = context.shares_between_tries
        if not result.errors or context.final_items >= {item for item, _ in result.errors}:
            return outcomes.Returned(context.node.name, outputs, notes)
        rejected = {item for item, _ in result.errors} - context.failed_items
        failed = ItemsFailed(len(result.errors), tuple(sorted(rejected)))
        first = self.run.payloads.write_json(Failure(_message_of(result.errors[0][1])))
        return outcomes.Returned(context.node.name, outputs, notes, failed, first)

    def _notes(self, context: Context) -> Notes:
        has_written = self._shared is not None and self._shared.has_changed_common
        if (
            context.memory is None
            and context.labels is None
            and not (context.console or has_written)
        ):
            return NO_NOTES
        write = self.run.payloads.write_json
        return Notes(
            None if context.memory is None else write(context.memory),
            context.has_items_left,
            None if context.labels is None else write(context.labels),
            self.run.payloads.write_json(context.console) if context.console else None,
            has_written,
        )

    # What the node may use

    @property
    def seed(self) -> str:
        # A retry draws afresh, unless it keeps calls that were made with the earlier draws.
        if not self._seed:
            step = self._step
            calls = step.journal.calls.values()
            kept = (call.attempt for call in calls if not call.repeat or call.is_to_be_resent)
            self._seed = self._live.secret("random", step.number, min(kept, default=step.attempt))
        return self._seed

    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        run = self._live
        run.decide(outcomes.ReadLink(self._step.node))
        return resume_url(run.services, run.id, run.state.link_at(self._step.job.rank).number, kind)

    async def take_turn(self, name: str, *, in_every_process: bool = False) -> None:
        if self._step.node not in self._turns:
            turns = self.run.services.turns
            taken = (
                turns.in_every_process(name, TURN_LIMIT_MS)
                if in_every_process
                else turns.in_this_process(name)
            )
            held = AsyncExitStack()
            await held.enter_async_context(taken)
            self._turns[self._step.node] = Turn(held, outlasts_a_try=in_every_process)

    async def prepare_to_write(self) -> None:
        """If a change to shared state is refused, the driver goes back to the log. So all that
        has happened must be there, and no call of another step may be left in doubt by that."""
        run, node = self._live, self._step.node
        await run.commit()
        while landed := next((at for at, by in run.calls_in_flight.items() if by != node), None):
            if node in self._turns and not self._turns[node].outlasts_a_try:
                await self._turns.pop(node).held.aclose()  # other runs need not wait meanwhile
            await landed.wait()

    async def commit_shared(self) -> None:
        if len(self._live.state.steps) > 1:
            await self.prepare_to_write()
        changes, self._shared = self.changes(), None
        self._live.attached_writes.append(AttachedWrite(Write(changes=changes)))
        await self._live.commit()

    @property
    def history(self) -> History:
        return self.step

    @property
    def step(self) -> Requests:
        self._requests = self._requests or Requests(self._live, self._step, self._driver)
        return self._requests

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
        asked = Asked(item, kind, request, send, reply_type, succeeded, policy)
        return await self.step.caller.make(asked)


def _failure_of(error: BaseException) -> Failure:
    match error:
        case BaseExceptionGroup():
            causes: tuple[BaseException, ...] = error.exceptions  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
            return _failure_of(causes[0])
        case Conflict() | StoreError():
            raise error  # not the node's fault, so it is entered again
        case NodeError():
            return error.failure
        case UnsupportedError() | Refusal():
            return Failure(str(error))
        case RecursionError():
            return Failure("The data is nested too deeply")
        case _:
            logger.debug("A node raised an unexpected error", exc_info=error)
            return Failure(f"{type(error).__name__}: {error}")


def _message_of(error: Value) -> str:
    message = error.get("message", error) if is_object(error) else error
    return message if isinstance(message, str) else stringify(message)
