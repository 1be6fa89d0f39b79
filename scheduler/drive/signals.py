"""Brings callbacks to runs: requests at a resume URL, and signals that an application sends."""

from ...audit.reasons import why_refused
from ...engine import events as e
from ...engine import reasons
from ...engine.callbacks import nodes_ahead, refusal
from ...engine.errors import Refusal
from ...engine.outcomes import Deliver
from ...engine.workflow import NodeName, Workflow
from ...nodes.builtin.functions import SIGNAL
from ...nodes.sdk.items import Item
from ...nodes.sdk.values import Value
from ...runs.run import StoredRun
from ...store.log_format import digest_of
from ...store.rows import Identity
from ..following import Follower
from ..triggers.context import TriggerContext
from ..vault.links import Signer
from .open_run import OpenRun
from .ownership import Ownership


class Callbacks:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self.signer = Signer(ownership.services.key)

    async def look_at(self, identity: Identity) -> TriggerContext:
        """The run as its log has it, for its nodes to examine a request with."""
        return TriggerContext(await OpenRun.load(self._ownership.services, identity))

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

    async def signal(self, run_id: str, name: str, data: Value, key: str | None) -> None:
        """Returns once the run's log has it. A repeat with the same key changes nothing."""
        run = self._ownership.stored(run_id).glance()
        run.payloads.check_kept()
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
            run.payloads.write_items([Item(data)]),
            is_keyed=key is not None,
        )
        reason = refusal(run.workflow, run.state, callback)
        if reason is None and not run.state.finished:
            with Follower(self._ownership.services, run.identity, run.state.seq) as follower:
                await self.post(run, callback)
                verdict = await self.verdict_on(follower, run_id, callback)
            if isinstance(verdict, e.CallbackAccepted):
                return
            reason = verdict.reason if isinstance(verdict, e.CallbackRefused) else None
        if not isinstance(reason, reasons.AlreadyAccepted):
            why = why_refused(reason) if reason and not run.state.finished else "the run is over"
            raise Refusal(f"run {run_id} does not take the signal {name!r}: {why}")


def _waits_for(workflow: Workflow, name: str) -> tuple[NodeName, ...]:
    waits = (node for node in workflow.nodes.values() if node.type == SIGNAL)
    names = {node.name: node.parameters.get("signal") for node in waits}
    if name not in names.values():
        known = ", ".join(dict.fromkeys(map(repr, names.values()))) or "none"
        raise Refusal(f"the workflow {workflow.name!r} has no signal {name!r}. It has {known}")
    return tuple(node for node, each in names.items() if each == name)
