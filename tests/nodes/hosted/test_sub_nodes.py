"""n8n's own sub-nodes, attached to native nodes."""

import json

import pytest

from stepfold.engine.events import CallStarted
from stepfold.nodes.hosted import job
from stepfold.nodes.sdk.errors import NodeError
from support import chain, code
from support.agents import CALCULATOR, in_order, with_model
from support.http import Answer
from support.mcp import offering
from support.models import KEY, agent, ai_node, attach, calls, chat_model, in_turn
from support.rehearsing import Stage
from support.retrieval import FACTS, embeddings, filling, loader, searching, simple, texts
from support.server import InProcess
from support.vendors import is_on_disk


def calls_in(done):
    return [(each.kind, each.sub_node) for each in done.events if isinstance(each, CallStarted)]


def asking(model):
    root = ai_node("Ask", "chainLlm", 1.6, {"promptType": "define", "text": "={{ $json.q }}"})
    return attach(chain(root), "Ask", model=model)


def moonshot(services, name="Model", **fields):
    fields = {"apiKey": KEY, "url": services.url} | fields
    return services.node(name, "lmChatMoonshot", "moonshotApi", {"model": "kimi"}, **fields)


def bedrock(services):
    fields = {"region": "us-east-1", "accessKeyId": "AKIA0123456789", "secretAccessKey": KEY}
    fields |= {"customEndpoints": True, "bedrockRuntimeEndpoint": services.url}
    return services.node("Model", "lmChatAwsBedrock", "aws", {"model": "nova"}, **fields)


@pytest.mark.parametrize("model", [moonshot, bedrock])
def test_an_agent_asks_a_hosted_model_and_each_turn_is_recorded(services, stepfold, model):
    services.chat = in_order(calls(("Calculator", {"input": "6*7"})), "It is 42")
    done = services.run(with_model(model=model(services), tool=CALCULATOR))
    assert done.json() == [{"output": "It is 42"}]
    assert calls_in(done) == [("model", "Model")] * 2
    assert "42" in json.dumps(services.chats[1]["messages"][-1])
    assert not is_on_disk(KEY, services.folder)


def test_a_hosted_model_that_fails_is_named_and_a_fallback_answers(services):
    services.chat = in_order(Answer({"error": {"message": "No such model"}}, 400))
    assert services.run(asking(moonshot(services)), [{"q": "Hi"}]).error.startswith("Model: ")
    services.chat = in_order(Answer({}, 400), "Second")
    root = agent("Hi", parameters={"needsFallback": True})
    done = services.run(with_model(root, model=[moonshot(services), chat_model("Other")]))
    assert done.json() == [{"output": "Second"}]


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("error", "gave no answer"),
        ("content_filter", "gave no answer"),
        ("length", "out of tokens"),
    ],
)
def test_half_an_answer_of_a_hosted_model_is_a_failure(services, reason, words):
    message = {"role": "assistant", "content": "You may"}
    services.chat = in_order({"choices": [{"message": message, "finish_reason": reason}]})
    assert words in services.run(asking(moonshot(services)), [{"q": "Hi"}]).error


def test_a_hosted_model_keeps_to_the_domains_of_its_credential(services):
    model = moonshot(services, allowedHttpRequestDomains="domains", allowedDomains="a.invalid")
    model["parameters"]["options"] = {"maxRetries": 0}
    assert services.run(asking(model), [{"q": "Hi"}]).status == "error"
    assert services.requests == []


def test_the_address_of_a_client_with_its_own_sockets_is_checked(services, monkeypatch):
    def refuse(address):
        raise NodeError(f"{address} is not allowed")

    monkeypatch.setattr(job, "refuse_link_local", refuse)
    assert (
        "127.0.0.1 is not allowed" in services.run(asking(bedrock(services)), [{"q": "Hi"}]).error
    )
    assert services.requests == []


def test_a_rehearsal_answers_a_hosted_model_from_the_log(services):
    stage, document = Stage(services.db), asking(bedrock(services))
    stage.record(document, [{"q": "Hi"}])
    stage.assert_same(document)
    document["nodes"][1]["parameters"]["text"] = "Another question"
    ((found,),) = (run.differences for run in stage.rehearse(document))
    assert (found.kind, len(services.requests)) == ("request", 1)


def test_model_selector_chooses_a_native_model_for_each_item(services):
    def rule(number):
        equals = {"type": "number", "operation": "equals"}
        test = {"leftValue": "={{ $json.tier }}", "rightValue": number, "operator": equals}
        return {"modelIndex": number, "conditions": {"combinator": "and", "conditions": [test]}}

    selector = ai_node("Choose", "modelSelector", 1, {"rules": {"rule": [rule(1), rule(2)]}})
    models = [chat_model("Cold", temperature=0), chat_model("Warm", temperature=1)]
    document = attach(asking(selector), "Choose", model=models)
    done = services.run(document, [{"q": "a", "tier": 2}, {"q": "b", "tier": 1}])
    assert done.status == "success", done.error
    said = {chat["messages"][-1]["content"]: chat["temperature"] for chat in services.chats}
    assert said == {"a": 1, "b": 0}


