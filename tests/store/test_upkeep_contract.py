"""What every kind of store must do for `prune`, `erase`, `backup` and the metrics."""

from contextlib import closing

import pytest
from msgspec import structs

from stepfold.engine.data import ONE_EMPTY_ITEM
from stepfold.engine.events import RunStarted
from stepfold.scheduler.upkeep.commits import Pace
from stepfold.scheduler.upkeep.pruning import Retention, prune
from stepfold.store import open_store
from stepfold.store.interface import Conflict, StoreError
from stepfold.store.log_format import encode_event
from stepfold.store.rows import IMPORTS, Census, Change, Post, RunFilter, Write
from stepfold.store.tables import BYTES_PER_REMOVAL, EVENTS_PER_REMOVAL
from support.rows import stored_run


@pytest.fixture
def store(location):
    with closing(open_store(location, "create")) as opened:
        yield opened


def write(store, *appends, **parts):
    return store.write([Write(list(appends), **parts)], 5)[0]


def test_a_deleted_run_leaves_nothing_and_takes_nothing_of_another(store):
    write(store, stored_run("a"), stored_run("b"), changes=[Change("keys", "k", b"a")])
    assert write(store, deletions=["a", "never there"]) is None
    store.reclaim()
    assert (store.run("a"), list(store.events("a")), store.digests("a")) == (None, [], [])
    assert (len(list(store.events("b"))), store.payload("b", "d")) == (1, b"data")
    assert store.record("keys", "k").value == b"a"


