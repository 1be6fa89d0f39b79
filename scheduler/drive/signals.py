"""Brings callbacks to runs: requests at a resume URL, and signals that an application sends."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from ...audit.open_requests import number_in
from ...audit.reasons import why_refused
from ...engine import events as e
from ...engine import reasons
from ...engine.body.signals import wait_for
from ...engine.callbacks import nodes_ahead, refusal
from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.outcomes import Deliver
from ...engine.state import RunState
from ...engine.step import Step
from ...engine.workflow import NodeName, Workflow
from ...nodes.builtin.functions import BODY, schemas_of, signals_of
from ...nodes.builtin.functions.fitting import why_unfit
from ...nodes.sdk.items import Item
from ...nodes.sdk.json_input import callback_from
from ...nodes.sdk.values import JsonObject, Value
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.log_format import digest_of
from ...store.rows import Identity
from ..following import Follower
from ..triggers.context import TriggerContext
from ..vault.links import Signer
from .open_run import OpenRun
from .ownership import Ownership

TURN_LIMIT_MS = 60_000


class Callbacks:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self.signer = Signer(ownership.services.key)

    async def look_at(self, identity: Identity) -> TriggerContext:
        """The run as its log has it, for its nodes to examine a request with."""
        return TriggerContext(await OpenRun.load(self._ownership.services, identity))

    def turn_at(self, run_id: str) -> AbstractAsyncContextManager[None]:
        """For requests that act on the outside before they are posted: one at a time, anywhere."""
        return self._ownership.services.turns.in_every_process(f"callback {run_id}", TURN_LIMIT_MS)

    async def post(self, run: StoredRun, callback: e.Callback) -> None:
        """Returns once it is in the run's inbox, with the payloads that were made for it."""
        await self._ownership.post(run.id, Deliver(callback), run.payloads.unsaved)

    async def verdict_on(
        self, follower: Follower, run_id: str, callback: e.Callback
    ) -> e.Event | None:
        """What the run's owner has made of a callback in its inbox. None if the run ended first."""

        def is_verdict(entry: e.Entry) -> bool:
            match entry.event:
                case e.CallbackAccepted(callback=e.Callback(id=name)) | e.CallbackRefused(name):
                    return name == callback.id
                case _:
                    return False

        await self._ownership.delivered(run_id)
        entry = await follower.next(is_verdict)
        return entry and entry.event

    async def signal(
        self,
        run: StoredRun,
        name: str,
        data: Value,
        key: str | None,
        request: str | None = None,
        by: str | None = None,
    ) -> None:
        """Returns once the run's log has it. A repeat with the same key changes nothing.

        `run` has been folded. With `request`, the signal is for that wait and for no other.
        """
        run_id, payloads = run.id, Payloads(run.store, run.identity)
        payloads.check_kept()
        callback_id = self._ownership.services.random_bytes(8).hex()
        said = f"signal {callback_id}" if key is None else f"signal {name!r} {key!r}"
        nodes, state = _waits_for(run.workflow, name), run.state
        ahead = {n: nodes_ahead(run.workflow, state, link) for n, link in state.links.items()}
        links = (number for number in ahead if not ahead[number].isdisjoint(nodes))
        callback = e.Callback(
            callback_id,
            next(links, state.last_link),
            digest_of(run.identity.salt, said.encode()),
            nodes,
            payloads.write_items([Item(data)]),
            step=None if request is None else number_in(run, request),
            is_keyed=key is not None,
            signal=name,
            sender=by,
        )
        reason = refusal(run.workflow, run.state, callback)
        if reason is None and _is_overdue(state, callback, self._ownership.services.clock.now()):
            reason = reasons.NoWaitAhead()
        if reason is None and not run.state.finished:
            _check_data(run, callback, data)
            with Follower(self._ownership.services, run.identity, run.state.seq) as follower:
                await self._ownership.post(run_id, Deliver(callback), payloads.unsaved)
                verdict = await self.verdict_on(follower, run_id, callback)
            if isinstance(verdict, e.CallbackAccepted):
                return
            reason = verdict.reason if isinstance(verdict, e.CallbackRefused) else None
        if not isinstance(reason, reasons.AlreadyAccepted):
            why = why_refused(reason) if reason and not run.state.finished else "the run is over"
            if request is not None and isinstance(reason, reasons.NoWaitAhead):
                why = f"the request {request} is not open. It may have been answered, or timed out"
            raise Refusal(f"run {run_id} does not take the signal {name!r}: {why}")


def _waits_for(workflow: Workflow, name: str) -> tuple[NodeName, ...]:
    """The body of an `async def` workflow may wait for a signal of any name."""
    names = {node.name: signals_of(node) for node in workflow.nodes.values()}
    nodes = (
        node for node, each in names.items() if name in each or workflow.nodes[node].type == BODY
    )
    if waits := tuple(nodes):
        return waits
    known = ", ".join(dict.fromkeys(repr(each) for of in names.values() for each in of)) or "none"
    raise Refusal(f"the workflow {workflow.name!r} has no signal {name!r}. It has {known}")


def _is_overdue(state: RunState, callback: e.Callback, now: Millis) -> bool:
    """The request that it names has timed out, though no worker may have been up to log that."""
    if callback.step is None:
        return False
    step = state.body and state.body.step_for(callback.step)
    step = step or next((each for each in state.active if each.last_number == callback.step), None)
    until = step and step.suspended and step.suspended.until
    return until is not None and until <= now


def check_answer(run: StoredRun, wait: Step, data: Value) -> None:
    """Refuses data that the open wait cannot take."""
    if wait.id and run.state.body:
        name, node = run.state.body.requests[wait.request].signal, None
        schema = run.payloads.items(wait.job.inputs[0].items)[0].json["schema"]
    else:
        node = run.graph.nodes[wait.node]
        name, schema = next(iter(signals_of(node)), None), None
    if name is None:
        callback_from(data)
    else:
        _check_fit(name, schemas_of(node, name) if node else [schema], data)


def _check_data(run: StoredRun, callback: e.Callback, data: Value) -> None:
    """One that comes early must fit one of the waits of its name, if their types are known."""
    state, name = run.state, callback.signal or ""
    waits = [each for each in state.active if each.suspended and each.node in callback.nodes]
    if wait := (state.body and wait_for(state.body, callback)) or next(iter(waits), None):
        check_answer(run, wait, data)
    else:
        nodes = (run.graph.nodes[each] for each in callback.nodes)
        _check_fit(name, [each for node in nodes for each in schemas_of(node, name)], data)


def _check_fit(signal: str, schemas: Sequence[JsonObject | None], data: Value) -> None:
    if all(faults := [why_unfit(each, data) for each in schemas]):
        raise Refusal(f"the data of the signal {signal!r} does not fit: {faults[0]}")
