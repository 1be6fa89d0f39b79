"""Working on one run in Chromium: its repairs, a fix, its timeline, and two runs side by side."""

import json
import re
from contextlib import closing

import pytest

from stepfold import VirtualRuntime
from support import Stepfold, chain, code, node, run, setter, shop, wait_until, workflow
from support.api import AUTHORIZED, TOKEN
from support.branches import played, side_by_side
from support.browser import chromium, expect
from support.http import HANG_UP, Answer, Server, pairs, request_node
from support.server import Served
from support.shop import saga, votes
from support.webhooks import callback_wait

MARKUP = '<img src=x onerror="document.title=1">\x1b[31m\u202e'
AS_TEXT = r'<img src=x onerror="document.title=1">\x1b[31m\u202e'
LONG = 12345678901234567891
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "no"})

TWO_WAITS = workflow(
    [callback_wait("Boss", options={"webhookSuffix": "boss"}), callback_wait("Clerk")],
    ["Start > Boss", "Start > Clerk"],
    settings={"maxParallel": 4},
)


class Console:
    """A server, and a page that is signed in to it."""

    def __init__(self, server, page):
        self.server, self.page, self.dialog = server, page, page.get_by_role("dialog")
        self.status = page.locator(".run-header .pill")
        self.actions = page.get_by_role("group", name="Actions").get_by_role("button")

    def api(self, path, body=None):
        method = "GET" if body is None else "POST"
        reply = self.server.request(method, f"/api/v1{path}", None, AUTHORIZED, json=body)
        assert reply.status == 200, reply.text
        return reply.json

    def ran(self, document, **body):
        name = self.api("/runs", {"workflow": document, **body})["id"]
        wait_until(lambda: self.api(f"/runs/{name}")["status"] not in ("new", "running"))
        return name

    def open(self, name, view="runs", query="", token=TOKEN):
        self.page.goto(f"{self.server.url}/inspector/#/{view}/{name}?{query}&token={token}")
        expect(self.page.locator(".run-header .facts")).to_contain_text(name)

    def press(self, name):
        within = self.dialog if self.dialog.count() else self.page
        within.get_by_role("button", name=name, exact=True).click()

    def confirm(self, name):
        self.press(name)
        expect(self.dialog).to_have_count(0)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def output(self, name):
        shown = re.search(r"#/runs/(\w+)", self.page.url)[1]
        tasks = self.api(f"/runs/{shown}")["data"]["resultData"]["runData"]
        return [item["json"] for item in tasks[name][-1]["data"]["main"][0]]

    def shows_as_text(self, place):
        expect(place).to_contain_text(AS_TEXT)
        assert not re.search("[\x1b\u202e]", self.page.locator("body").inner_text())
        assert self.page.locator("main img, dialog img").count() == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with closing(Stepfold(tmp_path_factory.mktemp("repairing"))) as stepfold:
        db = stepfold.db
        stepfold.runs = {
            "parallel": played(db, side_by_side(), days=3).id,
            "failed": run(chain(FAIL), db=db).id,
        }
        with VirtualRuntime(db, [votes, saga]) as runtime:
            stepfold.runs |= {"votes": runtime.start(votes, 2).id, "saga": runtime.start(saga).id}
        yield stepfold


@pytest.fixture(scope="module")
def server(folder):
    with Served(folder, "--token", TOKEN, "--app", shop.__file__) as started:
        yield started


@pytest.fixture(scope="module")
def browser(server):
    """After `folder`, whose runs need an event loop of their own."""
    with chromium() as started:
        yield started


@pytest.fixture
def console(server, page):
    return Console(server, page)


def orders(url):
    sticky = {"content": "## Ask Ada first", "height": 200, "width": 300, "color": 4}
    send = request_node(
        f"{url}/orders",
        method="POST",
        sendBody=True,
        bodyParameters=pairs(total="={{ $json.total }}"),
    )
    source = "return {total: $json.price.toFixed(2)}"
    price = code("Price", source, each_item=True, position=[220, 40], notes="In euros")
    price["parameters"]["account"] = LONG
    document = chain(price, send | {"position": [440, 40]}, id="orders", name="Orders")
    document["nodes"].append(node("Note", "stickyNote", 1, sticky, position=[0, -200]))
    return document


