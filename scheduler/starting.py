"""Opens a new run's log."""

import os
from base64 import b32hexencode
from collections.abc import Callable, Sequence

import msgspec

from ..audit.payloads import Payloads
from ..engine.data import ONE_EMPTY_ITEM, Millis
from ..engine.decide import begin
from ..engine.events import RULES_VERSION, RunStarted
from ..nodes.items import Item
from ..store.interface import Store
from ..store.rows import Change, Identity, Write
from .live_run import LiveRun
from .plans import Plan
from .services import Services
from .shared import shared_scope

SALT_BYTES = 16

Items = Sequence[Item] | Callable[[Payloads], Sequence[Item]]
"""A trigger's items, or what makes them once there is somewhere to put their files."""


def new_run_id(now: Millis) -> str:
    """Sixteen characters that sort by time, so that new runs lie together on disk."""
    number = (now % 2**42) << 38 | int.from_bytes(os.urandom(5)) >> 2
    return b32hexencode(number.to_bytes(10)).decode().lower()


def run_with_key(store: Store, workflow_id: str, key: str) -> str | None:
    record = store.record(_key_scope(workflow_id), key)
    return record and record.value.decode()


def open_run(
    services: Services, plan: Plan, mode: str, items: Items | None, key: str | None = None
) -> LiveRun:
    """The run exists only in memory until its first commit, which fails if the key is taken."""
    workflow, now = plan.program.workflow, services.clock.now()
    run_id = new_run_id(now)
    identity = Identity(
        run_id, run_id, os.urandom(SALT_BYTES), workflow.id, workflow.name, mode, now, key
    )
    run = LiveRun(services, identity, plan.program)
    payloads = run.payloads

    given = items(payloads) if callable(items) else items
    pinned = {
        node: payloads.write_items([each.to_item(payloads) for each in pins])
        for node, pins in plan.pinned.items()
        if given is None or node != plan.start
    }
    workflow_hash, body = plan.stored
    started = RunStarted(
        workflow=workflow_hash,
        rules=RULES_VERSION,
        mode=mode,
        node=plan.start,
        input=ONE_EMPTY_ITEM if given is None else payloads.write_items(given),
        timezone=plan.timezone,
        seed=run_id,
        max_steps=services.settings.max_steps,
        until=plan.until,
        pinned=pinned,
        key=None if key is None else payloads.write_json(key),
    )
    run.append(*begin(started))

    claim_key = [] if key is None else [Change(_key_scope(workflow.id), key, run_id.encode(), 0)]
    run.alongside.append(Write(workflows={workflow_hash: body}, changes=claim_key))
    return run


def first_static_data(store: Store, plan: Plan) -> list[Change]:
    """Brings the static data of a workflow's file along, unless its runs have their own by now."""
    scope = shared_scope(plan.program.workflow.id)
    return [
        Change(scope, f"static/{name}", msgspec.json.encode(value), after_version=0)
        for name, value in plan.static_data.items()
        if value and store.record(scope, f"static/{name}") is None
    ]


def _key_scope(workflow_id: str) -> str:
    return f"keys/{workflow_id}"
