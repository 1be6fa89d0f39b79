import base64
import json

import pytest

from support import chain, node, run, setter
from support.browser import chromium, expect
from support.http import exported, with_credentials
from support.models import ModelServer, agent, ai_node, attach, chat_model
from support.server import InProcess, Served
from support.webhooks import say

CHAT = "/webhook/chat-id/chat"
HELLO = {"action": "sendMessage", "sessionId": "s", "chatInput": "Hello"}
ECHO = setter("Echo", {"output": "=You said {{ $json.chatInput }}"})
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "A private matter"})
LOGIN = exported("httpBasicAuth", user="ann", password="open-sesame")


def chat(*nodes, parameters=None, at="chat-id", **options):
    given = {"public": True, "options": options, **(parameters or {})}
    credential = "httpBasicAuth" if "authentication" in given else None
    trigger = ai_node("Chat", "chatTrigger", 1.3, given, credential, webhookId=at)
    return chain(*nodes, start=trigger, id=at)


@pytest.fixture
def server(tmp_path):
    with InProcess(with_credentials(tmp_path / "test.db", LOGIN)) as started:
        yield started


def test_the_message_is_the_item_and_the_last_node_answers(server):
    server.deploy(chat(ECHO))
    assert server.request("POST", CHAT, json=HELLO).json == HELLO | {"output": "You said Hello"}
    assert server.request("POST", CHAT, json=["Hello"]).status == 400
    assert [each.json("Chat") for each in server.runs()] == [[HELLO]]


def test_files_are_attached_and_described(server):
    server.deploy(chat())
    files = [
        ("files", b"one", "a.txt", "text/plain"),
        ("files", b"{}", "b.json", "application/json"),
    ]
    server.request("POST", CHAT, parts=[("chatInput", "Look"), *files])
    (item,) = server.runs()[0].items()
    assert [each["binaryKey"] for each in item["json"]["files"]] == [*item["binary"]]
    assert item["json"]["files"][0] == {
        "fileName": "a.txt",
        "fileSize": "3 B",
        "fileType": "text",
        "mimeType": "text/plain",
        "fileExtension": "txt",
        "binaryKey": "data0",
    }


def test_only_a_public_chat_has_an_address_and_only_a_hosted_one_a_page(server):
    server.deploy(private := chat(ECHO, parameters={"public": False}))
    assert server.request("POST", CHAT, json=HELLO).status == 404
    assert run(private, HELLO).json()[0]["output"] == "You said Hello"
    server.deploy(chat(ECHO, parameters={"mode": "webhook"}))
    assert server.request("GET", CHAT).status == 404
    assert server.request("POST", CHAT, json=HELLO).status == 200


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_page_and_the_messages_need_the_password(server, method):
    server.deploy(chat(parameters={"authentication": "basicAuth"}))
    for login, status in [(b"", 401), (b"ann:wrong", 401), (b"ann:open-sesame", 200)]:
        headers = {"Authorization": f"Basic {base64.b64encode(login).decode()}"}
        assert server.request(method, CHAT, None, headers, json=HELLO).status == status


@pytest.mark.parametrize("mode", ["responseNode", "responseNodes"])
def test_a_respond_node_may_answer(server, mode):
    server.deploy(chat(say("Early"), FAIL, responseMode=mode))
    assert server.request("POST", CHAT, json=HELLO).text == "Early"


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([ECHO], [("item", "You said Hello")]),
        ([say("One"), say("Two", "Again"), ECHO], [("item", "One"), ("item", "Two")]),
        ([ECHO, FAIL], [("error", None)]),
    ],
)
def test_a_stream_has_what_nodes_say_or_else_the_last_ones_answer(server, nodes, expected):
    server.deploy(chat(*nodes, responseMode="streaming"))
    lines = map(json.loads, server.request("POST", CHAT, json=HELLO).text.splitlines())
    said = [(each["type"], each.get("content")) for each in lines]
    assert [each for each in said if each[0] not in ("begin", "end")] == expected


def test_asking_for_the_history_starts_a_run_only_if_the_workflow_is_to_answer(server):
    asking = {"action": "loadPreviousSession", "sessionId": "s"}
    server.deploy(chat(ECHO))
    assert server.request("POST", CHAT, json=asking).json == {"data": []}
    assert not server.runs()
    server.deploy(chat(loadPreviousSession="manually", responseMode="streaming"))
    assert server.request("POST", CHAT, json=asking).json == asking


def test_a_visitor_who_comes_back_sees_what_the_agent_remembers(stepfold):
    pytest.importorskip("openai", reason="an agent needs the extra `ai`")
    document = chat(agent("={{ $json.chatInput }}"), loadPreviousSession="memory")
    memory = ai_node("Memory", "memoryBufferWindow", 1.3)
    attach(attach(document, "Chat", memory=memory), "Agent", model=chat_model(), memory=memory)

    with ModelServer(lambda _: "Noted") as model:
        with_credentials(stepfold.db, model.credential())
        stepfold("deploy", stepfold.file(document))
        with Served(stepfold) as server, chromium() as browser:
            page = browser.new_page()
            messages, greeting = page.locator(".chat-message"), "How can I help you today?"
            page.goto(server.url + CHAT)
            page.get_by_role("textbox").fill("I am Ann")
            page.get_by_label("Send").click()
            expect(messages).to_have_text([greeting, "I am Ann", "Noted"])
            page.reload()
            expect(messages).to_have_text([greeting, "I am Ann", "Noted"])
            page.get_by_role("button", name="New chat").click()
            expect(messages).to_have_text([greeting])


def test_a_visitor_chats_in_a_browser_where_text_stays_text(stepfold):
    markup = "<img src=x onerror=alert(1)></style></script>"
    greeting = {"initialMessages": f"Hi\n{markup}", "authentication": "basicAuth"}
    with_credentials(stepfold.db, LOGIN)
    plain = chat(ECHO, parameters=greeting, title=markup, customCss=markup, allowFileUploads=True)
    streamed = chat(say("One"), FAIL, at="other", responseMode="streaming", showWelcomeScreen=True)
    stepfold("deploy", stepfold.file([plain, streamed]))

    with Served(stepfold) as server, chromium() as browser:
        page = browser.new_page()
        page.goto(server.url.replace("//", "//ann:open-sesame@") + CHAT)
        expect(page.get_by_role("heading")).to_have_text(markup)
        page.get_by_label("Attach files").set_input_files(stepfold.folder / "workflow.json")
        page.get_by_role("textbox").fill(markup)
        page.keyboard.press("Enter")
        said = ["Hi", markup, f"{markup}\n📎 workflow.json", f"You said {markup}"]
        expect(page.locator(".chat-message")).to_have_text(said)
        expect(page.locator("img")).to_have_count(0)

        page.goto(f"{server.url}/webhook/other/chat")
        page.get_by_role("button", name="New conversation").click()
        page.keyboard.type("Hello\n")
        failed = "Something went wrong, and there is no answer."
        expect(page.locator(".chat-message")).to_contain_text(["Hello", "One", failed])