def test_a_failed_run_is_mended_with_a_rehearsed_change(page, stepfold):
    with Served(stepfold, "--token", TOKEN) as server, Server() as store:
        console, document = Console(server, page), orders(store.url)
        console.api("/workflows", {"workflows": [document]})
        for price in (1, 2, 3):
            console.ran("orders", input={"price": price})
        console.open(failed := console.ran("orders", input={"price": "4.5"}))
        page.get_by_role("link", name="Try a fix").click()
        source, recent = page.get_by_label("jsCode"), console.region("Recent runs")

        source.fill("return {total: Number($json.price).toFixed(1)}")
        console.press("Rehearse")
        expect(recent).to_contain_text("0 of 3 runs are the same.")
        expect(recent).to_contain_text("In 3 runs, such as")
        expect(recent).to_contain_text('"3.0", was "3.00"')

        source.fill(mended := "return {total: Number($json.price).toFixed(2)}")
        expect(page.get_by_role("button", name="Retry with it")).to_have_count(0)
        console.press("Edit all as JSON")
        expect(page.get_by_label("Parameters")).to_have_value(re.compile(str(LONG)))
        console.press("Rehearse")
        expect(recent).to_contain_text("3 of 3 runs are the same.")
        expect(console.region("This run")).to_contain_text(f"Fetch would POST {store.url}/orders")
        assert len(store.requests) == 3

        with page.expect_download() as download:
            console.press("Download the file")
        saved = json.loads(download.value.path().read_text())
        document["nodes"][1]["parameters"]["jsCode"] = mended
        assert saved["nodes"][1:] == document["nodes"][1:]
        assert all(saved[key] == document[key] for key in document.keys() - {"nodes"})

        console.press("Retry with it")
        console.confirm("Retry")
        expect(console.status).to_have_text("success")
        assert store.requests[-1].json == {"total": "4.50"}

        page.get_by_role("link", name="Compare with origin").click()
        parting = console.region("Where they part")
        expect(parting).to_contain_text("The runs part at step 2, in how the node ended.")
        expect(parting.locator("pre")).to_contain_text([mended, "$json.price.toFixed(2)"])
        parting.get_by_role("link", name=failed).click()
        expect(console.status).to_have_text("mended")
        expect(console.actions).to_have_text(["Fork from step", "Erase"])

        (deployed,) = console.api("/workflows", {"workflows": [saved]})["workflows"]
        assert deployed["changes"] == ["changed node 'Price': jsCode"]


def test_a_fix_of_an_earlier_node_is_forked_and_a_bad_edit_says_why(console, page):
    check = code("Check", "if (!$json.ok) throw new Error('not ok'); return items")
    console.open(console.ran(chain(setter("Mark", {"ko": "yes"}), check, id="marking")), "fix")
    page.get_by_label("Node").select_option(index=1)
    field = page.get_by_label("assignments")
    text = field.input_value()
    field.fill(text[:-1])
    console.press("Rehearse")
    expect(page.get_by_role("alert")).to_contain_text("In Mark, assignments is not JSON")
    field.fill(text.replace("ko", "ok"))
    page.get_by_role("link", name="Steps").click()
    page.get_by_role("link", name="Try a fix").click()
    console.press("Rehearse")
    expect(console.region("Rehearsal")).to_contain_text("a retry keeps what it gave")
    console.press("Fork with it")
    console.confirm("Fork")
    expect(console.status).to_have_text("success")


