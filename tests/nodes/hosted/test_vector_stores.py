"""n8n's own vector stores, with native embeddings, loaders and agents."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from stepfold.nodes.hosted.process import HostProcess
from stepfold.nodes.sdk.threads import MANY_ITEMS
from support import chain
from support.agents import with_model
from support.apps import locator
from support.audit import faults
from support.hosted import database_with, hosted, kill_during_request
from support.http import HANG_UP, Answer, Server
from support.models import ai_node, attach, calls, chat_model, in_turn
from support.rehearsing import Stage
from support.retrieval import FACTS, embeddings, filling, searching, texts
from support.sub_nodes import Services, mongo_server, turn_to
from support.vector_stores import TOKEN, Pinecone, Qdrant, Supabase, chroma_server, store
from support.vendors import is_on_disk

MOCKS = {"Pinecone": Pinecone, "Qdrant": Qdrant, "Supabase": Supabase}
MANY = [{"text": f"Fact {n} of {n * 7}", "topic": "numbers"} for n in range(6)]


@pytest.fixture
def models(tmp_path):
    with Services(tmp_path) as started:
        yield started


@pytest.fixture
def service(kind, models, tmp_path, monkeypatch):
    with Server(mock := MOCKS[kind]()) as server:
        turn_to(server, monkeypatch)
        database_with(tmp_path, **mock.credential(server.url))
        server.points = lambda: mock.points
        yield server


def fill(models, kind):
    done = models.run(filling(store(kind, "insert")), FACTS)
    assert done.status == "success", done.error
    return done


@pytest.mark.parametrize("kind", MOCKS)
def test_what_is_inserted_is_found_and_the_key_is_not_logged(kind, models, service, tmp_path):
    inserted = fill(models, kind)
    assert [each["pageContent"] for each in inserted.json()] == [each["text"] for each in FACTS]
    found = models.run(
        searching(store(kind, "load", topK=1)), [{"text": "dogs"}, {"text": "rails"}]
    )
    assert texts(found) == ["Dogs bark and fetch", "Trains run on rails"]
    assert found.json()[1]["document"]["metadata"]["topic"] == "travel"
    assert any(TOKEN in each.headers.values() for each in service.requests)
    assert not is_on_disk(TOKEN, tmp_path)


@pytest.mark.parametrize("kind", MOCKS)
def test_an_agent_searches_it_in_a_step(kind, models, service):
    fill(models, kind)
    tool = store(kind, "retrieve-as-tool", "Facts", toolDescription="Knows facts", topK=1)
    models.chat = in_turn(calls(("Facts", {"input": "cats"})), "They purr")
    done = models.run(attach(with_model(tool=tool), "Facts", embedding=embeddings()))
    assert (done.order, done.json()) == (["Start", "Facts", "Agent"], [{"output": "They purr"}])
    (offered,) = models.chats[0]["tools"]
    assert offered["function"]["description"] == "Knows facts"
    assert offered["function"]["parameters"]["required"] == ["input"]
    assert "Cats purr and sleep" in models.chats[1]["messages"][-1]["content"]


@pytest.mark.parametrize("kind", MOCKS)
def test_a_chain_answers_from_it(kind, models, service):
    fill(models, kind)
    root = ai_node("Ask", "chainRetrievalQa", 1.6, {"promptType": "define", "text": "Do dogs bark"})
    finder = ai_node("Find", "retrieverVectorStore", 1, {"topK": 1})
    document = attach(chain(root), "Ask", model=chat_model(), retriever=finder)
    attach(
        attach(document, "Find", vectorStore=store(kind, "retrieve")),
        "Store",
        embedding=embeddings(),
    )
    assert models.run(document).json() == [{"response": "OK"}]
    assert models.chats[0]["messages"][0]["content"].endswith("\n\nDogs bark and fetch")


@pytest.mark.parametrize("kind", ["Pinecone", "Supabase"])
def test_an_update_replaces_the_document_with_that_id(kind, models, service):
    update = store(kind, "update", id="seven")
    for text in ("Old", "New"):
        done = models.run(attach(chain(update), "Store", embedding=embeddings()), [{"text": text}])
        assert done.status == "success", done.error
    ((_, record),) = service.points().values()
    assert "New" in record.values()


def writes_in(requests):
    return [each for each in requests if each.path.endswith(("/points", "/upsert", "v1/facts"))]


def losing_the_reply(number, service, then=lambda: None):
    """That write is carried out, and its reply is lost."""
    script = service.script

    def losing(request):
        reply = script(request)
        if writes_in([request]) and len(writes_in(service.requests)) == number:
            then()
            return HANG_UP
        return reply

    service.script = losing


def killed_in_write(number, service, stepfold, document):
    processes = []
    losing_the_reply(number, service, lambda: processes[0].kill())
    processes.append(stepfold.start("run", stepfold.file(document), "--input", json.dumps(MANY)))
    assert processes[0].wait() == -9, processes[0].stderr.read()


@pytest.mark.parametrize("kind", ["Qdrant"])
def test_after_a_kill_only_the_batch_in_doubt_is_sent_again(kind, models, service, stepfold):
    killed_in_write(2, service, stepfold, filling(store(kind, "insert", embeddingBatchSize=2)))
    stepfold("resume", "last")
    first, second, again, third = (each.json for each in writes_in(service.requests))
    assert second == again != first != third
    stored = sorted(record["content"] for _, record in service.points().values())
    assert stored == [each["text"] for each in MANY]


@pytest.mark.parametrize("kind", ["Supabase"])
def test_an_insert_without_ids_that_is_in_doubt_holds_the_run(kind, models, service, stepfold):
    killed_in_write(2, service, stepfold, filling(store(kind, "insert", embeddingBatchSize=2)))
    assert "held" in stepfold("resume", "last", status=None).stderr
    assert len(service.points()) == 4
    stepfold("release", "last", "--arrived")
    stepfold("resume", "last")
    assert [record["content"] for _, record in service.points().values()] == [
        each["text"] for each in MANY
    ]


@pytest.mark.parametrize("kind", ["Pinecone"])
def test_a_retry_after_a_lost_reply_doubles_nothing(kind, models, service):
    losing_the_reply(2, service)
    insert = store(kind, "insert", embeddingBatchSize=2) | {"retryOnFail": True}
    assert models.run(filling(insert), MANY).status == "success"
    stored = sorted(record["text"] for _, record in service.points().values())
    assert stored == [each["text"] for each in MANY]


@pytest.mark.parametrize("kind", ["Qdrant"])
def test_a_rehearsal_reaches_no_store(kind, models, service):
    stage, document = Stage(models.db), filling(store(kind, "insert"))
    stage.record(document, FACTS)
    count = len(service.requests)
    stage.assert_same(document)
    assert len(service.requests) == count


@pytest.mark.parametrize("kind", ["Qdrant"])
def test_a_hosted_store_uses_hosted_embeddings_while_it_has_the_only_host(
    kind, models, service, one_at_a_time
):
    fields = {"apiKey": TOKEN, "baseUrl": models.url}
    model = models.node("Embed", "embeddingsLemonade", "lemonadeApi", {"model": "small"}, **fields)
    many = [{"text": f"Fact {n}"} for n in range(MANY_ITEMS + 1)]
    assert models.run(filling(store(kind, "insert"), embedding=model), many).error is None
    assert len(service.points()) == len(many)


@pytest.mark.parametrize(("killed_in", "is_held", "count"), [(1, False, 6), (2, True, 2)])
def test_a_store_with_a_driver_is_held_after_a_kill_once_it_may_have_written(
    models, stepfold, tmp_path, killed_in, is_held, count
):
    given = {"mode": "insert", "embeddingBatchSize": 2}
    given |= {"mongoCollection": locator("facts"), "vectorIndexName": "facts"}
    with mongo_server(tmp_path / "mongo") as port:
        fields = {"configurationType": "connectionString", "database": "docs"}
        fields["connectionString"] = f"mongodb://127.0.0.1:{port}"
        insert = models.node("Store", "vectorStoreMongoDBAtlas", "mongoDb", given, 1.3, **fields)
        kill_during_request(killed_in, models, stepfold, filling(insert), MANY)
        assert ("held" in stepfold("resume", "last").stderr) == is_held
        find = hosted("mongoDb", 1.2, {"collection": "facts"}, "mongoDb")
        assert len(models.run(chain(find)).json()) == count


def test_a_real_chroma_gets_each_document_once_across_a_kill(models, stepfold, tmp_path):
    def passed_on(request):
        headers = {"Content-Type": "application/json"}
        sent = Request(url + request.path, request.body or None, headers, method=request.method)
        try:
            reply = urlopen(sent)
        except HTTPError as refusal:
            reply = refusal
        with reply:
            return Answer(reply.read(), reply.status, headers)

    with chroma_server(tmp_path / "chroma") as url, Server(passed_on) as relay:
        database_with(tmp_path, chromaSelfHostedApi={"baseUrl": relay.url})
        options = {"clearCollection": True}
        document = filling(store("ChromaDB", "insert", embeddingBatchSize=2, options=options))
        killed_in_write(2, relay, stepfold, document)
        stepfold("resume", "last")
        assert len(writes_in(relay.requests)) == 4
        assert faults(tmp_path / "stepfold.db") == []

        database_with(tmp_path, chromaSelfHostedApi={"baseUrl": url})
        found = models.run(
            searching(store("ChromaDB", "load", topK=50)), [{"text": "Fact 4 of 28"}]
        )
    assert texts(found)[0] == "Fact 4 of 28"
    assert sorted(texts(found)) == [each["text"] for each in MANY]
    embedded = [text for each in models.requests for text in each.json["input"]]
    assert embedded == [*(each["text"] for each in MANY), "Fact 4 of 28"]


@pytest.mark.parametrize("kind", ["Qdrant"])
def test_a_host_that_dies_while_a_sub_node_works_doubles_nothing(
    kind, models, service, monkeypatch
):
    """The store's job and that of its embeddings share the host, so both start again."""
    perform, hosts = HostProcess.perform, []
    monkeypatch.setattr(
        HostProcess, "perform", lambda host, *rest: hosts.append(host) or perform(host, *rest)
    )
    script = models.script

    def killing(request):
        if len(models.requests) == 2:
            hosts[-1]._child.kill()
        return script(request)

    models.script = killing
    fields = {"apiKey": TOKEN, "baseUrl": models.url}
    model = models.node("Embed", "embeddingsLemonade", "lemonadeApi", {"model": "small"}, **fields)
    done = models.run(filling(store(kind, "insert", embeddingBatchSize=2), embedding=model), MANY)
    assert (done.error, len({*hosts}) > 1) == (None, True)
    assert (len(writes_in(service.requests)), len(service.points())) == (3, 6)
