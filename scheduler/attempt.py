"""One entry into a node: lends it what it needs, and turns what it does into an outcome."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

import msgspec

from ..engine import outcomes
from ..engine.data import Digest, Millis, Task
from ..engine.errors import Refusal
from ..engine.events import NO_NOTES, Awaited, Notes, Replied
from ..engine.popping import main_input
from ..engine.reasons import ItemsFailed, Unavailable
from ..engine.workflow import NodeName
from ..nodes.attempt import Result, run_node
from ..nodes.context import Context
from ..nodes.errors import Failure, NodeError, UnavailableError, UnsupportedError
from ..nodes.host import Answer, Asker, Callee, ChildResult, Reply, Request
from ..nodes.items import Item
from ..nodes.values import Value, is_object, stringify
from ..store.interface import Conflict, StoreError
from .answers import Answers
from .calls import Calls
from .children import start_child
from .live_run import LiveRun
from .onlooker import Onlooker

LATEST_WAKE = 253_402_000_000_000
"""The end of the year 9999, past which dates cannot be written."""

logger = logging.getLogger("stepfold")


StepAside = Callable[[outcomes.Suspend | outcomes.Ask], Awaitable[None]]
"""Returns once the node may go on, unless the run is let go first."""


class Attempt(Onlooker):
    """The `Host` of a node that runs as a step."""

    turn: asyncio.Lock | None = None
    """The driver releases it."""

    def __init__(self, run: LiveRun, step_aside: StepAside) -> None:
        super().__init__(run)
        self._step_aside = step_aside
        self._step = run.state.active
        self._waits = 0

    async def outcome(self) -> outcomes.Returned | outcomes.Threw | outcomes.Hold:
        run, job = self.run, self._step.job
        node = run.workflow.nodes[job.node]
        context = Context(
            self, node, self._step.run_index, job.inputs, main_input(run.workflow, job) or 0
        )
        try:
            return self._returned(
                context, await run_node(run.program, context, self._step.handling)
            )
        except UnavailableError as error:
            self._shared = None
            return outcomes.Hold(Unavailable(node.name, str(error)))
        except Exception as error:
            failure = _failure_of(error)
        if not context.shares_on_failure:
            self._shared = None
        passed_on = [context.copy_of(job.inputs[0])] if node.continues_on_error else []
        return outcomes.Threw(
            self._store_masked(failure),
            tuple(run.payloads.write_items(items) for items in passed_on),
            self._store_masked(context.console) if context.console else None,
        )

    def _returned(self, context: Context, result: Result) -> outcomes.Returned:
        payloads = self.run.payloads
        notes = self._notes(context)
        if result.outputs is None:
            return outcomes.Returned(None, notes)
        outputs = tuple([payloads.write_items(items) for items in result.outputs])
        if not result.errors:
            return outcomes.Returned(outputs, notes)
        rejected = {item for item, _ in result.errors} - context.failed_items
        failed = ItemsFailed(len(result.errors), tuple(sorted(rejected)))
        first = self._store_masked(Failure(_message_of(result.errors[0][1])))
        return outcomes.Returned(outputs, notes, failed, first)

    def _notes(self, context: Context) -> Notes:
        if context.memory is None and context.labels is None and not context.console:
            return NO_NOTES
        write = self.run.payloads.write_json
        return Notes(
            None if context.memory is None else write(context.memory),
            context.has_items_left,
            None if context.labels is None else write(context.labels),
            self._store_masked(context.console) if context.console else None,
        )

    def _store_masked(self, value: object) -> Digest:
        return self.run.payloads.write_json(self.secrets.mask(msgspec.to_builtins(value)))

    # What the node may use

    def _draw_seed(self) -> str:
        # A retry draws afresh, unless it keeps calls that were made with the earlier draws.
        step = self._step
        kept = (call.attempt for call in step.calls.values() if not call.repeat)
        return self.run.secret("random", step.number, min(kept, default=step.attempt))

    @property
    def asker(self) -> Asker | None:
        if (asked := self._step.job.asked) is None:
            return None
        step = self.run.state.askers[-1]
        return Asker(asked.by, step.run_index, step.job.inputs, asked.item)

    async def take_turn(self, name: str) -> None:
        if self.turn is None:
            turn = self.run.services.turns.setdefault(name, asyncio.Lock())
            await turn.acquire()
            self.turn = turn

    @cached_property
    def _calls(self) -> Calls:
        return Calls(self.run, self.secrets)

    async def call(
        self,
        item: int,
        kind: str,
        request: Request,
        send: Callable[[Request, str], Awaitable[Reply]],
        reply_type: type[Reply],
        succeeded: Callable[[Reply], bool],
        *,
        only_reads: bool = False,
        address_of: Callable[[Request], str] | None = None,
    ) -> Reply:
        return await self._calls.call(
            item,
            kind,
            request,
            send,
            reply_type,
            succeeded,
            only_reads=only_reads,
            address_of=address_of,
        )

    async def wait(self, until: Millis) -> Answer:
        return await self._wait(until, "time", None)

    async def wait_for_callback(self, until: Millis | None, details: object) -> Answer:
        return await self._wait(until, "callback", details)

    async def _wait(self, until: Millis | None, awaits: Awaited, details: object) -> Answer:
        run, wakings = self.run, self._step.wakings
        if self._waits == len(wakings):
            if until is not None and until > LATEST_WAKE:
                raise NodeError("Cannot wait until after the year 9999")
            stored = None if details is None else run.payloads.write_json(details)
            await self._step_aside(outcomes.Suspend(until and max(until, 0), awaits, stored))
        resumed = wakings[self._waits]
        self._waits += 1
        return Answer(resumed.by, resumed.items and run.payloads.items(resumed.items))

    async def reply(self, reply: object, *, with_wait: bool = False) -> None:
        # What a node says before a wait that has ended, it has said before.
        if self._waits == len(self._step.wakings):
            self.run.append(Replied(self._step.job.node, self.run.payloads.write_json(reply)))
            if not with_wait:
                await self.run.commit()

    async def call_workflow(
        self, item: int, callee: Callee, items: Sequence[Item], *, wait: bool = True
    ) -> ChildResult:
        call = await start_child(self.run, self._calls, item, callee, items, wait)
        if call.finished is None:
            await self._step_aside(outcomes.Suspend(None, "child"))
        assert call.finished is not None
        return msgspec.json.decode(self.run.payloads.read(call.finished.reply), type=ChildResult)

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        write = self.run.payloads.write_items
        asked = [outcomes.Question(node, item, write(items)) for node, item, items in questions]
        if unanswered := self._answers.lacking(asked):
            await self._step_aside(outcomes.Ask(unanswered))
        return [self._answers.take(question) for question in asked]

    @cached_property
    def _answers(self) -> Answers:
        return Answers(self._step)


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
