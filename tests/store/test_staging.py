"""A large write is made in small commits, and leaves nothing behind if it is never finished."""

from contextlib import closing

import pytest

from stepfold.scheduler.upkeep.pruning import drop_abandoned
from stepfold.store import open_store, removing, staging
from stepfold.store.interface import Conflict, write_now
from stepfold.store.rows import Append, Deferred, Identity, Post, Summary, Write

PAYLOADS = {f"digest {n}": bytes([n]) * 60 for n in range(6)}


@pytest.fixture
def store(location, monkeypatch):
    monkeypatch.setattr(staging, "STAGE_BYTES", 100)
    with closing(open_store(location, "create")) as store:
        yield store


def new_run(payloads, status="running"):
    identity = Identity("run", b"salt", "w", "w", "cli", 0)
    return Write([Append(identity, None, 0, [], Summary(status, 1, 0, None, 0, None), payloads)])


def test_the_run_appears_only_once_all_its_payloads_are_there(store):
    deferred = {name: Deferred(len(data), data.__bytes__) for name, data in PAYLOADS.items()}
    seen = []
    for stage in staging.in_stages(store, new_run(deferred)):
        write_now(store, stage)
        seen.append((len(store.digests("run")), store.run("run") is not None))
    assert seen == [(2, False), (4, False), (6, False), (6, True)]
    assert {name: store.payload("run", name) for name in PAYLOADS} == PAYLOADS
    assert removing.STRAYS.all(store) == {}


def test_what_a_dead_process_staged_is_deleted_in_time(store, monkeypatch):
    stages = staging.in_stages(store, new_run(PAYLOADS))
    write_now(store, next(stages))
    drop_abandoned(store)
    assert len(store.digests("run")) == 2

    monkeypatch.setattr(removing, "ABANDONED_AFTER_MS", -1000)
    drop_abandoned(store)
    assert (store.digests("run"), removing.STRAYS.all(store)) == ([], {})
    with pytest.raises(Conflict):  # it was only frozen, and must not create a run with gaps
        write_now(store, next(stages))


def test_nothing_is_staged_for_a_run_that_has_finished(store):
    write_now(store, new_run({}, "success"))
    for stage in staging.in_stages(store, Write(posts=[Post("run", b"{}", PAYLOADS)])):
        write_now(store, stage)
    assert store.digests("run") == []