def test_a_run_is_retried_with_either_version_forked_and_erased(console, page):
    console.api("/workflows", {"workflows": [chain(setter("A", {"a": "secret"}), FAIL, id="v")]})
    console.open(first := console.ran("v"))
    console.api("/workflows", {"workflows": [chain(node("A"), node("Fail"), id="v")]})
    console.press("Retry")
    expect(console.dialog.get_by_label("The run's own")).to_be_checked()
    console.confirm("Retry")
    expect(page.get_by_role("link", name=f"Retry of {first}")).to_be_visible()
    expect(console.status).to_have_text("error")
    console.press("Retry")
    console.dialog.get_by_label("Version 2, which is deployed").check()
    console.confirm("Retry")
    expect(console.status).to_have_text("success")

    console.open(first)
    page.get_by_role("slider").fill("2")
    console.press("Fork from step")
    expect(console.dialog).to_contain_text("Fork from step 2?")
    console.confirm("Fork")
    expect(page.get_by_role("link", name=f"Fork of {first}")).to_be_visible()

    console.open(first, query="step=2")
    expect(console.region("Node")).to_contain_text("secret")
    console.press("Erase")
    console.press("Erase")
    expect(console.dialog.get_by_role("listitem")).to_have_count(3)
    console.press("Close")
    expect(page.get_by_text("Its data has been erased")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("secret")
    expect(console.actions).to_have_count(0)


def test_each_open_wait_has_its_link_and_can_be_answered(console, page):
    page.add_init_script("delete Navigator.prototype.clipboard")  # as over plain HTTP
    console.open(console.ran(TWO_WAITS))
    expect(console.actions).to_have_text(["Resume", "Copy link", "Fork from step", "Cancel"])
    console.press("Copy link")
    expect(console.dialog.get_by_role("textbox")).to_have_count(2)
    console.dialog.locator(".resume-link", has_text="Boss").get_by_role("button").click()
    expect(console.dialog).to_contain_text("Copied")
    console.confirm("Close")

    console.press("Resume")
    console.dialog.get_by_label("Clerk").check()
    data = console.dialog.get_by_label("Data, as JSON")
    data.press("ControlOrMeta+v")
    link = data.input_value()
    console.press("Resume")
    expect(console.dialog.get_by_role("alert")).to_contain_text("The data is not JSON")
    data.fill(f'{{"n": {LONG}}}')
    console.confirm("Resume")
    assert console.server.request("POST", link, json={"by": "boss"}).status == 200
    expect(console.status).to_have_text("success")
    assert [console.output(name)[0]["body"] for name in ("Boss", "Clerk")] == [
        {"by": "boss"},
        {"n": LONG},
    ]


def test_a_python_workflow_gets_its_signals_and_cleans_up_after_a_cancel(console, folder):
    console.open(folder.runs["votes"])
    expect(console.actions).to_have_text(["Resume", "Fork from step", "Cancel"])
    console.press("Resume")
    console.dialog.get_by_label("About 1").check()
    console.dialog.get_by_label("Data, as JSON").fill('"seven"')
    console.press("Resume")
    expect(console.dialog.get_by_role("alert")).to_contain_text("does not fit")
    console.dialog.get_by_label("Data, as JSON").fill("7")
    console.confirm("Resume")
    expect(console.page.locator(".remark")).to_contain_text("until the signal comes")
    console.press("Resume")
    expect(console.dialog.locator("pre")).to_have_text("0")
    console.dialog.get_by_label("End it now").check()
    console.confirm("Resume")
    expect(console.status).to_have_text("success")
    assert console.output("End") == [7]

    console.open(folder.runs["saga"])
    console.press("Cancel")
    expect(console.dialog).to_contain_text("may run more steps to clean up")
    console.confirm("Cancel the run")
    expect(console.status).to_have_text("canceled")


def test_a_held_run_is_released_with_the_calls_that_did_arrive(console, page):
    def script(request):
        is_first = sum(each.target == request.target for each in store.requests) == 1
        return HANG_UP if is_first else Answer({"id": "again"})

    with Server(script) as store:
        retrying = {"retryOnFail": True, "waitBetweenTries": 1}
        pay = request_node(f"={store.url}/{{{{ $json.n }}}}", method="POST", settings=retrying)
        document = chain(pay, settings={"holdCallsInDoubt": True})
        console.open(console.ran(document, input=[{"n": 0}, {"n": 1}]))
        expect(console.status).to_have_text("held")
        console.press("Release")
        expect(console.dialog).to_contain_text(f"Item 1: POST {store.url}/1")
        console.dialog.get_by_label("It did arrive").check()
        console.dialog.get_by_label("Item 1").uncheck()
        console.dialog.get_by_label("Its reply").fill('{"id": "ch_17"}')
        console.confirm("Release")
        expect(console.status).to_have_text("success")
    assert console.output("Fetch") == [{"id": "ch_17"}, {"id": "again"}]


def test_the_timeline_folds_idle_time_follows_a_run_and_leads_to_steps(console, page, folder):
    console.open(folder.runs["parallel"], "timeline")
    long, short = (page.get_by_label(re.compile(f"{n}, .*waiting")) for n in ("Long", "Short"))
    expect(long).to_have_text("3 d")
    assert long.bounding_box()["x"] == short.bounding_box()["x"]
    assert long.bounding_box()["width"] == pytest.approx(3 * short.bounding_box()["width"], abs=3)

    with Server() as echo:
        console.open(
            name := console.ran(chain(callback_wait(), request_node(echo.url))), "timeline"
        )
        expect(page.get_by_role("link", name=re.compile("waiting, .* so far"))).to_be_visible()
        wait_until(lambda: console.api(f"/runs/{name}/timeline")["length"] > 1500)
        console.api(f"/runs/{name}/resume", {"now": True})
        expect(console.status).to_have_text("success")
    expect(console.region("Timeline")).to_contain_text(re.compile("Idle time of .* is folded"))

    box = page.locator(".plot").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + 5, steps=3)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"timeline/\w+\?since=\d+"))
    console.press("Whole run")
    page.get_by_role("link", name="Fetch, step 3: a call").click()
    expect(page.locator(".run")).to_have_attribute("data-step", "3")
    expect(page.get_by_role("tab", name="Calls", selected=True)).to_be_visible()


