"""The action nodes of models' vendors, from n8n's second package."""

import base64
import json

import pytest

from stepfold.engine.errors import Refusal
from stepfold.engine.events import CallFinished
from stepfold.nodes.hosted.index import read_package
from stepfold.nodes.hosted.vendor_package import VENDOR_CREDENTIALS, VENDORS, VENDORS_NEVER_RUN
from support import apps, chain, node, plan_of, run
from support.agents import CALCULATOR, in_order, require_extra, with_model
from support.audit import faults
from support.faults import killing_at_first_sight
from support.hosted import database_with
from support.http import Answer, Server, request_node, with_credentials
from support.models import KEY, ai_node, attach, calls, in_turn, turn_of
from support.server import InProcess, webhook
from support.vendors import (
    CREDENTIALS,
    PICTURE,
    SOUND,
    VendorServer,
    after_a_result,
    messaging,
    require_vendors,
    vendor,
)

QUESTIONS = [{"q": "one"}, {"q": "two"}]
MODEL = {"__rl": True, "mode": "id", "value": "models/gemini-small"}
SPEAK = vendor("openAi", 1.8, {"resource": "audio", "input": "Hello"}, "Speak")
SHOUT = ai_node("Shout", "toolCode", 1.2, {"jsCode": "return query.toUpperCase() + $json.q"})


@pytest.fixture
def server(tmp_path):
    require_vendors()
    require_extra()
    with VendorServer() as started:
        credentials = map(started.credential, CREDENTIALS.values())
        db = with_credentials(tmp_path / "stepfold.db", *credentials)
        started.run = lambda document, items=None: run(document, items, db=db)
        yield started


def with_tools(root, *tools, **keys):
    return attach(chain(root, **keys), root["name"], tool=list(tools))


def answers(done):
    return [each["message"]["content"] for each in done.json("App")]


def test_what_check_knows_of_the_package_is_true():
    require_vendors()
    package = read_package(VENDORS)
    assert set(package.credentials) == VENDOR_CREDENTIALS
    assert set(VENDORS_NEVER_RUN) < set(package.nodes)


def test_each_message_is_a_recorded_call_without_the_key(server, tmp_path):
    server.chat = lambda body: body["contents"][0]["parts"][0]["text"].upper()
    done = server.run(chain(messaging("googleGemini", 1)), QUESTIONS)
    assert [each["content"]["parts"] for each in done.json()] == [
        [{"text": "ONE"}],
        [{"text": "TWO"}],
    ]
    assert [each.item for each in done.events if isinstance(each, CallFinished)] == [0, 1]
    assert server.requests[0].query == {"key": KEY}
    assert not any(
        KEY.encode() in each.read_bytes() for each in tmp_path.iterdir() if each.is_file()
    )


def test_a_sound_that_is_made_can_be_transcribed(server):
    hear = vendor("openAi", 2.1, {"resource": "audio", "operation": "transcribe"})
    assert server.run(chain(SPEAK, hear)).json() == [{"text": f"{len(SOUND)} bytes"}]
    assert server.requests[-1].parts[-1] == ("file", "audio.mp3", SOUND)


def test_an_upload_address_that_repeats_the_key_is_followed_as_it_is(server):
    def script(request):
        if request.path == "/upload/v1beta/files":
            return Answer({}, headers={"X-Goog-Upload-Url": f"{server.url}/up?key={KEY}&id=7"})
        if request.path == "/up":
            return {"file": {"state": "ACTIVE", "uri": "files/7", "mimeType": "audio/mp3"}}
        return usual(request)

    usual, server.script = server.script, script
    given = {"resource": "audio", "modelId": MODEL, "inputType": "binary"}
    assert server.run(chain(SPEAK, vendor("googleGemini", 1, given))).status == "success"
    (upload,) = (each for each in server.requests if each.path == "/up")
    assert (upload.body, upload.query["key"]) == (SOUND, KEY)


def test_a_picture_that_is_drawn_can_be_looked_at(server):
    picture = {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(PICTURE).decode()}}
    server.chat = in_order({"candidates": [{"content": {"parts": [picture]}}]}, "A cat")
    image = {"resource": "image", "modelId": MODEL}
    draw = vendor("googleGemini", 1, image | {"prompt": "A cat"}, "Draw")
    look = vendor("anthropic", 1, image | {"inputType": "binary"})
    assert server.run(chain(draw, look)).json() == [
        {"content": [{"type": "text", "text": "A cat"}]}
    ]
    assert server.chats[0]["generationConfig"]["responseModalities"] == ["IMAGE", "TEXT"]
    (shown, _) = server.chats[1]["messages"][0]["content"]
    assert base64.b64decode(shown["source"]["data"]) == PICTURE


@pytest.mark.parametrize(("kind", "version"), [("openAi", 2.1), *((k, 1) for k in CREDENTIALS)])
def test_a_call_of_a_tool_is_a_step_for_its_item(server, kind, version):
    server.chat = after_a_result(calls(("Shout", {"input": "hey "})))
    done = server.run(with_tools(messaging(kind, version), SHOUT), QUESTIONS)
    assert done.order == ["Start", "Shout", "Shout", "App"]
    assert [item["pairedItem"] for item in done.items()] == [{"item": 0}, {"item": 1}]
    assert all("Done" in json.dumps(each) for each in done.json())
    _, first, _, second = map(json.dumps, server.chats)
    assert "HEY one" in first
    assert "HEY two" in second


