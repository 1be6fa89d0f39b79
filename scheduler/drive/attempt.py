"""One entry into a node: lends it what it needs, and turns what it does into an outcome."""

from contextlib import AsyncExitStack
from typing import Literal, NamedTuple

from msgspec import structs

from ...engine import outcomes
from ...engine.order.popping import main_input
from ...engine.reasons import CodeChanged, Unavailable
from ...engine.recovery import CRASHES_BEFORE_SUSPICION
from ...engine.step import Step, StepKey
from ...engine.workflow import NodeName
from ...nodes.sdk.call_policy import Asked, Reply, Request
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import Failure, MisfitError, UnavailableError
from ...nodes.sdk.host import History
from ...nodes.sdk.items import Item
from ...nodes.sdk.values import Value
from ..vault.links import resume_url, step_url
from .host import BaseHost
from .journal.calls import Driving, Used
from .journal.requests import Requests
from .live_run import AttachedWrite, LiveRun, seed_of
from .results import NodeOutcome, outcome_of, threw

TURN_LIMIT_MS = 3_600_000

Ending = NodeOutcome | outcomes.Hold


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
        self._seen: dict[str, Value] = {}
        self._used: Used = None
        self._has_earlier_calls = bool(step.journal.calls)

    async def outcome(self) -> Ending:
        run, job = self._live, self._step.job
        if self._step.id:
            return await self._requested_outcome()
        node = run.workflow.nodes[job.node]
        if node.name in run.workflow.attachments:
            self._used = ()
        context = Context(
            self, node, self._step.run_index, job.inputs, main_input(run.workflow, job) or 0
        )
        try:
            outcome = await outcome_of(run.program, context, self._step.handling)
        except UnavailableError as error:
            self._shared = None
            return self._hold(error)
        if isinstance(outcome, outcomes.Threw) and not context.shares_on_failure:
            self._shared = None
        self.shares_between_tries = context.shares_between_tries
        return outcome if isinstance(outcome, outcomes.Cancel) else self._with_state(outcome)

    async def _requested_outcome(self) -> Ending:
        step, payloads = self._step, self.run.payloads
        try:
            value = await self._driver.work_for(step.request)(self)
            return outcomes.Returned(step.id, (await payloads.store_items([Item(value)]),))
        except UnavailableError as error:
            return self._hold(error)
        except Exception as error:
            return threw(step.key, error, payloads)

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

    def _with_state(self, outcome: outcomes.Returned | outcomes.Threw) -> Ending:
        """Notes what the node has done with its sub-nodes, and with the state that runs share."""
        is_returned = isinstance(outcome, outcomes.Returned)
        has_written = is_returned and self._shared is not None and self._shared.has_changed_common
        if not (has_written or self._seen or self._used is not None):
            return outcome
        seen = self.run.payloads.write_json(self._seen) if self._seen else None
        notes = structs.replace(outcome.notes, has_written=has_written, seen=seen, used=self._used)
        return structs.replace(outcome, notes=notes)

    # What the node may use

    @property
    def seed(self) -> str:
        self._seed = self._seed or seed_of(self._live.identity.salt, *self._step.draws)
        return self._seed

    def note_state(self, name: str, value: Value) -> None:
        if not self._has_earlier_calls:  # those may rest on what the state was then
            self._seen.setdefault(name, value)

    def note_use(self, sub_node: NodeName) -> None:
        if self._used is not None and sub_node not in self._used:
            self._used += (sub_node,)

    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        run, step = self._live, self._step
        listener = run.program.listener(step.node)
        if listener and listener.has_own_address and not step.journal.began_in_format_1:
            return step_url(run.services, run.id, step.last_number, kind)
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
        self._live.attached_writes.append(AttachedWrite(changes=changes))
        await self._live.commit()

    @property
    def history(self) -> History:
        return self.step

    @property
    def step(self) -> Requests:
        self._requests = self._requests or Requests(self._live, self._step, self._driver)
        return self._requests

    async def _make(self, asked: Asked[Request, Reply]) -> Reply:
        return await self.step.caller.make(asked, self._used)
