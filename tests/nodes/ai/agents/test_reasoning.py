"""A model's reasoning goes back to the model that wrote it, from memory too, and to no other."""

import json

import pytest

from support import postgres
from support.agents import MODELS, THINK, in_order, model_with, with_model
from support.http import Answer, with_credentials
from support.model_replies import FORMS
from support.models import agent, ai_node, calls, in_turn
from support.retrieval import login

DEEPSEEK = ai_node("Model", "lmChatDeepSeek", 1, {}, "deepSeekApi")
CALL = ("a", "Think", {"input": "x"})


def thoughtful(reasoning, text="", called=()):
    reply = FORMS["completions"].whole({"model": ""}, text, called)
    reply["choices"][0]["message"]["reasoning_content"] = reasoning
    return reply


def reasoning_in(body):
    return [
        each.get("reasoning_content") for each in body["messages"] if each["role"] == "assistant"
    ]


@pytest.fixture
def url(vendors):
    url = postgres.new_database()
    with_credentials(vendors.db, login(url))
    return url


@pytest.fixture(params=["window", "postgres"])
def ask(request, vendors):
    """Runs an agent with that model in one session, and gives the first request that it makes."""
    memory = ai_node("Memory", "memoryBufferWindow", 1.3)
    if request.param == "postgres":
        request.getfixturevalue("url")
        memory = ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres")

    def ask(model, *replies):
        vendors.requests.clear()
        document = with_model(model=model, memory=memory, tool=THINK)
        finished = vendors.run(document, in_turn(*replies or ["OK"]), [{"sessionId": "ann"}])
        assert finished.status == "success", finished.error
        return vendors.chats[0]

    return ask


def test_deepseek_gets_its_reasoning_back_and_others_do_not(ask):
    ask(DEEPSEEK, thoughtful("First", called=[CALL]), thoughtful("Then", "Done"))
    assert reasoning_in(ask(MODELS["completions"])) == [None, None]
    assert reasoning_in(ask(DEEPSEEK)) == ["First", "Then", ""]
    called = ask(MODELS["generateContent"])["contents"][1]["parts"][0]
    assert called["thoughtSignature"] == "skip_thought_signature_validator"


def test_gemini_gets_its_signature_back_and_others_do_not(ask):
    part = {"functionCall": {"name": "Think", "args": {"input": "x"}}, "thoughtSignature": "signed"}
    ask(MODELS["generateContent"], FORMS["generateContent"].reply([part]), "Done")
    assert "signed" not in json.dumps(ask(MODELS["completions"]))
    assert ask(MODELS["generateContent"])["contents"][1]["parts"][0]["thoughtSignature"] == "signed"


def test_openais_encrypted_reasoning_comes_back_only_to_its_model(ask):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    first = FORMS["responses"].whole({"model": ""}, "", [CALL])
    first["output"].insert(0, reasoning)
    ask(MODELS["responses"], first, "Done")
    assert ask(MODELS["responses"])["input"][1] == reasoning
    other = ask(model_with("responses", model="gpt-4.1"))["input"]
    assert (other[1]["type"], "id" in other[1]) == ("function_call", False)


def test_anthropics_thinking_is_left_out_once_its_exchange_is_over(ask, vendors):
    first = FORMS["messages"].whole({"model": ""}, "Let me see", [CALL])
    first["content"].insert(1, {"type": "thinking", "thinking": "Hm", "signature": "signed"})
    ask(MODELS["messages"], first, "Done")
    assert vendors.chats[1]["messages"][1]["content"] == first["content"]
    recalled = ask(MODELS["messages"])["messages"][1]["content"]
    assert [block["type"] for block in recalled] == ["text", "tool_use"]


def test_the_fallback_model_is_not_sent_the_first_ones_reasoning(vendors):
    root = agent("Hi", parameters={"needsFallback": True})
    models = [DEEPSEEK, MODELS["completions"] | {"name": "Spare", "id": "spare"}]
    script = in_order(thoughtful("First", called=[CALL]), Answer({}, 400), "Done")
    vendors.run(with_model(root, model=models, tool=THINK), script)
    assert [reasoning_in(each) for each in vendors.chats] == [[], ["First"], [None]]


def test_the_reasoning_in_n8ns_rows_comes_back(vendors, url):
    memory = ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres")
    document = with_model(model=DEEPSEEK, memory=memory, tool=THINK)
    script = in_turn(calls(("Think", {"input": "x"})), "Done")
    vendors.run(document, script, [{"sessionId": "ann"}])
    postgres.query(
        url,
        """update public.n8n_chat_histories
        set message = message || '{"additional_kwargs": {"reasoning_content": "By n8n"}}'
        where jsonb_array_length(message -> 'tool_calls') > 0 returning id""",
    )
    vendors.run(document, script, [{"sessionId": "ann"}])
    assert reasoning_in(vendors.chats[2]) == ["By n8n", ""]
