"""A model finds documents: by a tool of its own, or by being handed them."""

import json

import pytest

from support import chain, run
from support.models import agent, ai_node, attach, calls, chat_model, in_turn
from support.retrieval import FACTS, embeddings, filling, require_extra, simple

require_extra()

TRAINS = FACTS[2]["text"]


@pytest.fixture(autouse=True)
def _filled(db):
    run(filling(simple("insert")), FACTS, db=db)


def ask(db, document):
    return run(attach(document, "Store", embedding=embeddings()), {"chatInput": "trains"}, db=db)


def test_an_agent_searches_a_store_in_a_step_of_its_own(db, server):
    server.chat = in_turn(calls(("Store", {"input": "trains", "n": 1})), "On rails")
    limit = "={{ $fromAI('n', 'How many', 'number') }}"
    store = simple("retrieve-as-tool", topK=limit, includeDocumentMetadata=False)
    finished = ask(db, attach(chain(agent("Where?")), "Agent", model=chat_model(), tool=store))
    assert finished.json() == [{"output": "On rails"}]
    assert "Store" in finished.order
    assert TRAINS in server.chats[1]["messages"][-1]["content"]
    assert "Cats" not in json.dumps(server.chats)


def test_an_agent_asks_a_tool_that_has_a_model_of_its_own(db, server):
    as_agent = in_turn(calls(("Facts", {"input": "trains"})), "Done")
    server.chat = lambda body: as_agent(body) if "tools" in body else "On rails"
    tool = ai_node("Facts", "toolVectorStore", 1.1, {"topK": 1})
    document = attach(chain(agent("Where?")), "Agent", model=chat_model(), tool=tool)
    ask(db, attach(document, "Facts", model=chat_model("Own"), vectorStore=simple("retrieve")))
    assert server.chats[1]["messages"][0]["content"].endswith(TRAINS)
    assert "On rails" in server.chats[2]["messages"][-1]["content"]


@pytest.mark.parametrize(("version", "expected"), [(1.2, {"text": "OK"}), (1.6, "OK")])
def test_a_chain_hands_the_documents_to_the_model(db, server, version, expected):
    options = {"systemPromptTemplate": "{{Use}} {context} for {input}"}
    document = chain(ai_node("Ask", "chainRetrievalQa", version, {"options": options}))
    retriever = ai_node("Retrieve", "retrieverVectorStore", 1, {"topK": 1})
    attach(document, "Ask", model=chat_model(), retriever=retriever)
    finished = ask(db, attach(document, "Retrieve", vectorStore=simple("retrieve")))
    assert finished.json() == [{"response": expected}]
    assert [each["content"] for each in server.chats[0]["messages"]] == [
        f"{{Use}} {TRAINS} for trains",
        "trains",
    ]
