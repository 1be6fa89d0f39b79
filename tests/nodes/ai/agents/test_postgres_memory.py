import json

import pytest

from support import postgres, wait_until
from support.agents import THINK, with_model
from support.http import with_credentials
from support.models import agent, ai_node, calls, in_turn
from support.pgbouncer import LEFT_IN_SESSION, pooled
from support.retrieval import login


@pytest.fixture
def url(rig):
    url = postgres.new_database()
    with_credentials(rig.db, login(url))
    return url


def remembering(version=1.3, tool=(), **parameters):
    memory = ai_node("My memory", "memoryPostgresChat", version, parameters, "postgres")
    return with_model(agent("={{ $json.q }}"), memory=memory, tool=[*tool])


def saying(*texts, session="ann"):
    return [{"q": text, "sessionId": session} for text in texts]


def rows(url):
    return postgres.query(
        url,
        """select session_id, message ->> 'type', message ->> 'content'
        from public.n8n_chat_histories order by id""",
    )


def test_the_window_holds_whole_exchanges_of_one_session(rig, url):
    document = remembering(tool=[THINK], contextWindowLength=1)
    script = in_turn(calls(("Think", {"input": "hm"})), "OK")
    rig.run(document, script, [*saying("a", "b"), *saying("other", session="bob"), *saying("c")])
    earlier = rig.chats[-2]["messages"]
    assert [each["role"] for each in earlier] == ["user", "assistant", "tool", "assistant", "user"]
    assert (earlier[0]["content"], earlier[-1]["content"]) == ("b", "c")
    assert earlier[2]["tool_call_id"] == earlier[1]["tool_calls"][0]["id"]


def test_it_goes_on_from_n8ns_rows_under_n8ns_session_id(rig, url):
    rig.run(remembering(1.4), items=saying("a", session=7))
    assert rows(url) == [("7__My_memory", "human", "a"), ("7__My_memory", "ai", "OK")]
    for kind, content in [("human", "b"), ("ai", [{"type": "text", "text": "In parts"}])]:
        message = json.dumps({"type": kind, "content": content, "additional_kwargs": {}})
        insert = "insert into public.n8n_chat_histories (session_id, message) values (%s, %s)"
        postgres.query(url, insert, "7__My_memory", message)
    rig.run(remembering(1.4), items=saying("c", session=7))
    assert rig.said == ["a", "OK", "b", "In parts", "c"]


def test_version_1_has_no_window_and_names_are_never_read_as_sql(rig, url):
    odd = "%s $1 {x} '\"; drop table x; --"
    rig.run(remembering(1, tableName=odd), items=saying(*"abcdef", odd, session=odd))
    assert rig.said[::2] == [*"abcdef", odd]


def test_an_exchange_whose_reply_is_lost_in_a_crash_is_not_doubled(rig, stepfold, url):
    import psycopg

    postgres.query(
        url,
        """create table public.n8n_chat_histories (id serial, session_id text, message jsonb);
        create function public.pause() returns trigger language plpgsql
            as 'begin perform pg_advisory_xact_lock(1); return null; end';
        create constraint trigger pause after insert on public.n8n_chat_histories
            initially deferred for each row execute function public.pause()""",
    )
    with psycopg.connect(url) as gate:  # it holds the insert within its commit
        gate.execute("select pg_advisory_xact_lock(1)")
        file = stepfold.file(remembering())
        process = stepfold.start("run", file, "--input", json.dumps(saying("a")))
        wait_until(lambda: postgres.query(url, "select 1 from pg_locks where not granted"))
        process.kill()
        process.wait()
    wait_until(lambda: rows(url))

    stepfold("resume", "last")
    assert "in doubt" in stepfold("history", "last", "--json").stdout
    assert rows(url) == [("ann", "human", "a"), ("ann", "ai", "OK")]
    assert len(rig.chats) == 1


def test_it_leaves_nothing_in_a_session_that_a_pooler_passes_on(rig):
    with pooled(postgres.new_database(), "transaction", 1) as url:
        import psycopg

        with_credentials(rig.db, login(url))
        rig.run(remembering(), items=saying(*"abc"))
        assert rig.said[::2] == [*"abc"]
        with psycopg.connect(url) as other:
            assert other.execute(LEFT_IN_SESSION).fetchall() == [([], [], [], [])]
