"""The Chat node writes to the visitor, and takes the answer at an address for that one question."""

import json

import pytest

from stepfold.engine import events as e
from support import setter
from support.agents import require_extra
from support.chats import CHAT, LINK, approve, ask_visitor, chat, tell_visitor
from support.http import with_credentials
from support.models import ModelServer, agent, ai_node, attach, calls, chat_model, in_turn
from support.server import InProcess
from support.webhooks import callback_wait, say

HELLO = {"sessionId": "s", "chatInput": "Hello"}
VISITOR = {"sessionId": "s", "action": "sendMessage"}
APPROVAL = {"responseType": "approval", "approvalOptions": {"values": {"approvalType": "double"}}}


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "test.db", worker=True) as started:
        yield started


def conversation(*nodes, **options):
    return chat(*nodes, responseMode="responseNodes", **options)


def begin(server):
    return server.request("POST", CHAT, json=HELLO)


def answer(server, question, **fields):
    return server.request("POST", question.headers["location"], json=fields)


def told(server, verb):
    """What the page is sent, as pairs of a type and a text."""
    reply = server.request("POST", CHAT, None, {"Stepfold-Chat": f"{verb} m1"}, json=HELLO)
    lines = [json.loads(each) for each in reply.text.splitlines()]
    kept = [each for each in lines if each["type"] not in ("begin", "end")]
    return [each.get("content", each["type"]) for each in kept], kept


def test_a_program_answers_each_question_at_its_own_address(server):
    greet = tell_visitor("=Hello, {{ $json.chatInput }}", "Greet")
    server.deploy(conversation(ask_visitor("Name?"), ask_visitor("Sure?", "Again"), greet))
    first = begin(server)
    assert first.json["output"] == "Name?"
    second = answer(server, first, chatInput="Ann")
    assert second.json["output"] == "Sure?"
    assert answer(server, first, chatInput="Bo").status == 409
    assert answer(server, second, chatInput="Ann").json == {"output": "Hello, Ann"}
    assert server.runs()[0].status == "success"


@pytest.mark.parametrize("width", [1, 4])
def test_the_page_is_told_the_whole_conversation_whenever_it_asks(server, width):
    nodes = tell_visitor("Welcome"), ask_visitor("Name?"), tell_visitor("Bye", "Last")
    server.deploy(conversation(*nodes) | {"settings": {"maxParallel": width}})
    texts, lines = told(server, "send")
    assert texts == ["Welcome", "Name?", "question", "waiting"]
    assert server.request("POST", lines[2]["link"], json={"chatInput": "Ann"}).status == 200
    assert told(server, "await")[0] == ["Welcome", "Name?", "question", "Ann", "Bye", "done"]


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("mode", ["responseNode", "streaming"])
def test_a_message_is_for_the_visitor_whoever_has_ended_the_last_wait(server, mode, width):
    nodes = LINK, callback_wait(mode=mode), tell_visitor("Granted"), say("Noted")
    server.deploy(conversation(*nodes) | {"settings": {"maxParallel": width}})
    told(server, "send")
    for_approver = approve(server).text
    assert "Noted" in for_approver and "Granted" not in for_approver
    assert told(server, "await")[0] == ["Granted", "done"]


def test_whoever_has_the_runs_resume_url_cannot_answer_for_the_visitor(server):
    server.deploy(conversation(LINK, ask_visitor("Refund?", **APPROVAL)))
    question = begin(server)
    link = server.runs()[0].json("Link")[0]["link"]
    address = link.replace("webhook-waiting", "form-waiting").replace("?", "/chat?")
    assert server.request("POST", address, json={"approved": True}).status == 404
    assert answer(server, question, approved=False).status == 200


def test_parallel_branches_ask_one_question_at_a_time(server):
    document = conversation(ask_visitor("Name?"), ask_visitor("Sure?", "Again"))
    document["nodes"].append(ask_visitor("Age?", "Beside") | {"position": [0, 500]})
    document["connections"]["Chat"]["main"][0].append(
        {"node": "Beside", "type": "main", "index": 0}
    )
    server.deploy(document | {"settings": {"executionOrder": "v1", "maxParallel": 4}})
    second = answer(server, begin(server), chatInput="Ann")
    assert second.json["output"] == "Sure?"
    assert sum(isinstance(each, e.RunSuspended) for each in server.runs()[0].events) == 2
    assert answer(server, second, chatInput="Yes").json["output"] == "Age?"


def test_a_conversation_outlasts_a_deployment_that_renames_its_nodes(server):
    server.deploy(conversation(ask_visitor("Name?"), say("Bye")))
    question = told(server, "send")[1][1]
    server.deploy(conversation(ask_visitor("Name?", "Renamed")))
    server.request("POST", question["link"], json={"chatInput": "Ann"})
    assert told(server, "await")[0] == ["Name?", "question", "Ann", "Bye", "done"]


