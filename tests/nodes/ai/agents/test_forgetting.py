"""An erasure reaches what its run put in a memory or a vector store, and nothing of other runs."""

import pytest

from support import complete, postgres, running
from support.agents import with_model
from support.audit import after, erase, read_out
from support.http import with_credentials
from support.models import KEY, agent, ai_node
from support.retrieval import FACTS, filling, login, pgvector, searching, simple, texts

PIN = "My PIN is 4711"
UNSAVED = {"saveDataSuccessExecution": "none"}


def chatting(memory=None, **settings):
    memory = memory or ai_node("Memory", "memoryBufferWindow", 1.3)
    document = with_model(agent("={{ $json.q }}"), memory=memory)
    return document | {"settings": document["settings"] | settings}


def say(rig, document, text, session="ann"):
    return rig.run(document, items={"q": text, "sessionId": session})


def on_disk(rig, text):
    files = (each for each in rig.db.parent.iterdir() if each.is_file())
    return any(text.encode() in each.read_bytes() for each in files)


def test_an_exchange_leaves_its_session_and_its_readers_are_named(rig):
    first, secret, later = (say(rig, chatting(), text) for text in ("Hi", PIN, "Thanks"))
    copies = erase(rig.db, secret).copies
    assert [(each.id, each.relation) for each in copies] == [(later.id, "reader")]
    last = say(rig, chatting(), "Bye")
    assert rig.said == ["Hi", "OK", "Thanks", "OK", "Bye"]
    read_out(rig.db, "erase", first.id, later.id, last.id)
    assert not on_disk(rig, PIN) and not on_disk(rig, "memory/ann")


def test_an_exchange_leaves_the_copy_that_a_fork_has_of_its_session(rig):
    other, secret = say(rig, chatting(), "Hi"), say(rig, chatting(), PIN)
    fork = after(rig.db, lambda runtime: runtime.repairs.fork(other.id, 1, "me"))
    erase(rig.db, secret)

    async def sessions():
        async with running(rig.db) as runtime:
            return repr(runtime.store.records(f"private/{fork.id}"))

    assert "Hi" in (kept := complete(sessions())) and PIN not in kept


def test_an_unsaved_run_is_remembered_until_an_operator_erases_it(rig):
    secret = say(rig, chatting(**UNSAVED), PIN)
    say(rig, chatting(**UNSAVED), "Thanks")
    assert rig.said == [PIN, "OK", "Thanks"]
    erase(rig.db, secret)
    assert not on_disk(rig, PIN)


@pytest.mark.parametrize("settings", [{}, UNSAVED], ids=["saved", "unsaved"])
def test_a_second_erasure_reaches_a_database_that_the_first_could_not(rig, settings):
    def remembered():
        found = postgres.query(url, "select message ->> 'content' from public.n8n_chat_histories")
        return [text for (text,) in found]

    with_credentials(rig.db, login(url := postgres.new_database()))
    document = chatting(ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres"), **settings)
    secret, _ = say(rig, document, PIN), say(rig, document, "Hi", session="bob")
    with_credentials(rig.db, login(url, password="a wrong one"))
    said = read_out(rig.db, "erase", secret.id, status=1)
    assert "the rows that 'Memory' added remain" in said and "Erase again" in said
    assert PIN in remembered() and not on_disk(rig, PIN)

    with_credentials(rig.db, login(url))
    read_out(rig.db, "erase", secret.id)
    assert remembered() == ["Hi", "OK"]


def test_the_readers_of_an_exchange_in_postgres_are_named(rig):
    with_credentials(rig.db, login(postgres.new_database()))
    document = chatting(ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres"))
    _, secret, later = (say(rig, document, text) for text in ("Hi", PIN, "Thanks"))
    say(rig, document, "Hi", session="bob")
    copies = erase(rig.db, secret).copies
    assert [(each.id, each.relation, each.of) for each in copies] == [
        (later.id, "reader", secret.id)
    ]


def test_an_imported_run_deletes_nothing_with_our_credentials(rig, tmp_path):
    there, file = tmp_path / "there.db", tmp_path / "run.json"
    url = postgres.new_database()
    for db in (rig.db, there):
        with_credentials(db, login(url))
    say(rig, chatting(ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres")), PIN)
    read_out(rig.db, "export", "last", "-o", file)
    read_out(there, "import", file)
    read_out(there, "erase", "last")
    assert postgres.query(url, "select count(*) from public.n8n_chat_histories") == [(2,)]


@pytest.mark.parametrize("store", [simple, pgvector])
def test_documents_leave_their_store_also_for_a_process_that_has_searched_it(rig, store):
    def found():
        return sorted(texts(rig.run(searching(store("load", topK=9)), items={"text": "cats"})))

    pytest.importorskip("sqlite_vec")
    if store is pgvector:
        with_credentials(rig.db, login(url := postgres.new_database()))
        if not postgres.query(url, "select 1 from pg_available_extensions where name = 'vector'"):
            pytest.skip("this PostgreSQL lacks pgvector. POSTGRES_BIN can name one that has it")
    cats, dogs, trains = (each["text"] for each in FACTS)
    masked = {"text": f"The key is {KEY}", "topic": "secrets"}
    parts = (FACTS[1:2], [*FACTS[:2], masked], FACTS[2:])
    _, middle, _ = (rig.run(filling(store("insert")), items=part) for part in parts)
    assert len(before := found()) == 5 and before[:3] == [cats, dogs, dogs]
    erase(rig.db, middle)
    assert found() == [dogs, trains]