def test_markup_stays_text_on_each_screen(console, page):
    failing = code(f"{MARKUP}!", "throw new Error($json.body.text)", each_item=True)
    failing["parameters"][MARKUP] = MARKUP
    document = chain(callback_wait(MARKUP), failing, name=MARKUP)
    console.open(name := console.ran(document))
    for action, leave in [("Copy link", "Close"), ("Resume", "Back")]:
        console.press(action)
        console.shows_as_text(console.dialog)
        console.confirm(leave)
    other = console.ran(document)
    for each in (name, other):
        console.api(f"/runs/{each}/resume", {"data": {"text": MARKUP, MARKUP: each}})
    console.press("Retry")
    console.shows_as_text(console.dialog)
    console.confirm("Back")

    page.get_by_role("link", name="Timeline").click()
    console.shows_as_text(console.region("Timeline"))
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("Compare with").fill(f" {other} ")
    console.press("Compare")
    console.shows_as_text(console.region("Where they part").locator("h4").first)
    console.shows_as_text(console.region("Steps"))
    page.get_by_role("link", name="Try a fix").click()
    console.shows_as_text(console.region("Change"))
    page.get_by_label("jsCode").fill("throw new Error('still ' + $json.body.text)")
    console.press("Rehearse")
    console.shows_as_text(console.region("This run"))


def test_a_role_is_offered_only_what_it_may_do(console, page, folder):
    waiting, failed = console.ran(TWO_WAITS), folder.runs["failed"]
    views = page.get_by_role("navigation", name="Views of the run").get_by_role("link")
    for role, offered in [("read", []), ("operate", ["Retry", "Fork from step"])]:
        token = folder.json("token", "create", role, "--role", role)["token"]
        console.open(failed, "fix", token=token)
        expect(page.get_by_text("Trying a fix needs the role admin.")).to_be_visible()
        page.get_by_role("link", name="Steps").click()
        expect(page.get_by_role("slider")).to_be_visible()
        expect(console.actions).to_have_text(offered)
        expect(views).to_have_text(["Steps", "Timeline", "Compare"])
        console.open(waiting, token=token)
        expect(console.actions.filter(has_text="Copy link")).to_have_count(int(role != "read"))
