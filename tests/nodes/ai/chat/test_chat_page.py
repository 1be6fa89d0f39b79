"""The chat page in a browser, on Playwright's clock. One server has all the chats."""

import threading

import pytest

from support import chain, node, setter
from support.agents import THINK, require_extra
from support.browser import chromium, expect
from support.chats import ECHO, FAIL, LOGIN, ask_visitor, chat, tell_visitor
from support.command import PATIENCE_S, Stepfold, wait_until
from support.http import HANG_UP, Answer, with_credentials
from support.models import ModelServer, agent, ai_node, attach, calls, chat_model, in_turn, pieces
from support.server import Served
from support.webhooks import callback_wait, say

GREETING = "How can I help you today?"
MARKUP = "<img src=x onerror=alert(1)></style></script>"
FAILED = "Something went wrong, and there is no answer."
NOTES = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Notes"}
TWO_BUTTONS = {"values": {"approvalType": "double", "approveLabel": MARKUP}}
INTERVIEW = [
    ask_visitor("Your name?"),
    ask_visitor(
        "=Book it, {{ $json.chatInput }}?",
        "Confirm",
        responseType="approval",
        approvalOptions=TWO_BUTTONS,
        blockUserInput=True,
    ),
    tell_visitor("=Booked: {{ $json.data.approved }}"),
]


def workflows(model):
    key = "={{ $('Chat').item.json.sessionId }}"
    memory = ai_node(
        "Memory", "memoryBufferWindow", 1.3, {"sessionIdType": "customKey", "sessionKey": key}
    )
    asking = agent("={{ $json.chatInput }}")
    refund = ai_node("Refund", "toolWorkflow", 2.2, {"workflowId": {"value": "refund"}})
    remembering = chat(asking, at="remembering", loadPreviousSession="memory")
    attach(remembering, "Agent", model=chat_model(), memory=memory, tool=refund)
    to_staff = {"url": f"={model.url}/staff?link={{{{ $execution.resumeUrl.urlEncode() }}}}"}
    greeting = {"initialMessages": f"**Hi**\n{MARKUP}", "authentication": "basicAuth"}
    texts = {"title": MARKUP, "customCss": MARKUP}
    live = chat(asking, at="live", responseMode="streaming")
    return [
        attach(chat(asking, at="agent", allowFileUploads=True), "Agent", model=chat_model()),
        attach(remembering, "Chat", memory=memory),
        chain(
            node("Ask staff", "httpRequest", 4.2, to_staff),
            callback_wait(),
            setter("Done", {"refunded": True}),
            start=node("Asked", "executeWorkflowTrigger", 1),
            id="refund",
        ),
        chat(ECHO, at="guarded", parameters=greeting, allowFileUploads=True, **texts),
        chat(say("One"), FAIL, at="streamed", responseMode="streaming", showWelcomeScreen=True),
        attach(live, "Agent", model=chat_model(), tool=THINK),
        chat(*INTERVIEW, at="interview", responseMode="responseNodes"),
    ]


class Model(ModelServer):
    """It is also where the staff are sent their links."""

    links = ()

    def _answer(self, request):
        if request.path != "/staff":
            return super()._answer(request)
        self.links = [*self.links, request.query["link"]]
        return {}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require_extra()
    stepfold = Stepfold(tmp_path_factory.mktemp("chat"))
    with Model() as model:
        with_credentials(stepfold.db, model.credential(), LOGIN)
        stepfold("deploy", stepfold.file(workflows(model)))
        with Served(stepfold) as server, chromium() as browser:
            server.model, server.browser = model, browser
            yield server
    stepfold.close()


@pytest.fixture
def page(site):
    site.model.requests.clear()
    with site.browser.new_context() as context:
        context.clock.install()
        errors = []
        context.on("weberror", lambda each: errors.append(each.error))
        yield context.new_page()
        assert not errors


@pytest.fixture
def release(site):
    """The model hangs until this is called."""
    released = threading.Event()
    site.model.chat = lambda _: released.wait(PATIENCE_S) and "At last"
    yield released.set
    released.set()


def tell(page, words):
    expect(page.get_by_label("Send")).to_be_enabled()
    page.get_by_role("textbox").fill(words)
    page.keyboard.press("Enter")


