"""The inspector, in Chromium."""

import json
import re
from contextlib import closing

import pytest

from stepfold import VirtualRuntime
from support import Stepfold, chain, code, node, run, workflow
from support.api import AUTHORIZED, TOKEN
from support.branches import played, side_by_side
from support.browser import chromium, expect
from support.files import carrying, run_on
from support.http import Server, request_node
from support.server import Served, send, webhook
from support.shop import dunning

MARKUP = '<img src=x onerror="document.title=1">\x1b[31m\u202e'
AS_TEXT = r'<img src=x onerror="document.title=1">\x1b[31m\u202e'

JOINING = workflow(
    [
        node("Loop", "splitInBatches", 3, {"batchSize": 2}, position=[200, 0]),
        node("Body", position=[400, 0]),
        node("Later", position=[400, 160]),
        node("Done", position=[400, -160]),
        node("Merge", "merge", 3.2, position=[600, 300]),
        node("Never", position=[0, 300]),
        node("Model", "@n8n/n8n-nodes-langchain.lmChatOpenAi", position=[0, 500]),
    ],
    [
        "Start > Loop",
        "Loop:1 > Body",
        "Loop:1 > Later",
        "Loop:1 > Merge:0",
        "Body > Loop",
        "Loop:0 > Done",
        "Done > Merge:1",
    ],
    name="Joining",
)
JOINING["connections"]["Model"] = {
    "ai_languageModel": [[{"node": "Never", "type": "ai_languageModel", "index": 0}]]
}
HOSTILE = chain(
    code(MARKUP, "console.log($json.text); throw new Error($json.text)", each_item=True),
    name=MARKUP,
)
CALLED = chain(node("Inner"), name="Called")
CALLING = chain(
    node("Call", "executeWorkflow", 1, {"source": "parameter", "workflowJson": json.dumps(CALLED)}),
    name="Calling",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A `stepfold` command, and the ids of the runs in its database."""
    with closing(Stepfold(tmp_path_factory.mktemp("inspector"))) as stepfold, Server() as echo:
        db = stepfold.db
        for _ in range(48):
            run(chain(node("A"), name="Filler"), db=db)
        runs = {
            "joining": run(JOINING, [{"n": n} for n in range(3)], db=db),
            "hostile": run(HOSTILE, [{"text": MARKUP, MARKUP: 1}], db=db),
            "parallel": played(db, side_by_side()),
            "file": run_on(carrying(b"\xff\x00"), node("Pass"), db=db),
            "calling": run(CALLING, db=db),
            "many": run(chain(request_node(echo.url)), [{"n": n} for n in range(110)], db=db),
        }
        stepfold.runs = {name: each.id for name, each in runs.items()}
        with VirtualRuntime(db, [dunning]) as runtime:
            stepfold.runs["python"] = runtime.start(dunning, "stolen").id
        yield stepfold


@pytest.fixture(scope="module")
def address(folder):
    return json.loads(folder.start("inspect", "--json").stdout.readline())["url"]


@pytest.fixture(scope="module")
def browser(folder):
    """After `folder`, whose runs need an event loop of their own."""
    with chromium() as started:
        yield started


@pytest.fixture
def visit(page, folder, address):
    def open_run(name, query=""):
        place = f"#/runs/{folder.runs[name]}?{query}&"
        page.goto(address.replace("#/runs?", place))

    return open_run


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def at_step(page, step):
    expect(page.locator(".run")).to_have_attribute("data-step", str(step))


def stack_and_waiting(page):
    waiting = {
        join.locator(".name").inner_text(): [
            [None if n == "·" else int(n) for n in slot.locator(".arrival").all_inner_texts()]
            for slot in join.locator(".slot").all()
        ]
        for join in panel(page, "Waiting area").get_by_role("listitem").all()
    }
    return panel(page, "Stack").locator(".name").all_inner_texts(), waiting


def test_a_python_workflow_shows_its_calls_tracebacks_and_open_waits(page, visit):
    visit("python", "step=3")
    expect(panel(page, "Node")).to_contain_text('requested charge(card="stolen")')
    expect(panel(page, "Node").locator("pre")).to_contain_text("raise Declined")
    body, end = (page.get_by_label(name, exact=True).locator(".box") for name in ("dunning", "End"))
    assert (box := body.bounding_box())["x"] + box["width"] < end.bounding_box()["x"]
    page.keyboard.press("End")
    expect(panel(page, "Stack")).to_contain_text("step 4: is waiting until the signal comes")
    expect(page.get_by_label("card", exact=True)).to_have_attribute("data-state", "current")


def test_a_file_can_be_downloaded(page, visit):
    visit("file", "node=Pass&tab=output")
    page.get_by_text("data: file.txt").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename == "file.txt"
    assert download.value.path().read_bytes() == b"\xff\x00"


def test_the_slider_shows_the_stack_and_waiting_area_that_replay_prints(page, visit, folder):
    lines = folder.json("replay", folder.runs["joining"], "--trace")
    expected = {line["step"]: (line["stack"], line["waiting"]) for line in lines}
    assert (["Body", "Later", "Later"], {"Merge": [[2, None], [1, None]]}) in expected.values()

    visit("joining", "step=0")
    at_step(page, 0)
    assert stack_and_waiting(page) == (["Start"], {})
    for step in expected:
        page.keyboard.press("ArrowRight")
        at_step(page, step)
        assert stack_and_waiting(page) == expected[step]

    slider = page.get_by_role("slider")
    slider.fill("5")
    slider.press("ArrowLeft")
    at_step(page, 4)
    assert stack_and_waiting(page) == expected[4]
    expect(page).to_have_url(re.compile(r"\?step=4$"))
    page.reload()
    at_step(page, 4)
    expect(panel(page, "Events")).to_contain_text("Loop gave 0/1 items")


def test_the_graph_is_drawn_at_its_positions_and_any_node_says_why(page, visit, folder):
    visit("joining", "step=4")
    at_step(page, 4)
    nodes = page.get_by_role("group", name="Workflow")
    merge = nodes.get_by_role("button", name="Merge")
    expect(merge).to_have_attribute("transform", "translate(600 300)")
    expect(merge).to_have_attribute("data-state", "parked")
    expect(nodes.locator(".wire.attachment")).to_have_text("language model")

    merge.click()
    page.get_by_role("tab", name="Why?").click()
    said = folder.json("why", folder.runs["joining"], "Merge", "--step", 4)["sentences"]
    expect(page.locator(".why p")).to_have_text([each["text"] for each in said])


def test_every_open_step_is_shown_and_so_is_what_waits_its_turn(page, visit):
    visit("parallel")
    at_step(page, 4)
    nodes = page.get_by_role("group", name="Workflow")
    states = {"Long": "current", "Short": "current", "Reader": "deferred", "Merge": "deferred"}
    for name, state in states.items():
        expect(nodes.get_by_role("button", name=name)).to_have_attribute("data-state", state)
    expect(panel(page, "Stack").locator(".doing")).to_contain_text(
        ["step 2: is waiting until", "step 3: is waiting until", "waits its turn: it reads Price"]
    )
    expect(panel(page, "Waiting area")).to_contain_text("has 1 item at input 2 that came early")


def test_markup_and_terminal_escapes_show_as_text(page, visit):
    visit("hostile")
    expect(page.get_by_role("heading", level=1)).to_have_text(AS_TEXT)
    for place in (".remark", ".surface", "[aria-label=Stack]", "[aria-label=Events]"):
        expect(page.locator(place)).to_contain_text(AS_TEXT)
    shown = {"Output": AS_TEXT, "Input": "<img src=x", "Console": AS_TEXT, "Why?": AS_TEXT}
    for tab, text in shown.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tab", name=tab, selected=True)).to_be_visible()
        expect(page.locator("[role=tabpanel]:not([aria-busy])")).to_contain_text(text)
        assert not re.search("[\x1b\u202e]", page.locator("main").text_content())
        assert page.locator("main img").count() == 0
    assert page.title() == f"{AS_TEXT} · stepfold"
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("link", name=AS_TEXT)).to_be_visible()


def test_long_lists_of_items_calls_and_events_come_in_pages(page, visit):
    visit("many", "tab=input")
    body = page.get_by_role("tabpanel")
    expect(body.locator(".item")).to_have_count(25)
    body.get_by_label("First on the page").fill("100")
    page.keyboard.press("Enter")
    expect(body.locator(".item")).to_have_count(10)
    expect(body.locator(".item").last).to_contain_text('"n": 109')

    page.get_by_role("tab", name="Calls").click()
    expect(body.locator(".call")).to_have_count(25)
    body.get_by_role("button", name="Next page").click()
    expect(body.locator(".call").first).to_contain_text("item 25")
    body.locator("summary").first.click()
    expect(body).to_contain_text('"status": 200')

    page.get_by_role("button", name="More events").click()
    expect(panel(page, "Events").get_by_role("listitem").last).to_contain_text("Run ended")


def test_the_list_pages_and_filters_and_leads_to_a_child_and_its_parent(page, address):
    page.goto(address)
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    assert "token" not in page.url
    page.get_by_role("link", name="Older").click()
    expect(rows).to_have_count(6)
    page.get_by_role("link", name="error", exact=True).click()
    expect(rows).to_have_count(1)
    page.get_by_label("Workflow").fill("Calling")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    page.get_by_role("link", name="all", exact=True).click()

    page.get_by_role("link", name="Calling").click()
    page.get_by_role("link", name="Child").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Called")
    page.get_by_role("link", name="Parent").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Calling")
    at_step(page, 2)


def test_inspect_only_reads_and_only_with_its_token(address, folder, stepfold):
    root, token = re.fullmatch(r"(http://127.0.0.1:\d+)/inspector/#.*token=(\w+)", address).groups()
    authorized = {"Authorization": f"Bearer {token}"}
    shell = send("GET", f"{root}/inspector/")
    assert shell.status == 401
    assert token not in shell.text
    assert "default-src 'none'" in shell.headers["Content-Security-Policy"]
    assert send("GET", f"{root}/api/v1/runs").status == 401
    assert send("GET", f"{root}/api/v1/runs", None, authorized).status == 200
    assert send("POST", f"{root}/api/v1/runs/last/erase", None, authorized).status == 404

    assert "there is no database" in stepfold("inspect", status=2).stderr
    assert list(stepfold.folder.iterdir()) == []


def test_a_server_asks_for_the_token_and_a_live_run_is_followed(page, stepfold):
    waits = [node(name, "wait", 1.1, {"amount": 1, "unit": "days"}) for name in ("One", "Two")]
    with Served(stepfold, "--token", TOKEN) as server:

        def post(path, **body):
            return server.request("POST", f"/api/v1{path}", None, AUTHORIZED, json=body).json

        name = post("/runs", workflow=chain(*waits, node("Last")))["id"]
        page.goto(f"{server.url}/inspector/#/runs/{name}")
        page.get_by_label("Token").fill("not-the-token")
        page.keyboard.press("Enter")
        expect(page.get_by_text("The server refused that token.")).to_be_visible()
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")

        for step, waiting in enumerate(("One", "Two"), start=2):
            expect(page.locator(".remark")).to_contain_text(f"Waiting at {waiting}")
            at_step(page, step)
            assert stack_and_waiting(page) == ([waiting], {})
            post(f"/runs/{name}/resume", now=True)
        expect(page.locator(".run-header .pill")).to_have_text("success")
        at_step(page, 4)
        assert page.context.cookies() == []

        fork = post(f"/runs/{name}/fork", step=3)["id"]
        page.reload()
        page.get_by_role("link", name=f"Forked as {fork}").click()
        expect(page.get_by_role("link", name=f"Fork of {name}")).to_be_visible()


def test_a_page_that_a_workflow_returns_cannot_read_the_token(page, stepfold):
    html = """<!doctype html><p></p><script>
        let found;
        try { found = JSON.stringify(sessionStorage); } catch (error) { found = error.name; }
        document.querySelector("p").textContent = found;
    </script>"""
    respond = node(
        "Respond", "respondToWebhook", 1.1, {"respondWith": "text", "responseBody": html}
    )
    document = chain(respond, start=webhook("page", "GET", "responseNode"), id="page")
    with Served(stepfold, "--token", TOKEN) as server:
        server.request(
            "POST", "/api/v1/workflows", None, AUTHORIZED, json={"workflows": [document]}
        )
        page.goto(f"{server.url}/inspector/#/runs?token={TOKEN}")
        expect(page.get_by_text("There are no runs yet.")).to_be_visible()
        page.goto(f"{server.url}/webhook/page")
        expect(page.locator("p")).to_have_text("SecurityError")
        page.go_back()
        expect(page.locator("tbody tr")).to_have_count(1)
