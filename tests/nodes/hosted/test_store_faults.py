"""Hosted vector stores that are cleared before an insert, or that cannot be reached."""

import pytest

from support.agents import with_model
from support.brokers import PASSWORD
from support.hosted import database_with, free_port, redis_server
from support.http import Answer
from support.models import attach
from support.retrieval import embeddings, filling, searching
from support.vector_stores import TOKEN, Pinecone, store

MANY = [{"text": f"Fact {n}", "topic": f"topic {n // 3}"} for n in range(6)]


@pytest.fixture
def pinecone(services):
    mock, usual = Pinecone(), services.script
    services.script = lambda request: (mock if "pinecone" in request.path else usual)(request)
    database_with(services.folder, **mock.credential(services.url))
    return mock


def refilling(namespace="notes", version=1.3, **settings):
    options = {"clearNamespace": True, "pineconeNamespace": namespace}
    insert = store("Pinecone", "insert", version=version, embeddingBatchSize=2, options=options)
    return filling(insert | settings)


def texts_in(pinecone):
    return sorted(record["text"] for _, record in pinecone.points.values())


def failure_of(finished):
    error = finished.execution["data"]["resultData"]["error"]
    return f"{error['message']} {error['description']}"


@pytest.mark.parametrize("version", [1, 1.3])
def test_a_store_is_cleared_once_and_not_before_each_batch(services, pinecone, version):
    pinecone.points["old"] = [1], {"text": "Old"}
    assert services.run(refilling(version=version), MANY).error is None
    assert texts_in(pinecone) == [each["text"] for each in MANY]


def test_each_namespace_that_the_items_name_is_cleared(services, pinecone):
    assert services.run(refilling("={{ $json.topic }}", version=1), MANY).error is None
    assert [each.json["namespace"] for each in services.paths("/delete")] == ["topic 0", "topic 1"]


@pytest.mark.parametrize(
    ("status", "failing_batch", "clearings"), [(404, 1, 1), (404, 2, 1), (400, 1, 2), (400, 2, 1)]
)
def test_a_retry_never_clears_what_has_been_inserted(
    services, pinecone, status, failing_batch, clearings
):
    """The node goes on whatever the answer. A 404 says that the namespace is new."""
    script = services.script

    def failing_once(request):
        if services.paths("/delete") == [request]:
            return Answer({}, status)
        is_due = services.paths("/embeddings")[failing_batch - 1 :] == [request]
        return Answer({}, 400) if is_due else script(request)

    services.script = failing_once
    assert services.run(refilling(retryOnFail=True), MANY).error is None
    assert texts_in(pinecone) == [each["text"] for each in MANY]
    assert len(services.paths("/delete")) == clearings


def test_the_redis_store_says_why_it_cannot_connect_and_connects_anew_later(services):
    def failure(port, password):
        login = {"host": "127.0.0.1", "port": port, "password": password}
        database_with(services.folder, redis=login)
        return failure_of(services.run(searching(store("Redis", "load")), MANY[:1]))

    assert "ECONNREFUSED" in failure(free_port(), PASSWORD)
    with redis_server(PASSWORD) as port:
        for _ in range(2):
            assert "WRONGPASS" in failure(port, "not-the-password")
        assert "Index facts not found" in failure(port, PASSWORD)


@pytest.mark.parametrize(
    ("kind", "credential"), [("Pinecone", "pineconeApi"), ("Supabase", "supabaseApi")]
)
def test_a_store_keeps_to_its_credentials_domains_and_says_so(services, kind, credential):
    fields = {"apiKey": TOKEN, "host": services.url, "serviceRole": TOKEN}
    fields |= {"allowedHttpRequestDomains": "domains", "allowedDomains": "other.invalid"}
    database_with(services.folder, **{credential: fields})
    failure = failure_of(services.run(searching(store(kind, "load")), MANY[:1]))
    assert "The credential may not be used with" in failure
    assert ".js:" not in failure
    assert services.requests == services.paths("/embeddings")


def test_a_store_that_is_attached_as_a_tool_in_another_mode_says_so(services, pinecone):
    document = attach(
        with_model(tool=store("Pinecone", "retrieve")), "Store", embedding=embeddings()
    )
    assert services.run(document).error == "'Store' is attached as a tool, but its mode is retrieve"