@pytest.mark.parametrize(
    ("kind", "credential"),
    [
        ("embeddingsCohere", "cohereApi"),
        ("embeddingsHuggingFaceInference", "huggingFaceApi"),
        ("embeddingsMistralCloud", "mistralCloudApi"),
    ],
)
def test_a_native_store_uses_hosted_embeddings(services, kind, credential):
    model = services.node("Embed", kind, credential)
    filled = services.run(filling(simple("insert"), embedding=model), FACTS)
    assert (filled.error, calls_in(filled)) == (None, [("sub-node embed", "Embed")])
    search = attach(chain(simple("load", topK=1, prompt="dogs")), "Store", embedding=model)
    assert texts(services.run(search)) == ["Dogs bark and fetch"]


def test_a_native_store_gives_what_a_hosted_reranker_chooses(services):
    services.run(filling(simple("insert")), [*FACTS, {"text": "The longest text is the best"}])
    reranker = services.node("Rank", "rerankerCohere", "cohereApi", {"topN": 1})
    document = attach(searching(simple("load", useReranker=True)), "Store", reranker=reranker)
    found = services.run(document, [{"text": "trains"}])
    assert (texts(found), found.json()[0]["score"]) == (["The longest text is the best"], 0.28)


def test_a_native_loader_uses_the_token_splitter(services):
    splitter = ai_node("Split", "textSplitterTokenSplitter", 1, {"chunkSize": 2})
    document = filling(simple("insert"), document=loader(textSplittingMode="custom"))
    done = services.run(attach(document, "Load", splitter=splitter), [{"a": "one two three four"}])
    assert [each["pageContent"] for each in done.json()] == ["one two", " three four"]


def test_a_hosted_loader_loads_each_item_and_uses_a_native_splitter(services):
    source = ai_node("Load", "documentJsonInputLoader", 1, {"pointers": ""})
    given = {"separator": " ", "chunkSize": 3}
    splitter = ai_node("Split", "textSplitterCharacterTextSplitter", 1, given)
    document = attach(filling(simple("insert"), document=source), "Load", splitter=splitter)
    done = services.run(document, [{"a": "one two"}, {"a": "six"}])
    assert [each["pageContent"] for each in done.json()] == ["one", "two", "six"]


def test_a_hosted_loader_reads_the_file_of_each_item(services):
    files = [{"data": {"data": data, "mimeType": "text/plain"}} for data in ("T25l", "VHdv")]
    make = code("Make", f"return {json.dumps(files)}.map(binary => ({{json: {{}}, binary}}))")
    source = ai_node("Load", "documentBinaryInputLoader", 1, {"loader": "textLoader"})
    document = attach(
        chain(make, simple("insert")), "Store", embedding=embeddings(), document=source
    )
    attach(document, "Load", splitter=ai_node("Split", "textSplitterTokenSplitter"))
    assert [each["pageContent"] for each in services.run(document).json()] == ["One", "Two"]


def test_a_hosted_retriever_asks_a_native_model_and_a_native_retriever(services):
    services.run(filling(simple("insert")), FACTS)
    root = ai_node("Ask", "chainRetrievalQa", 1.6, {"promptType": "define", "text": "Who?"})
    many = ai_node("Many", "retrieverMultiQuery")
    document = attach(chain(root), "Ask", model=chat_model(), retriever=many)
    finder = ai_node("Find", "retrieverVectorStore", 1, {"topK": 1})
    attach(document, "Many", model=chat_model("Reword"), retriever=finder)
    attach(
        attach(document, "Find", vectorStore=simple("retrieve")), "Store", embedding=embeddings()
    )
    services.chat = in_order("<questions>\ndogs\nrails\n</questions>", "Both")
    assert services.run(document).json() == [{"response": "Both"}]
    passages = services.chats[-1]["messages"][0]["content"]
    assert passages.endswith("\n\nDogs bark and fetch\n\nTrains run on rails")


@pytest.mark.parametrize(
    ("kind", "credential", "field"),
    [
        ("toolSearXng", "searXngApi", "apiUrl"),
        ("toolSerpApi", "serpApi", "apiKey"),
        ("toolWikipedia", None, None),
        ("toolWolframAlpha", "wolframAlphaApi", "appId"),
    ],
)
def test_the_call_of_a_hosted_tool_is_a_step(services, kind, credential, field):
    tool = ai_node("Look", kind)
    if credential:
        value = services.url if field == "apiUrl" else KEY
        tool = services.node("Look", kind, credential, **{field: value})

    def script(body):
        name = body["tools"][0]["function"]["name"]
        return in_turn(calls((name, {"input": "owls"})), body["messages"][-1]["content"])(body)

    services.chat = script
    done = services.run(with_model(tool=tool))
    assert done.order == ["Start", "Look", "Agent"]
    assert "On owls" in done.json()[0]["output"]
    assert not is_on_disk(KEY, services.folder)


def test_an_mcp_server_offers_a_hosted_tool(services):
    def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return server.request("POST", "/mcp/tools", json=message).json["result"]

    with InProcess(services.db, offering(ai_node("Look", "toolWikipedia"))) as server:
        (tool,) = ask("tools/list")["tools"]
        found = ask("tools/call", name=tool["name"], arguments={"input": "owls"})
    assert "On owls" in found["content"][0]["text"]
