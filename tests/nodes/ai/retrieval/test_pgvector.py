import json

import pytest

from support import postgres, run, wait_until
from support.http import with_credentials
from support.retrieval import (
    FACTS,
    filling,
    login,
    metadata,
    pgvector,
    require_extra,
    searching,
    texts,
)

require_extra()

CATS, DOGS, TRAINS = (each["text"] for each in FACTS)


@pytest.fixture
def url(db):
    url = postgres.new_database()
    if not postgres.query(url, "select 1 from pg_available_extensions where name = 'vector'"):
        pytest.skip("this PostgreSQL lacks pgvector. POSTGRES_BIN can name one that has it")
    with_credentials(db, login(url))
    return url


def find(db, text="cats", **parameters):
    return run(searching(pgvector("load", **parameters)), {"text": text}, db=db)


def test_it_makes_its_table_and_finds_by_distance_and_metadata(db, url):
    assert texts(find(db)) == []
    run(filling(pgvector("insert")), FACTS, db=db)
    rows = postgres.query(url, "select text, metadata ->> 'topic' from public.n8n_vectors")
    assert rows == [(each["text"], each["topic"]) for each in FACTS]
    assert [each["score"] for each in find(db, CATS, topK=1).json()] == [0]
    assert texts(find(db, options={"metadata": metadata(topic="travel")})) == [TRAINS]
    (nearest,) = find(db, CATS, topK=1, options={"distanceStrategy": "innerProduct"}).json()
    assert (nearest["document"]["pageContent"], nearest["score"]) == (CATS, -4)


def test_collections_share_a_table_and_not_their_documents(db, url):
    def within(name):
        return {"collection": {"values": {"useCollection": True, "collectionName": name}}}

    run(filling(pgvector("insert", options=within("a"))), FACTS[0], db=db)
    run(filling(pgvector("insert", options=within("b"))), FACTS[1], db=db)
    assert [texts(find(db, options=within(name))) for name in "abc"] == [[CATS], [DOGS], []]


def test_names_and_values_are_never_read_as_sql(db, url):
    odd = '%s $1 {x} "; drop table x; --'
    options = {"columnNames": {"values": {"contentColumnName": odd}}}
    item = {"text": "it's\0 so", "topic": f"'{odd}\0"}
    run(filling(pgvector("insert", tableName=odd, options=options)), item, db=db).json()
    options["metadata"] = metadata(topic=f"'{odd}")
    assert texts(find(db, tableName=odd, options=options)) == ["it's so"]


def test_an_insert_whose_reply_is_lost_in_a_crash_is_not_doubled(stepfold, server, url):
    """The table is the user's own, with numbers as ids."""
    import psycopg

    with_credentials(stepfold.db, server.credential(), login(url))
    postgres.query(
        url,
        """create extension vector schema public;
        create table public.n8n_vectors (id bigint generated always as identity primary key,
            text text, metadata jsonb, embedding public.vector);
        create function public.pause() returns trigger language plpgsql
            as 'begin perform pg_advisory_xact_lock(1); return null; end';
        create constraint trigger pause after insert on public.n8n_vectors
            initially deferred for each row execute function public.pause()""",
    )
    with psycopg.connect(url) as gate:  # it holds the insert within its commit
        gate.execute("select pg_advisory_xact_lock(1)")
        file = stepfold.file(filling(pgvector("insert")))
        process = stepfold.start("run", file, "--input", json.dumps(FACTS))
        wait_until(lambda: postgres.query(url, "select 1 from pg_locks where not granted"))
        process.kill()
        process.wait()
    wait_until(lambda: postgres.query(url, "select 1 from public.n8n_vectors"))

    stepfold("resume", "last")
    assert "in doubt" in stepfold("history", "last", "--json").stdout
    assert postgres.query(url, "select count(*) from public.n8n_vectors") == [(3,)]
    assert len(server.requests) == 1


def test_the_servers_refusal_is_the_error(db, url):
    with_credentials(db, login(url, password="not-the-password"))
    assert "password authentication failed" in find(db).error
