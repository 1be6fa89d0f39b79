"""One entry into a node: lends it what it needs, and turns what it does into an outcome."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property

import msgspec

from ..engine import outcomes
from ..engine.data import Digest, Millis
from ..engine.errors import Refusal
from ..engine.events import NO_NOTES, Notes
from ..engine.popping import main_input
from ..engine.reasons import ItemsFailed
from ..nodes.attempt import Result, run_node
from ..nodes.context import Context
from ..nodes.errors import Failure, NodeError, UnsupportedError
from ..nodes.host import Answer, Reply, Request
from ..nodes.secrets import Secrets
from ..nodes.values import Value, is_object, stringify
from ..store.interface import Conflict, StoreError
from ..store.rows import Change
from .calls import Calls
from .credentials import AttemptCredentials
from .live_run import LiveRun
from .shared import SharedState, shared_scope, variables

LATEST_WAKE = 253_402_000_000_000
"""The end of the year 9999, past which dates cannot be written."""

logger = logging.getLogger("stepfold")


class Attempt:
    """The `Host` of `nodes.host`."""

    def __init__(self, run: LiveRun, rest: Callable[[], Awaitable[None]]) -> None:
        self.run = run
        self.permissions = run.services.permissions
        self.resources = run.services.resources
        self.secrets = Secrets()
        self._rest = rest
        self._step = run.state.active
        self._waits = 0
        self._shared: SharedState | None = None

    async def outcome(self) -> outcomes.Returned | outcomes.Threw:
        run, job = self.run, self._step.job
        node = run.workflow.nodes[job.node]
        context = Context(
            self, node, self._step.run_index, job.inputs, main_input(run.workflow, job) or 0
        )
        try:
            return self._returned(
                context, await run_node(run.program, context, self._step.handling)
            )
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

    def changes(self) -> list[Change]:
        return self._shared.changes() if self._shared else []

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

    @cached_property
    def credentials(self) -> AttemptCredentials:
        return AttemptCredentials(self.run.services.vault, self.secrets)

    @property
    def shared(self) -> SharedState:
        if self._shared is None:
            self._shared = SharedState(self.run.store, shared_scope(self.run.identity.workflow))
        return self._shared

    @cached_property
    def seed(self) -> str:
        # A retry draws afresh, unless it keeps calls that were made with the earlier draws.
        kept = (call.attempt for call in self._step.calls.values() if not call.repeat)
        return self.run.secret("random", self.run.state.pops, min(kept, default=self._step.attempt))

    def now(self) -> Millis:
        return self.run.services.clock.now()

    def variables(self) -> Mapping[str, str]:
        return variables(self.run.store)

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
    ) -> Reply:
        return await self._calls.call(item, kind, request, send, reply_type, succeeded)

    async def wait(self, until: Millis) -> Answer:
        answers = self._step.answers
        if self._waits == len(answers):
            if until > LATEST_WAKE:
                raise NodeError("Cannot wait until after the year 9999")
            self.run.decide(outcomes.Suspend(max(until, 0)))
            await self._rest()
        resumed = answers[self._waits]
        self._waits += 1
        return Answer(resumed.by, resumed.items and self.run.payloads.items(resumed.items))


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
