"""A chat shows a visitor their own words and the answers, and nothing else that the run knows."""

import pytest

from support import chain, node, postgres, setter
from support.agents import THINK, require_extra
from support.chats import CHAT, LINK, approve
from support.http import with_credentials
from support.models import ModelServer, agent, ai_node, attach, calls, chat_model, in_turn
from support.retrieval import login
from support.server import InProcess
from support.webhooks import callback_wait, pause, say

LOOK_UP = setter("Look up", {"output": "secret", "chatInput": "=secret {{ $json.chatInput }}"})
MEMORY = ai_node("Memory", "memoryBufferWindow", 1.3)
PLAIN, TEMPLATE = "={{ $json.chatInput }}", "=Mind the secret. {{ $json.chatInput }}"


def chat(*nodes, memory=MEMORY, **options):
    given = {"public": True, "options": {"loadPreviousSession": "memory", **options}}
    trigger = ai_node("Chat", "chatTrigger", 1.3, given, webhookId="chat-id")
    document = attach(chain(*nodes, start=trigger), "Chat", memory=memory)
    for each in nodes:
        if each["type"].endswith(".agent"):
            attach(document, each["name"], model=chat_model(), memory=memory)
    return document


@pytest.fixture
def server(tmp_path):
    require_extra()
    with (
        ModelServer() as model,
        InProcess(with_credentials(tmp_path / "test.db", model.credential())) as started,
    ):
        started.model = model
        yield started


def tell(server, words="Hello"):
    return server.request("POST", CHAT, json={"sessionId": "s", "chatInput": words})


def reloaded(server, session="s"):
    server.runs()
    asking = {"sessionId": session, "action": "loadPreviousSession"}
    reply = server.request("POST", CHAT, json=asking)
    return [each["kwargs"]["content"] for each in reply.json["data"]]


@pytest.mark.parametrize("mode", ["lastNode", "streaming"])
@pytest.mark.parametrize("wait", [callback_wait(), pause(3600)], ids=["callback", "time"])
def test_the_input_of_a_node_that_waits_is_not_shown(server, mode, wait):
    server.deploy(chat(LOOK_UP, wait, responseMode=mode))
    said = tell(server).text
    assert ("has been received" in said, "secret" in said) == (True, False)


def test_nor_is_that_of_an_agent_whose_tool_waits(server):
    child = chain(callback_wait(), start=node("Asked", "executeWorkflowTrigger", 1), id="child")
    tool = ai_node("Refund", "toolWorkflow", 2.2, {"workflowId": {"value": "child"}})
    server.model.chat = in_turn(calls(("Refund", {"input": "7"})))
    server.deploy(child, attach(chat(LOOK_UP, agent(PLAIN)), "Agent", tool=tool))
    reply = tell(server)
    assert (reply.status, "secret" in reply.text) == (202, False)


@pytest.mark.parametrize("nodes", [[agent(TEMPLATE)], [LOOK_UP, agent(PLAIN)]])
def test_a_reload_shows_no_prompt_and_nothing_of_tools(server, nodes):
    server.model.chat = in_turn(calls(("Think", {"input": "secret"})), "Noted")
    server.deploy(attach(chat(*nodes), "Agent", tool=THINK))
    for words in ("One", "Two", "Two"):
        tell(server, words)
    assert reloaded(server) == ["One", "Noted", "Two", "Noted", "Two", "Noted"]
    assert "secret" in server.model.chats[-1]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("nodes", "replies", "mode"),
    [
        ([agent(PLAIN), agent(TEMPLATE, name="Last")], ["secret", "Noted"], "lastNode"),
        (
            [agent(PLAIN), say("={{ $json.output }}"), agent("Sum up", name="Later")],
            ["Noted", "secret"],
            "responseNode",
        ),
    ],
)
def test_a_reload_shows_only_the_agent_that_answered(server, nodes, replies, mode):
    remaining = iter(replies)
    server.model.chat = lambda _: next(remaining)
    server.deploy(chat(*nodes, responseMode=mode))
    tell(server)
    assert reloaded(server) == ["Hello", "Noted"]


REDACT = setter("Redact", {"output": "={{ $json.output.replace('secret', 'x') }}"})


@pytest.mark.parametrize(
    ("later", "mode", "shown"),
    [
        ([REDACT], "lastNode", ["Hello", "Your x"]),
        ([REDACT], "streaming", ["Hello", "Your x"]),
        ([say("Your x"), LOOK_UP], "responseNode", ["Hello", "Your x"]),
        ([callback_wait(), REDACT], "lastNode", ["Hello"]),
    ],
)
def test_a_reload_shows_what_later_nodes_made_of_the_answer(server, later, mode, shown):
    server.model.chat = lambda _: "Your secret"
    server.deploy(chat(agent(PLAIN, enableStreaming=False), *later, responseMode=mode))
    tell(server)
    assert reloaded(server) == shown


def test_a_reload_shows_what_was_streamed(server):
    server.deploy(chat(agent(PLAIN), LOOK_UP, responseMode="streaming"))
    assert "secret" not in tell(server).text
    assert reloaded(server) == ["Hello", "OK"]


def test_a_reload_shows_the_answer_that_came_after_an_approval(server):
    server.model.chat = lambda _: "Your secret"
    verdict = setter("Verdict", {"output": "Granted"})
    server.deploy(chat(agent(PLAIN), LINK, callback_wait(), verdict))
    tell(server)
    approve(server)
    assert reloaded(server) == ["Hello", "Granted"]


@pytest.mark.parametrize(
    "key", ["$('Chat').item.json", "$('Chat').first().json", "$node['Chat'].json", "$json"]
)
def test_the_memorys_key_may_name_the_trigger(server, key):
    given = {"sessionIdType": "customKey", "sessionKey": f"={{{{ {key}.sessionId.trim() }}}}"}
    server.deploy(chat(agent(PLAIN), memory=ai_node("Memory", "memoryBufferWindow", 1.3, given)))
    tell(server)
    assert (reloaded(server), reloaded(server, "another")) == (["Hello", "OK"], [])


def test_a_file_needs_no_text_but_a_message_needs_one_of_them(server):
    server.deploy(chat(agent(PLAIN)))
    parts = [("sessionId", "s"), ("chatInput", ""), ("files", b"png", "cat.png", "image/png")]
    assert server.request("POST", CHAT, parts=parts).json == {"output": "OK"}
    text, image = server.model.chats[0]["messages"][0]["content"]
    assert ("cat.png" in text["text"], image["type"]) == (True, "image_url")
    assert reloaded(server) == ["📎 cat.png", "OK"]
    assert tell(server, "").status == 500


@pytest.mark.parametrize(("prompt", "shown"), [(PLAIN, ["Hello", "OK"]), (TEMPLATE, ["OK"])])
def test_an_exchange_with_no_note_shows_its_question_only_if_that_is_the_visitors(
    server, monkeypatch, prompt, shown
):
    monkeypatch.setattr("stepfold.nodes.ai.agent_loop.shown_of", lambda *_: None)
    server.deploy(chat(agent(prompt)))
    tell(server)
    assert reloaded(server) == shown


def test_a_memory_in_postgres_keeps_the_visitors_words_too(tmp_path):
    require_extra()
    memory = ai_node("Memory", "memoryPostgresChat", 1.3, {}, "postgres")
    with ModelServer() as model:
        logins = model.credential(), login(postgres.new_database())
        with InProcess(with_credentials(tmp_path / "test.db", *logins)) as server:
            server.deploy(chat(agent(TEMPLATE), memory=memory))
            tell(server)
            assert reloaded(server) == ["Hello", "OK"]