@pytest.mark.parametrize(("pieces", "events"), [(5, 1), (1, 2 * EVENTS_PER_REMOVAL + 1)])
def test_a_large_run_is_pruned_in_small_commits_which_outlast_a_crash(store, pieces, events):
    def left():
        return len(store.digests("large")) + len(list(store.events("large")))

    large, pace = stored_run("large"), Pace(sleep=lambda _: seen.append(left()))
    large.payloads = {str(n): bytes(BYTES_PER_REMOVAL // 2) for n in range(pieces)}
    large.events = [large.events[0]._replace(seq=n + 1) for n in range(events)]
    write(store, stored_run("waiting", "waiting"), large)
    seen = [left()]
    next(prune(store, Retention(keep=0), 0, pace))  # and it goes no further
    assert store.run("large") is None
    seen.append(left())
    assert list(prune(store, Retention(keep=0), 0, pace)) == []
    assert (len(set(seen)), left(), store.records("staging")) == (4, 0, {})
    assert store.payload("waiting", "d") == b"data"


def test_an_erased_run_keeps_only_its_events_and_summary(store):
    run = stored_run("a", key="secret")
    write(store, run, stored_run("b", key="other"))
    assert write(store, erasures=["a"]) is None
    store.scrub()
    row = store.run("a")
    assert row.identity == structs.replace(run.identity, salt=b"", key=None)
    assert (row.summary, list(store.events("a")), store.digests("a")) == (
        run.summary,
        run.events,
        [],
    )
    assert (store.run("b").identity.key, store.payload("b", "d")) == ("other", b"data")


@pytest.mark.parametrize("part", ["deletions", "erasures"])
@pytest.mark.parametrize("status", ["new", "running", "waiting"])
def test_an_unfinished_run_is_neither_deleted_nor_erased(store, part, status):
    write(store, stored_run("a"), stored_run("b", status))
    assert isinstance(write(store, **{part: ["a", "b"]}), Conflict)
    assert store.payload("a", "d") == store.payload("b", "d") == b"data"


def test_runs_are_found_by_salt_and_by_their_last_event(store):
    write(store, stored_run("a", at=10, salt=b"\x00x"), stored_run("b", at=20))
    for matching in (RunFilter(salts=(b"\x00x", b"none")), RunFilter(idle_since=20)):
        assert [row.identity.id for row in store.runs(matching)] == ["a"]


def test_the_census_follows_every_change(store):
    assert store.census(0) == Census({}, {}, 0)
    write(
        store,
        stored_run("done"),
        stored_run("due", "waiting", wake_at=50),
        stored_run("later", "waiting", wake_at=51),
        stored_run("held", "new", held="Queued"),
        structs.replace(stored_run("owned", "running", wake_at=0), release=False),
    )
    statuses = {"success": 1, "waiting": 2, "new": 1, "running": 1}
    assert store.census(50) == Census(statuses, {"Queued": 1}, 1)
    write(store, stored_run("owned", "waiting", held="Restored", seq=2), deletions=["done"])
    assert store.census(51) == Census({"waiting": 3, "new": 1}, {"Queued": 1, "Restored": 1}, 2)


def test_runs_are_counted_in_windows_and_by_their_holds_and_timers(store):
    write(
        store,
        stored_run("a", "waiting", wake_at=70, workflow_name="Nightly Sync"),
        stored_run("b", "new", held="Queued", at=2000),
        stored_run("c", "new", held="Queued", workflow_name="Renamed"),
        stored_run("d", "waiting", held="Restored"),
        structs.replace(stored_run("e", "waiting", wake_at=60), release=False),
        structs.replace(stored_run("f", "running", wake_at=0), release=False),
        stored_run("g", "waiting", wake_at=80),
    )
    assert store.holds() == [("Queued", "flow", "Renamed", 2), ("Restored", "flow", "Flow", 1)]
    assert [row.identity.id for row in store.next_timers(2)] == ["e", "a"]
    edges = [[run for _, run in store.windows(RunFilter(before=b), 3)] for b in (None, "d", "c")]
    assert edges == [["d", "a", None], ["a", None], [None]]
    for matching, expected in [
        (next(store.windows(RunFilter(before="e"), 2))[0], "dc"),
        (RunFilter(is_held=True), "dcb"),
        (RunFilter(held="Queued", ids=("a", "b")), "b"),
        (RunFilter(workflow_like="%ly%sync%"), "a"),
        (RunFilter(active_since=2000), "b"),
    ]:
        assert "".join(row.identity.id for row in store.runs(matching)) == expected
        assert store.count(matching) == len(expected)


def test_the_last_success_is_the_last_real_run_to_end_well(store):
    trial = stored_run("trial", at=9)
    started = RunStarted("w", 1, "cli", "Start", ONE_EMPTY_ITEM, "UTC", 1, private_to="trial:trial")
    trial.events[0] = trial.events[0]._replace(body=encode_event(started).decode())
    write(
        store,
        stored_run("failed", "error", at=8),
        stored_run("other", at=1, workflow="other"),
        stored_run("failed-fork", "error", at=9, mode="fork"),
        stored_run("fork", at=9, mode="fork"),
        *(stored_run(f"imported-{n}", at=9) for n in range(4)),
        trial,
        changes=[Change(IMPORTS, f"imported-{n}", b"") for n in range(4)],
    )
    write(store, stored_run("retry-of-fork", at=9, mode="retry", origin="failed-fork"))
    assert store.last_successes(["flow", "other", "none"]) == {"other": ("other", 1)}
    write(store, stored_run("retry", at=5, mode="retry", origin="failed"))
    write(store, stored_run("stored-later", at=4))
    assert store.last_successes(["flow"]) == {"flow": ("retry", 5)}


def test_a_copy_is_a_private_store_with_everything_in_it(store, tmp_path):
    run, path = stored_run("a", "waiting"), tmp_path / "copy.db"
    changes, posts = [Change("scope", "name", b"value")], [Post("a", b"letter")]
    write(store, run, workflows={"w": b"{}"}, changes=changes, posts=posts)
    store.copy_to(path)
    assert path.stat().st_mode & 0o777 == 0o600
    with closing(open_store(str(path), "read")) as copy:
        assert (copy.run("a"), list(copy.events("a"))) == (store.run("a"), run.events)
        assert (copy.payload("a", "d"), copy.workflow("w")) == (b"data", b"{}")
        assert (copy.inbox("a"), copy.records("scope")) == (
            store.inbox("a"),
            store.records("scope"),
        )
        assert copy.census(0) == store.census(0)
    with pytest.raises(StoreError, match="exists"):
        store.copy_to(path)
