"""What every kind of store must do. `location` is in conftest.py."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec import structs

from stepfold.store import open_store
from stepfold.store.interface import Conflict, NoDatabase
from stepfold.store.rows import (
    Append,
    Change,
    Claim,
    EventRow,
    Identity,
    Post,
    Record,
    RunFilter,
    Summary,
    Write,
)


@pytest.fixture
def store(location):
    with closing(open_store(location, "create")) as opened:
        yield opened


def identity(run, **fields):
    return structs.replace(Identity(run, b"salt", "flow", "Flow", "cli", 1000), **fields)


def append(run="a", after=0, count=1, owner="me", summary=None, who=None, **fields):
    seqs = range(after + 1, after + count + 1)
    events = [EventRow(run, seq, 0, "Kind", 1000 + seq, f'{{"n":{seq}}}', b"hash") for seq in seqs]
    cached = structs.replace(
        Summary("running", after + count, 0, None, 1000, 1000), **summary or {}
    )
    return Append(identity(run, **who or {}), owner, after, events, cached, **fields)


def write(store, *appends, **parts):
    """True if it was made."""
    (conflict,) = store.write([Write(list(appends), **parts)], 5)
    assert conflict is None or isinstance(conflict, Conflict)
    return conflict is None


def ids(store, **matching):
    return [row.identity.id for row in store.runs(RunFilter(**matching))]


def test_only_creating_makes_a_database(location):
    for access in ("read", "write"):
        with pytest.raises(NoDatabase):
            open_store(location, access)


def test_what_is_written_reads_back_in_another_connection(store, location):
    first = append(count=2, payloads={"d1": b"\x00\xff"}, who={"key": "k\u00e9"})
    assert write(store, first, workflows={"w1": b"{}"})
    with closing(open_store(location, "read")) as reader:
        row = reader.run("a")
        assert (row.identity, row.summary, row.owner) == (first.identity, first.summary, "me")
        assert list(reader.events("a")) == first.events
        assert list(reader.events("a", after_seq=1)) == first.events[1:]
        assert (reader.payload("a", "d1"), reader.digests("a")) == (b"\x00\xff", ["d1"])
        assert reader.workflow("w1") == b"{}"
        assert reader.run("b") is reader.payload("b", "d1") is reader.workflow("w2") is None


def test_a_long_log_reads_in_order(store):
    write(store, append(count=4500))
    assert [row.seq for row in store.events("a")] == list(range(1, 4501))


@pytest.mark.parametrize("stale", [{"after": 0}, {"after": 1}, {"after": 3}, {"owner": "other"}])
def test_an_append_must_name_the_end_of_the_log_and_its_owner(store, stale):
    write(store, append(count=2))
    assert not write(store, append(**{"after": 2} | stale))
    assert write(store, append(after=2))


def test_a_refused_write_leaves_nothing_and_harms_no_other_in_its_commit(store):
    write(store, append())
    refused = Write(
        [append("b", payloads={"d": b"x"}), append(after=5)], changes=[Change("s", "n", b"v")]
    )
    conflicts = store.write([refused, Write([append("c")])], 5)
    assert [conflict is None for conflict in conflicts] == [False, True]
    assert store.run("b") is store.payload("b", "d") is store.record("s", "n") is None
    assert ids(store) == ["c", "a"]


def test_writes_in_one_commit_see_each_other(store):
    take = [Write(changes=[Change("s", "n", value, after_version=0)]) for value in (b"1", b"2")]
    assert [conflict is None for conflict in store.write(take, 5)] == [True, False]
    assert store.record("s", "n") == Record(b"1", 1)


def test_of_many_writers_exactly_one_gets_each_run(store, location):
    runs = [f"r{n}" for n in range(20)]
    write(store, *(append(run, release=True) for run in runs))

    def claim_all(owner):
        with closing(open_store(location, "write")) as own:
            return [run for run in runs if write(own, claims=[Claim(run, owner, None)])]

    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(claim_all, "wxyz"))
    assert sorted(run for each in won for run in each) == sorted(runs)


def test_a_claim_fences_the_earlier_owner(store):
    write(store, append())
    assert not write(store, claims=[Claim("a", "you", None)])
    assert write(store, claims=[Claim("a", "you", "me")])
    assert not write(store, append(after=1))
    assert (store.owners(), store.owned_by("you", 5)) == (["you"], ["a"])


def test_a_finished_run_takes_no_claim_and_no_letter(store):
    write(store, append(summary={"status": "success", "wake_at": None}, release=True))
    assert not write(store, claims=[Claim("a", "me", None)])
    assert write(store, posts=[Post("a", b"late", {"d": b"x"}), Post("unknown", b"lost")])
    assert (store.inbox("a"), store.digests("a")) == ([], [])


def test_a_run_cannot_rest_while_it_has_an_unread_letter(store):
    write(store, append())
    write(store, posts=[Post("a", b"one", {"d": b"x"}), Post("a", b"two")])
    one, two = store.inbox("a")
    assert (one.body, two.body, store.payload("a", "d")) == (b"one", b"two", b"x")
    assert (store.runs_with_messages("me"), store.runs_with_messages(None)) == (["a"], [])

    resting = {"after": 1, "release": True, "needs_empty_inbox": True}
    assert not write(store, append(**resting, read_messages=[one.id]))
    assert write(store, append(**resting, read_messages=[one.id, two.id]))
    assert (store.inbox("a"), store.run("a").owner) == ([], None)


def test_timers_are_those_of_runs_without_an_owner(store):
    for run, due in {"late": 30, "early": 10, "future": 99, "never": None}.items():
        write(store, append(run, summary={"status": "waiting", "wake_at": due}, release=True))
    write(store, append("owned", summary={"wake_at": 1}))
    assert (store.due(30, 10), store.due(30, 1), store.next_due()) == (
        ["early", "late"],
        ["early"],
        10,
    )


def test_held_runs_are_listed_oldest_first(store):
    for run, flow in [("z", "one"), ("y", "two"), ("x", "one")]:
        write(store, append(run, summary={"held": "Queued"}, who={"workflow": flow}))
    assert sorted(store.held_workflows("Queued")) == ["one", "two"]
    assert store.held_workflows("Restored") == []
    assert (store.held("Queued", "one", 5), store.held("Queued", "one", 1)) == (["z", "x"], ["z"])


def test_records_change_only_from_the_version_that_was_read(store):
    assert write(store, changes=[Change("s", "b", b"1", 0), Change("s", "a", b"")])
    assert not write(store, changes=[Change("s", "b", b"2", 0)])
    assert write(store, changes=[Change("s", "b", b"2", 1), Change("t", "b", b"3")])
    assert list(store.records("s").items()) == [("a", Record(b"", 1)), ("b", Record(b"2", 2))]
    assert write(store, changes=[Change("s", "b", None, 2)])
    assert store.record("s", "b") is None


def test_pages_go_on_after_runs_that_have_been_pruned_meanwhile(store):
    write(store, *(append(run, summary={"status": "success"}) for run in "abcdef"))
    pages = store.pages_of_runs(RunFilter(before="f", limit=2))
    assert [row.identity.id for row in next(pages)] == ["e", "d"]
    assert write(store, deletions=["f", "e", "d"])
    assert [[row.identity.id for row in page] for page in pages] == [["c", "b"], ["a"]]


def test_runs_are_filtered_and_paged(store):
    write(store, append("aa", who={"key": "k", "started_at": 5}))
    write(store, append("ab", summary={"status": "error", "node": "N"}, who={"parent": "aa"}))
    write(store, append("ba", who={"workflow": "other", "workflow_name": "O", "origin": "ab"}))
    assert ids(store) == ["ba", "ab", "aa"]
    assert ids(store, limit=1, before="ba") == ids(store, statuses=("error",)) == ["ab"]
    assert ids(store, node="N") == ids(store, parent="aa") == ["ab"]
    assert (
        ids(store, workflow="other")
        == ids(store, workflow="O")
        == ids(store, origin="ab")
        == ["ba"]
    )
    assert (ids(store, id_prefix="a"), ids(store, id_prefix="%")) == (["ab", "aa"], [])
    assert (ids(store, key="k"), ids(store, since=6)) == (["aa"], ["ba", "ab"])


def test_a_lease_ends_at_its_time_or_with_its_store(store, location):
    with closing(open_store(location, "write")) as other:
        other.renew_lease("you", 5000)
        assert store.holds_lease("you", 4999)
        assert not store.holds_lease("you", 5000)
        other.renew_lease("you", 9000)
        assert store.holds_lease("you", 5000)
    assert not store.holds_lease("you", 5000)
    assert not store.holds_lease("nobody", 0)