def shows(page, *texts):
    expect(page.locator(".chat-message")).to_have_text([GREETING, *texts])


def test_a_model_that_hangs_is_given_up_on_and_can_be_checked_on(site, page, release):
    page.goto(f"{site.url}/webhook/agent/chat")
    tell(page, "Hello")
    wait_until(lambda: site.model.chats)
    page.clock.fast_forward("00:20")
    shows(page, "Hello", "Still working on it…")
    page.clock.fast_forward("03:00")
    expect(page.get_by_text("This is taking too long")).to_be_visible()
    expect(page.get_by_label("Send")).to_be_enabled()
    release()
    page.get_by_role("button", name="Check again").click()
    shows(page, "Hello", "At last")
    assert len(site.model.chats) == 1


def test_an_answer_survives_a_reload_and_a_kill(site, page, release):
    runs = set()
    page.on("response", lambda reply: runs.add(reply.headers.get("stepfold-run")))
    page.goto(f"{site.url}/webhook/agent/chat")
    page.get_by_label("Attach files").set_input_files(NOTES)
    tell(page, "")
    wait_until(lambda: site.model.chats)
    page.reload()
    shows(page, "📎 notes.txt", "")
    assert len(site.model.chats) == 1

    site.kill()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    site.start()
    release()
    page.clock.fast_forward("00:05")
    shows(page, "📎 notes.txt", "At last")
    # The call that was cut off is made again, and no other.
    assert (len(site.model.chats), len(runs - {None})) == (2, 1)


def test_an_answer_arrives_after_an_approval_and_is_remembered(site, page):
    site.model.chat = in_turn(calls(("Refund", {"input": "7"})), "Refunded")
    page.goto(address := f"{site.url}/webhook/remembering/chat")
    tell(page, "Refund me")
    received = "Your message has been received. Any answer will appear here."
    shows(page, "Refund me", received)

    page = page.context.new_page()
    page.context.pages[0].close()
    page.goto(address)
    shows(page, "Refund me", received)
    page.clock.fast_forward("10:00")
    assert site.request("POST", site.model.links[-1]).status == 200
    shows(page, "Refund me", "Refunded")
    page.reload()
    shows(page, "Refund me", "Refunded")
    page.get_by_role("button", name="New chat").click()
    shows(page)


def test_a_message_that_failed_or_was_lost_is_sent_again(site, page):
    site.model.chat = lambda _: Answer({"error": {"message": "A private matter"}}, 400)
    page.goto(f"{site.url}/webhook/agent/chat")
    tell(page, "Hello")
    shows(page, "Hello", f"{FAILED}Send again")
    page.reload()
    site.model.chat = lambda _: "Hi"
    page.route("**/chat", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Send again").click()
    shows(page, "Hello", "Hi")
    assert len(site.model.chats) == 2


def test_a_file_that_a_reload_has_lost_is_asked_for_again(site, page):
    site.model.chat = lambda _: Answer({}, 400)
    page.goto(f"{site.url}/webhook/agent/chat")
    page.get_by_label("Attach files").set_input_files(NOTES)
    tell(page, "Read this")
    shows(page, "Read this 📎 notes.txt", f"{FAILED}Send again")
    page.reload()
    with page.expect_file_chooser():
        page.get_by_role("button", name="Attach again").click()
    expect(page.get_by_role("textbox")).to_have_value("Read this")


def test_markdown_is_rendered_and_nothing_in_it_runs_or_loads(site, page):
    site.model.chat = lambda _: "\n\n".join(
        [
            "3. **Bold**\n4. `<b>`",
            "| Item | Price |\n|---|--:|\n| Tea | 3 |",
            f"```html\n{MARKUP}\n```",
            MARKUP,
            "[a](javascript:alert(1)) [b](data:text/html,x) [c](/webhook/x) [d](//localhost/x)",
            f"[Docs]({site.model.url}/docs) ![Chart]({site.model.url}/chart.png)",
        ]
    )
    page.goto(f"{site.url}/webhook/agent/chat")
    tell(page, "**Mine**")
    answer = page.locator(".chat-message-from-bot").nth(1)
    expect(answer.locator("ol[start='3'] > li > :is(strong, code)")).to_have_text(["Bold", "<b>"])
    expect(answer.get_by_role("cell", name="3")).to_have_css("text-align", "right")
    expect(answer.get_by_text(MARKUP)).to_have_count(2)
    expect(page.locator("a")).to_have_text(["Docs", "Image: Chart"])
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".chat-message-from-user")).to_have_text("**Mine**")
    assert len(site.model.requests) == 1
    # The page shares the inspector's origin, so a slip of ours must not let markup in either.
    with pytest.raises(Exception, match="TrustedHTML"):
        answer.evaluate("(element) => { element.innerHTML = '<b>' }")


