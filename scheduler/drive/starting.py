"""Opens a new run's log."""

from base64 import b32hexencode
from collections.abc import Sequence
from hashlib import sha256

from msgspec import structs

from ...engine.data import ONE_EMPTY_ITEM, Batch, Millis
from ...engine.decide import begin
from ...engine.events import RULES_VERSION, Parent, Reuse, RunStarted, Tick
from ...nodes.sdk.items import Item
from ...store.interface import Store
from ...store.rows import Change, Identity
from ...store.sticky_notes import noting
from ..plans import Plan
from ..services import RandomBytes, Services
from ..shared import static_data
from ..shared.state import SharedState, trial_name
from ..tracing.context import kept_of
from .live_run import AttachedWrite, LiveRun
from .open_run import OpenRun

SALT_BYTES = 16


def new_run_id(now: Millis, random_bytes: RandomBytes) -> str:
    """Sixteen characters that sort by time, so that new runs lie together on disk."""
    number = (now % 2**42) << 38 | int.from_bytes(random_bytes(5)) >> 2
    return b32hexencode(number.to_bytes(10)).decode().lower()


def draft_run(services: Services, plan: Plan, mode: str, salt: bytes | None = None) -> OpenRun:
    """A run that has not begun. It has an id already, and files can be put in it."""
    workflow, now = plan.program.workflow, services.clock.now()
    run_id = new_run_id(now, services.random_bytes)
    salt = salt or services.random_bytes(SALT_BYTES)
    return OpenRun(services, Identity(run_id, salt, workflow.id, workflow.name, mode, now), plan)


def begin_run(
    draft: OpenRun,
    items: Sequence[Item] | Batch | None,
    *,
    key: str | None = None,
    parent: Parent | None = None,
    tick: Tick | None = None,
    reuse: Reuse | None = None,
    private_to: str | None = None,
    by: str | None = None,
    traceparent: str | None = None,
    changes: Sequence[Change] = (),
) -> LiveRun:
    """The run exists only in memory until its first commit.

    It is stored only if its key is free and those changes can be made with it.
    """
    plan, payloads, run = draft.plan, draft.payloads, LiveRun(draft)
    assert plan is not None
    if key is not None or parent:
        run.log.identity = structs.replace(run.identity, key=key, parent=parent and parent.run)
    if plan.is_trial:
        private_to = trial_name(run.id)
        changes = [*changes, *_seeding(run.store, plan, private_to)]
    pinned = {
        node: payloads.write_items([each.to_item(payloads) for each in pins])
        for node, pins in plan.pinned.items()
        if items is None or node != plan.start
    }
    fed = ONE_EMPTY_ITEM if items is None else items
    started = RunStarted(
        workflow=plan.hash,
        rules=RULES_VERSION,
        mode=run.identity.mode,
        node=plan.start,
        input=fed if isinstance(fed, Batch) else payloads.write_items(fed),
        timezone=plan.timezone,
        max_steps=run.services.settings.max_steps,
        until=plan.until,
        pinned=pinned,
        key=None if key is None else payloads.write_json(key),
        is_deployed=plan.deployed is not None,
        parent=parent,
        tick=tick,
        reuse=reuse,
        private_to=private_to,
        by=by,
        traceparent=traceparent and kept_of(traceparent),
    )
    run.append(*begin(started))

    if key is not None:
        record = _key_record(run.identity.workflow, key, plan.is_trial)
        changes = [*changes, Change(*record, run.id.encode(), 0)]
    if plan.notes:
        changes = [*changes, *noting(run.store, plan.hash, plan.notes)]
    if changes or plan.to_store:
        run.attached_writes.append(AttachedWrite(workflows=plan.to_store, changes=[*changes]))
    return run


def run_with_key(store: Store, workflow_id: str, key: str, is_trial: bool = False) -> str | None:
    """A trial does not use up a key for real runs, and does not repeat what one of them did."""
    record = store.record(*_key_record(workflow_id, key, is_trial=False))
    if record is None and is_trial:
        record = store.record(*_key_record(workflow_id, key, is_trial=True))
    return record and record.value.decode()


def first_static_data(store: Store, plan: Plan) -> list[Change]:
    """Brings the static data of a workflow's file along, unless its runs have their own by now.

    A trial gets it as it begins, in its private copy.
    """
    return [] if plan.is_trial else _seeding(store, plan, None)


def _seeding(store: Store, plan: Plan, private_to: str | None) -> list[Change]:
    shared = SharedState(store, plan.program.workflow.id, private_to)
    static_data.seed(shared, plan.static_data)
    return shared.changes()


def _key_record(workflow_id: str, key: str, is_trial: bool) -> tuple[str, str]:
    """Hashed, since it outlives the run's data."""
    scope = f"trial keys/{workflow_id}" if is_trial else f"keys/{workflow_id}"
    return scope, sha256(key.encode(errors="surrogatepass")).hexdigest()
