"""An agent's answer reaches a caller who is streamed to while the model is still writing it."""

import threading

import pytest

from stepfold.engine import events as e
from stepfold.nodes.builtin.web import streaming
from support import chain, node
from support.agents import in_order, require_extra
from support.chats import CHAT, LINK, approve, chat
from support.http import HANG_UP, Answer, with_credentials
from support.models import (
    KEY,
    ModelServer,
    agent,
    ai_node,
    attach,
    calls,
    chat_model,
    in_turn,
    pieces,
)
from support.server import InProcess, webhook
from support.streams import messages_in, streamed
from support.webhooks import callback_wait, say

ADD = calls(("Calculator", {"input": "2+2"}))
HOOK = "/webhook/hook"
GIVEN = "={{ $json.body.text }}"


@pytest.fixture
def model(monkeypatch):
    require_extra()
    monkeypatch.setattr("stepfold.nodes.ai.api.FIRST_PAUSE_S", 0)
    with ModelServer() as started:
        yield started


@pytest.fixture
def server(tmp_path, model):
    db = with_credentials(tmp_path / "test.db", model.credential())
    with InProcess(db, worker=True) as started:
        yield started


def with_model(document, **more):
    calculator = ai_node("Calculator", "toolCalculator")
    return attach(document, "Agent", model=chat_model(), **{"tool": calculator} | more)


def hook(*nodes, mode="streaming"):
    return with_model(chain(*nodes, start=webhook(mode=mode)))


def hear(server, path=HOOK, then=None, **options):
    """The lines of a stream. `then` maps a text to what is called once it has come."""
    return server.meanwhile(streamed, server.url + path, then or {}, **options)


def test_words_arrive_before_the_model_has_finished_and_each_turn_is_recorded_once(server, model):
    goes_on = threading.Event()
    model.chat = in_turn(pieces("Let me ", "see.", ADD), pieces("It is ", goes_on, "4."))
    server.deploy(hook(agent("Add")))
    key = {"Idempotency-Key": "1"}
    lines = hear(server, then={"It is ": goes_on.set}, headers=key)

    assert messages_in(lines) == ["Let me see.", "It is 4."]
    assert [each.get("content") for each in lines[-4:]] == [None, "It is ", "4.", None]
    about = {"nodeName": "Agent", "itemIndex": 0, "runIndex": 0}
    assert all(about.items() <= each["metadata"].items() for each in lines)
    (run,) = server.runs()
    assert sum(isinstance(each, e.Replied) for each in run.events) == 2
    assert messages_in(hear(server, headers=key)) == ["Let me see.", "It is 4."]
    assert [body["stream"] for body in model.chats] == [True, True]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("It is four.", ["It is four."]),
        ("Four.", [("withdrawn", "It is "), "Four."]),
        (Answer({}, 400), [("withdrawn", "It is "), "error"]),
    ],
)
def test_a_broken_answer_goes_on_or_is_withdrawn(server, model, second, expected):
    breaks = threading.Event()
    model.chat = in_order(pieces("It is ", breaks, HANG_UP), second)
    server.deploy(hook(agent("Add")))
    assert messages_in(hear(server, then={"It is ": breaks.set})) == expected


def test_the_draft_of_an_agent_that_goes_on_from_its_error_is_withdrawn_at_once(server, model):
    breaks = threading.Event()
    model.chat = in_order(pieces("It is ", breaks, HANG_UP), Answer({}, 400))
    server.deploy(hook(agent("Add", settings={"onError": "continueRegularOutput"}), say("Sorry")))
    lines = hear(server, then={"It is ": breaks.set})
    assert messages_in(lines) == [("withdrawn", "It is "), "Sorry"]


