import json
import threading
from contextlib import closing

import pytest

from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.upkeep.backup import back_up
from stepfold.store import open_store
from support import Finished, complete, plan_of, postgres, run, running, wait_until
from support.http import with_credentials
from support.models import attach, word_counts
from support.retrieval import FACTS, embeddings, filling, require_extra, searching, simple, texts

require_extra()

CATS, DOGS, TRAINS = (each["text"] for each in FACTS)


def find(db, text="cats", count=1000, store=None, **settings):
    store = store or simple("load", topK=count)
    return run(searching(store), {"text": text}, db=db, **settings)


def stored(db):
    """The size of each record, by its name and version."""
    with closing(open_store(str(db), "read")) as store:
        records = store.records("shared/").items()
    return {(name, each.version): len(each.value) for name, each in records}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_another_workflow_finds_the_nearest_and_so_does_a_backup(server, tmp_path, kind):
    key = {"key_file": tmp_path / "key"}
    db = postgres.new_database() if kind == "postgres" else tmp_path / "test.db"
    with_credentials(db, server.credential(), **key)
    inserted = run(filling(simple("insert"), id="filler"), FACTS, db=db, **key)
    assert [each["pairedItem"]["item"] for each in inserted.items()] == [0, 1, 2]
    with closing(open_store(str(db), "read")) as store:
        back_up(store, tmp_path / "copy.db", 0)

    for place in (db, tmp_path / "copy.db"):
        assert texts(find(place, "trains on rails", 1, **key)) == [TRAINS]
        run(filling(simple("insert", clearStore=True)), FACTS[0], db=db, **key)


def test_a_match_has_its_metadata_and_its_cosine_similarity(db, server):
    server.embed = {"east": [2, 0], "north east": [3, 3], "nowhere": [0, 0]}.get
    run(filling(simple("insert")), [{"text": "nowhere"}, {"text": "north east", "topic": 7}], db=db)
    origin = {"source": "blob", "blobType": "text/plain", "loc": {"lines": {"from": 1, "to": 1}}}
    assert find(db, "east").json() == [
        {
            "document": {"pageContent": "north east", "metadata": origin | {"topic": 7}},
            "score": pytest.approx(0.5**0.5),
        },
        {"document": {"pageContent": "nowhere", "metadata": origin}, "score": 0},
    ]


def test_a_search_sees_each_insert_and_each_clearing(db):
    assert texts(find(db)) == []
    run(filling(simple("insert")), FACTS[0], db=db)
    assert texts(find(db)) == [CATS]
    run(filling(simple("insert")), FACTS[1], db=db)
    assert texts(find(db, "dogs")) == [DOGS, CATS]
    run(filling(simple("insert", clearStore=True, embeddingBatchSize=1)), FACTS[1:], db=db)
    assert texts(find(db, "trains")) == [TRAINS, DOGS]
    assert len(stored(db)) == 1 + 2 * 2


def test_the_key_of_an_early_version_is_its_workflows_own(db):
    run(filling(simple("insert", version=1.1), id="test"), FACTS[0], db=db)
    run(filling(simple("insert", version=1.1), id="other"), FACTS[1], db=db)
    assert texts(find(db, store=simple("load", version=1))) == [CATS]
    assert texts(find(db, store=simple("load", "other__facts"))) == [DOGS]


def test_vectors_of_another_model_are_refused(db, server):
    run(filling(simple("insert")), FACTS[0], db=db)
    before, server.embed = stored(db), lambda _: [1, 2]
    assert "32 dimensions, and the model gave 2" in find(db).error
    assert "32 dimensions" in run(filling(simple("insert")), FACTS[1], db=db).error
    assert stored(db) == before


def test_an_insert_writes_no_more_as_the_store_grows(db):
    def written_by_one_insert():
        before = stored(db)
        run(filling(simple("insert")), FACTS[0], db=db)
        return sum(size for name, size in stored(db).items() if name not in before)

    at_first = written_by_one_insert()
    run(filling(simple("insert")), [{"text": f"number {n}"} for n in range(500)], db=db)
    assert written_by_one_insert() < at_first + 50
    assert len(find(db).json()) == 502


def test_inserts_that_race_lose_nothing_and_pay_once(db, server):
    together = threading.Barrier(5)
    server.embed = lambda text: word_counts(text) if together.wait() >= 0 else None

    async def race():
        async with running(db) as runtime:
            plan = plan_of(filling(simple("insert")))
            for number in range(5):
                await runtime.start(plan, items_from({"text": str(number)}))
            await runtime.idle()

    complete(race())
    assert len(server.requests) == 5
    server.embed = word_counts
    assert sorted(texts(find(db))) == list("01234")


def test_a_fork_inserts_into_a_copy_of_its_own(db):
    both = filling(simple("insert"), simple("load", name="Find", prompt="cats"))
    attach(both, "Find", embedding=embeddings())
    origin = run(both, FACTS[0], db=db)

    async def fork():
        async with running(db) as runtime:
            await runtime.settled(run_id := await runtime.repairs.fork(origin.id, 1, "Ops"))
            return Finished(runtime.store, run_id)

    assert texts(complete(fork())) == [CATS, CATS]
    assert texts(find(db)) == [CATS]


def test_an_insert_that_is_killed_half_way_ends_with_each_document_once(stepfold, server):
    with_credentials(stepfold.db, server.credential())
    killed = threading.Event()
    server.embed = lambda text: word_counts(text) if text != DOGS or killed.wait() else None
    file = stepfold.file(filling(simple("insert", embeddingBatchSize=1)))
    process = stepfold.start("run", file, "--input", json.dumps(FACTS))
    wait_until(lambda: len(server.requests) == 2)
    process.kill()
    process.wait()
    killed.set()

    stepfold("resume", "last")
    assert [each.json["input"][0] for each in server.requests] == [CATS, DOGS, DOGS, TRAINS]
    assert sorted(texts(find(stepfold.db))) == [CATS, DOGS, TRAINS]