def test_the_workflows_and_the_visitors_texts_stay_text_behind_a_password(site, page):
    page.goto(site.url.replace("//", "//ann:open-sesame@") + "/webhook/guarded/chat")
    expect(page.get_by_role("heading")).to_have_text(MARKUP)
    page.get_by_label("Attach files").set_input_files(NOTES)
    tell(page, MARKUP)
    said = ["Hi", MARKUP, f"{MARKUP}\n📎 notes.txt", f"You said {MARKUP}"]
    expect(page.locator(".chat-message")).to_have_text(said)
    expect(page.locator("img")).to_have_count(0)


def test_a_stream_keeps_what_came_before_its_failure(site, page):
    page.goto(f"{site.url}/webhook/streamed/chat")
    page.get_by_role("button", name="New conversation").click()
    page.keyboard.type("Hello\n")
    shows(page, "Hello", "One", f"{FAILED}Send again")


def test_a_kill_in_mid_stream_neither_doubles_nor_garbles_the_answer(site, page):
    never, ends = threading.Event(), threading.Event()
    first = pieces("Looking.", calls(("Unknown", {})))
    turns = iter([first, pieces("A long answer that is ", never), pieces("Short", ends, " now.")])
    site.model.chat = lambda _: next(turns)
    page.goto(f"{site.url}/webhook/live/chat")
    tell(page, "Hello")
    shows(page, "Hello", "Looking.", "A long answer that is", "")

    site.kill()
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    site.start()
    page.clock.fast_forward("00:05")
    expect(page.locator(".chat-message-from-bot")).to_have_text([GREETING, "Looking.", "Short"])
    ends.set()
    shows(page, "Hello", "Looking.", "Short now.")
    assert len(site.model.chats) == 3


def test_a_withdrawn_answer_vanishes_while_the_run_goes_on(site, page, release):
    breaks, hanging = threading.Event(), site.model.chat
    turns = iter([pieces("It is ", breaks, HANG_UP), calls(("Think", {"input": "Hm"}))])
    site.model.chat = lambda body: next(turns, None) or hanging(body)
    page.goto(f"{site.url}/webhook/live/chat")
    tell(page, "Hello")
    shows(page, "Hello", "It is", "")
    breaks.set()
    shows(page, "Hello", "")
    release()
    shows(page, "Hello", "At last")


def test_a_visitor_can_read_back_while_the_answer_grows(site, page):
    goes_on = threading.Event()
    site.model.chat = lambda _: pieces("Start", "\n\nMore" * 60, goes_on, "\n\nEnd")
    page.goto(f"{site.url}/webhook/live/chat")
    tell(page, "Hello")
    expect(page.get_by_text("More").last).to_be_in_viewport()
    page.get_by_text("Start").scroll_into_view_if_needed()
    goes_on.set()
    expect(page.get_by_text("End", exact=True)).to_be_attached()
    expect(page.get_by_text("Start")).to_be_in_viewport()


def test_a_run_asks_the_visitor_for_words_and_an_approval_across_a_reload(site, page):
    page.goto(f"{site.url}/webhook/interview/chat")
    tell(page, "Hello")
    shows(page, "Hello", "Your name?")
    tell(page, "Ann")
    so_far = "Hello", "Your name?", "Ann", "Book it, Ann?"
    shows(page, *so_far, f"{MARKUP}Decline")
    page.reload()
    shows(page, *so_far, f"{MARKUP}Decline")
    expect(page.get_by_label("Send")).to_be_disabled()
    page.get_by_role("button", name=MARKUP).click()
    shows(page, *so_far, MARKUP, "Booked: true")
    tell(page, "Again")
    shows(page, *so_far, MARKUP, "Booked: true", "Again", "Your name?")