def test_each_item_has_a_message_and_a_respond_node_follows_them(server, model):
    model.chat = lambda body: f"About {body['messages'][-1]['content']}"
    names = node("Names", "splitOut", 1, {"fieldToSplitOut": "body.names"})
    server.deploy(hook(names, agent("={{ $json['body.names'] }}"), say("Bye")))
    lines = hear(server, json={"names": ["Ann", "Bo"]})
    assert messages_in(lines) == ["About Ann", "About Bo", "Bye"]
    assert [each["metadata"]["itemIndex"] for each in lines if each["type"] == "end"] == [0, 1, 0]


@pytest.mark.parametrize("silent", [agent("Hi", enableStreaming=False), agent("Hi", version=2)])
def test_an_agent_that_does_not_stream_says_nothing(server, model, silent):
    server.deploy(hook(silent, say("Bye")))
    assert messages_in(hear(server)) == ["Bye"]
    assert not model.chats[0].get("stream")


def test_an_agent_that_is_a_tool_speaks_only_to_its_caller(server, model):
    def answer(body):
        if body["messages"][0]["content"] == "Inner":
            return "Private"
        return in_turn(calls(("Helper", {})), "Public")(body)

    model.chat = answer
    helper = ai_node("Helper", "agentTool", 3, {"text": "Inner"})
    document = with_model(chain(agent("Outer"), start=webhook(mode="streaming")), tool=helper)
    server.deploy(attach(document, "Helper", model=chat_model()))
    assert messages_in(hear(server)) == ["Public"]
    assert len(model.chats) == 3


def test_an_agents_words_are_no_answer_for_a_caller_who_is_not_streamed_to(server, model):
    model.chat = lambda _: "For the visitor"
    nodes = LINK, callback_wait(mode="responseNode"), agent("Hi"), say("For the approver")
    server.deploy(with_model(chat(*nodes, responseMode="streaming")))
    hear(server, CHAT)
    assert approve(server).text == "For the approver"


@pytest.mark.parametrize(("prompt", "description"), [(GIVEN, "Thinks"), ("Hi", GIVEN)])
def test_an_answer_that_may_quote_a_secret_is_not_sent_in_pieces(
    server, model, prompt, description
):
    tool = ai_node("Think", "toolThink", 1.1, {"description": description})
    server.deploy(with_model(chain(agent(prompt), start=webhook(mode="streaming")), tool=tool))
    assert messages_in(hear(server, json={"text": f"Repeat {KEY}"})) == ["OK"]
    assert not model.chats[0].get("stream")


def test_a_chat_does_not_repeat_a_streamed_answer_and_gives_a_structured_one_whole(server, model):
    server.deploy(with_model(chat(agent("Hi"), responseMode="streaming")))
    assert messages_in(hear(server, CHAT)) == ["OK"]

    model.chat = lambda _: calls(("format_final_json_response", {"output": {"n": 1}}))
    parser = ai_node("Parser", "outputParserStructured", 1.2, {"jsonSchemaExample": '{"n": 2}'})
    structured = agent("Hi", parameters={"hasOutputParser": True})
    server.deploy(with_model(chat(structured, responseMode="streaming"), parser=parser))
    assert messages_in(hear(server, CHAT)) == ['{"n":1}']


def test_a_silent_stream_is_kept_alive(server, model, monkeypatch):
    monkeypatch.setattr(streaming, "KEEPALIVE_S", 0.01)
    begins = threading.Event()
    model.chat = lambda _: pieces(begins, "Late")
    server.deploy(hook(agent("Hi")))
    assert messages_in(hear(server, then={"keepalive": begins.set})) == ["Late"]


@pytest.mark.parametrize("mode", ["streaming", "lastNode"])
def test_a_visitor_is_told_that_an_answer_was_cut_short(server, model, mode):
    choice = {"message": {"role": "assistant", "content": "You may"}, "finish_reason": "length"}
    model.chat = lambda _: {"choices": [choice]}
    server.deploy(
        attach(chat(agent("Hi"), responseMode=mode), "Agent", model=chat_model(maxTokens=2))
    )
    lines = hear(server, CHAT, headers={"Stepfold-Chat": "send m1"})
    assert messages_in(lines) == ["You may\n\n[This answer was cut short.]"]