@pytest.mark.parametrize(
    ("version", "parameters", "expected"),
    [
        (1, {}, VISITOR | {"chatInput": "No"}),
        (1.1, {}, {"data": VISITOR | {"chatInput": "No"}}),
        (1.1, APPROVAL, {"data": VISITOR | {"chatInput": "No", "approved": False}}),
        (1.3, {}, VISITOR | {"chatInput": "No"}),
        (1.3, APPROVAL, VISITOR | {"chatInput": "No", "data": {"approved": False}}),
    ],
)
def test_words_become_the_item_that_n8n_gives_and_never_approve(
    server, version, parameters, expected
):
    server.deploy(conversation(ask_visitor("Refund?", version=version, **parameters)))
    answer(server, begin(server), chatInput="No", sessionId="another", data={"approved": True})
    assert server.runs()[0].json("Ask") == [expected]


@pytest.mark.parametrize(
    ("parameters", "wrong"),
    [
        ({}, {"approved": True}),
        ({}, {}),
        ({}, {"chatInput": 7}),
        ({"responseType": "approval"}, {"approved": False}),
        (APPROVAL, {"approved": "false"}),
        (APPROVAL | {"blockUserInput": True}, {"chatInput": "Yes"}),
    ],
)
def test_an_answer_that_the_question_does_not_offer_leaves_it_open(server, parameters, wrong):
    server.deploy(conversation(ask_visitor("Refund?", **parameters)))
    assert answer(server, begin(server), **wrong).status == 400
    assert server.runs()[0].status == "waiting"


def test_a_question_whose_time_runs_out_is_closed_and_its_items_go_on(server):
    limit = {"limitWaitTime": {"values": {"resumeAmount": 0, "resumeUnit": "minutes"}}}
    server.deploy(conversation(ask_visitor("Name?", options=limit), setter("Next", {})))
    told(server, "send")
    assert told(server, "await")[0] == ["Name?", "question", "", "done"]
    assert server.runs()[0].json("Ask") == [HELLO]


def test_the_command_line_shows_the_messages_and_takes_the_answer(stepfold):
    document = conversation(tell_visitor("={{ { n: 1 } }}"), ask_visitor("Name?"))
    printed = stepfold("run", stepfold.file(document), "--input", json.dumps(HELLO)).stderr
    assert 'Tell tells the visitor: {"n":1}' in printed
    assert "Ask asks the visitor: Name?" in printed
    assert "Ann" in stepfold("resume", "last", "--data", '{"chatInput": "Ann"}').stdout
    assert "Ask has the answer: Ann" in stepfold("history", "last").stdout


def test_the_trigger_must_let_nodes_respond(server):
    server.deploy(chat(tell_visitor("Hi")))
    assert begin(server).status == 500
    assert "must be Using Response Nodes" in server.runs()[0].error


@pytest.mark.parametrize("approved", [True, False])
def test_the_visitor_reviews_a_tool_and_a_memory_keeps_the_conversation(tmp_path, approved):
    require_extra()
    arguments = {"toolParameters": {"input": "2+2"}, "hitlParameters": {}}
    review = ai_node(
        "Review", "chatHitlTool", 1.3, {"message": "=Run {{ $tool.name }}?", **APPROVAL}
    )
    remembered = {"options": {"memoryConnection": True}}
    nodes = ask_visitor("Name?", **remembered), agent("Add"), tell_visitor("={{ $json.output }}")
    document = conversation(*nodes, loadPreviousSession="memory")
    memory = ai_node("Memory", "memoryBufferWindow", 1.3)
    attach(document, "Agent", model=chat_model(), tool=review, memory=memory)
    attach(document, "Review", tool=ai_node("Calculator", "toolCalculator"))
    for root in ("Chat", "Ask"):
        attach(document, root, memory=memory)

    with ModelServer(in_turn(calls(("Calculator", arguments)), "Done")) as model:
        db = with_credentials(tmp_path / "test.db", model.credential())
        with InProcess(db, document, worker=True) as server:
            question = answer(server, begin(server), chatInput="Ann")
            assert question.json["output"] == "Run Calculator?"
            assert answer(server, question, approved=approved).json == {"output": "Done"}
            assert server.runs()[0].order.count("Calculator") == approved
            history = server.request("POST", CHAT, json=HELLO | {"action": "loadPreviousSession"})

    assert [each["content"] for each in model.chats[0]["messages"]] == ["Name?", "Ann", "Add"]
    pressed = "Approve" if approved else "Decline"
    shown = ["Hello", "Name?", "Ann", "Run Calculator?", pressed, "Done"]
    assert [each["kwargs"]["content"] for each in history.json["data"]] == shown


def test_each_question_and_its_answer_take_one_place_in_the_memorys_window(tmp_path):
    require_extra()
    asks = [ask_visitor(f"{n}?", f"Ask {n}", options={"memoryConnection": True}) for n in (1, 2)]
    document = attach(conversation(*asks, agent("Go")), "Agent", model=chat_model())
    memory = ai_node("Memory", "memoryBufferWindow", 1.3, {"contextWindowLength": 1})
    for root in ("Ask 1", "Ask 2", "Agent"):
        attach(document, root, memory=memory)
    with ModelServer() as model:
        db = with_credentials(tmp_path / "test.db", model.credential())
        with InProcess(db, document, worker=True) as server:
            answer(server, answer(server, begin(server), chatInput="One"), chatInput="Two")
    assert [each["content"] for each in model.chats[0]["messages"]] == ["2?", "Two", "Go"]