def test_the_prompt_stays_the_same_through_several_turns_and_calls(server):
    sums = [("Calculator", {"input": f"{n}+{n}"}) for n in (1, 2, 1)]
    server.chat = in_turn(calls(*sums[:2]), calls(sums[2]), "Done")
    done = server.run(with_tools(messaging(text="={{ $now.toMillis() }} ms"), CALCULATOR))
    assert answers(done) == ["Done"]
    assert len(server.chats) == 3
    assert len({chat["messages"][0]["content"] for chat in server.chats}) == 1
    told = [each["content"] for each in server.chats[-1]["messages"] if each["role"] == "tool"]
    assert told == ["2", "4", "2"]


def test_a_retry_repeats_neither_a_tool_nor_a_turn_that_was_answered(server):
    shout = calls(("Shout", {"input": "hey"}))
    server.chat = in_order(shout, "First", shout, Answer(status=503), "Second")
    root = messaging(settings={"retryOnFail": True})
    done = server.run(with_tools(root, SHOUT), QUESTIONS)
    assert answers(done) == ["First", "Second"]
    assert done.order.count("Shout") == 2


def test_an_item_that_fails_leaves_by_the_error_output(server):
    server.chat = in_order("First", calls(("Shout", {"input": "hey"})), Answer(status=400))
    root = messaging(settings={"onError": "continueErrorOutput"})
    done = server.run(with_tools(root, SHOUT), QUESTIONS)
    assert answers(done) == ["First"]
    assert [each["q"] for each in done.json("App", 1)] == ["two"]


def test_killed_in_each_request_it_repeats_no_other(server, stepfold):
    replies = [calls(("Mail", {"to": "ann"})), "Sent"]
    answer, seen, processes = killing_at_first_sight()
    server.chat = lambda body: answer(turn_of(body), replies[turn_of(body)])
    with Server(lambda request: answer(request.path, {"sent": True})) as mail:
        tool = node("Mail", "httpRequestTool", 4.2, {"url": f"={mail.url}/{{{{ $fromAI('to') }}}}"})
        file = stepfold.file(with_tools(messaging(text="Write to Ann"), tool))
        processes.append(stepfold.start("run", file))
        while processes[-1].wait() != 0:
            assert len(processes) <= 3, processes[-1].stderr.read()
            processes.append(stepfold.start("resume", "last"))

    assert json.loads(processes[-1].stdout.read())[0]["message"]["content"] == "Sent"
    assert seen == {0: 2, "/ann": 2, 1: 2}
    assert server.chats[::2] == server.chats[1::2]
    assert faults(stepfold.folder / "stepfold.db") == []


def test_no_host_is_held_while_a_hosted_tool_runs_and_waits(server, tmp_path, one_at_a_time):
    server.chat = in_turn(calls(("Ask", {})), "Shipped")
    ask = apps.approval() | {"name": "Ask", "type": "n8n-nodes-base.telegramTool"}
    document = with_tools(messaging(text="Ship it"), ask, start=webhook())
    with Server(apps.Telegram()) as telegram:
        db = database_with(tmp_path, telegramApi=apps.telegram_bot(telegram))
        with InProcess(db, document, worker=True) as ours:
            ours.request("POST", "/webhook/hook", json={})
            assert ours.runs()[0].status == "waiting"
            (row,) = telegram.requests[0].json["reply_markup"]["inline_keyboard"]
            ours.request("GET", row[1]["url"], None, {"User-Agent": apps.BROWSER})
            assert answers(ours.runs()[0]) == ["Shipped"]
    assert len(server.chats) == 2
    assert '"approved":true' in server.chats[-1]["messages"][-1]["content"]


def test_it_is_an_agents_tool(server):
    tool = messaging("googleGemini", 1, "={{ $fromAI('question') }}")
    tool["type"] += "Tool"
    server.chat = in_order(calls(("App", {"question": "Why?"})), "Because", "It says so")
    assert server.run(with_model(tool=tool)).json() == [{"output": "It says so"}]
    assert server.chats[1]["contents"][0]["parts"] == [{"text": "Why?"}]
    assert "Because" in server.chats[2]["messages"][-1]["content"]


def test_its_credential_types_sign_for_http_request(server):
    predefined = {
        "authentication": "predefinedCredentialType",
        "nodeCredentialType": "anthropicApi",
    }
    fetch = request_node(f"{server.url}/generations", **predefined)
    fetch["credentials"] = {"anthropicApi": {"id": "anthropicApi", "name": "Mine"}}
    assert server.run(chain(fetch)).status == "success"
    assert server.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (ai_node("Code", "code"), "langchain.code is not supported"),
        (ai_node("Ask", "agent", 1.7, {"agent": "sqlAgent"}), "driver for SQLite"),
    ],
)
def test_what_cannot_run_is_refused_by_name(given, message):
    require_vendors()
    with pytest.raises(Refusal, match=message):
        plan_of(chain(given))
