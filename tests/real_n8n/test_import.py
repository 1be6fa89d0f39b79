"""A real n8n leaves each kind of execution waiting, and stepfold finishes them."""

import json
import os
from hashlib import sha256
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from stepfold.scheduler import open_source
from support import Stepfold, chain, code, node, setter, wait_until, workflow
from support.forms import answers, field, form_page, form_trigger, form_wait
from support.hosted import require_packages
from support.http import Answer, Server, request_node
from support.real_n8n import RealN8n, require_n8n
from support.server import Served, send, webhook
from support.webhooks import callback_wait

require_n8n()

SECRET = "tg-4c1f0a7be2d94e55"
STARTED = ("timer", "limit", "callback", "form", "approval", "question", "parent", "loop", "join")
WAITING = len(STARTED) + 2
"""There are also the parent's child, and the form that has a second page."""


class Outside(Server):
    """Hears what the workflows tell it, and stands for Telegram."""

    def __init__(self):
        super().__init__(lambda _: Answer(body={"ok": True, "result": {}}))

    def told(self, path):
        return [json.loads(each.body) for each in self.requests if each.path.endswith(path)]

    def tell(self, name, path, value):
        """A node that posts the value of that expression."""
        body = {"sendBody": True, "specifyBody": "json", "jsonBody": f"={{{{ {value} }}}}"}
        return request_node(f"{self.url}/{path}", method="POST", **body) | {"name": name}


def hook(path, **more):
    return webhook(path, **more) | {"webhookId": path}


def documents(outside, telegram, table, publish):
    """Each tells its link to `KIND/link`, and at last what it knows to `KIND/done`."""

    def link(kind, url="resumeUrl"):
        return outside.tell("Link", f"{kind}/link", f"{{url: $execution.{url}}}")

    def done(kind, value="$json.body"):
        return outside.tell("Done", f"{kind}/done", f"{{order: {ORDER}, got: {value} }}")

    def hooked(kind, *nodes):
        return chain(*nodes, start=hook(kind), name=kind)

    def ask(kind, **parameters):
        parameters |= {"operation": "sendAndWait", "chatId": kind, "message": "Ship it?"}
        credentials = {"telegramApi": {"id": telegram, "name": "Bot"}}
        return node("Ask", "telegram", 1.2, parameters, credentials=credentials, webhookId=kind)

    # n8n keeps a wait of under 65 seconds in memory.
    pause = node("Wait", "wait", 1.1, {"amount": 66})
    yield hooked("timer", pause, done("timer"))
    limit = {"limitWaitTime": True, "resumeAmount": 60, "resumeUnit": "seconds"}
    yield hooked("limit", callback_wait(**limit), done("limit"))

    attach = node(
        "File", "convertToFile", 1.1, {"operation": "toText", "sourceProperty": "body.id"}
    )
    fetch = code("Fetch", "return [{json: $json, binary: $('File').first().binary}]")
    read = node("Read", "extractFromFile", 1, {"operation": "text"})
    wait = callback_wait(mode="lastNode", options={"webhookSuffix": "paid"})
    got = "[$('Wait').item.json.body, $json.data]"
    yield hooked("callback", attach, link("callback"), wait, fetch, read, done("callback", got))

    form = form_wait("Wait", field("Size"))
    yield hooked("form", link("form", "resumeFormUrl"), form, done("form", "$json.Size"))
    first = form_trigger(field("Name")) | {"webhookId": "pages"}
    got = f"{{got: [$('{first['name']}').item.json.Name, $json.Size]}}"
    second = form_page("Second", field("Size"))
    yield chain(second, outside.tell("Done", "pages/done", got), start=first, name="pages")

    both = {"values": {"approvalType": "double"}}
    got = "$json.data.approved"
    yield hooked("approval", ask("approval", approvalOptions=both), done("approval", got))
    got = "$json.data.text"
    yield hooked("question", ask("question", responseType="freeText"), done("question", got))

    called = node("Called", "executeWorkflowTrigger", 1.1, {"inputSource": "passthrough"})
    child = publish(chain(link("child"), callback_wait(), start=called, name="child"))
    call = node("Call", "executeWorkflow", 1.2, {"workflowId": locator(child)})
    yield hooked("parent", call, done("parent"))

    lines = node("Lines", "splitOut", 1, {"fieldToSplitOut": "body.lines"})
    loop = node("Loop", "splitInBatches", 3)
    note = setter("Note", {"said": "={{ $('Lines').item.json.sku }} {{ $json.body.word }}"})
    end = done("loop", "$input.all().map(each => each.json.said)")
    links = ["Webhook > Lines", "Lines > Loop", "Loop:1 > Link", "Link > Wait", "Wait > Note"]
    nodes = [hook("loop"), lines, loop, link("loop"), callback_wait(), note, end]
    yield workflow(nodes, [*links, "Note > Loop", "Loop:0 > Done"], name="loop")

    # The first branch is parked at the join, the second waits, and the third is on the stack.
    merge = node("Merge", "merge", 3, {"mode": "combine", "combineBy": "combineByPosition"})
    nodes = [hook("join"), setter("Early", {"early": "yes"}), link("join"), callback_wait(), merge]
    nodes += [
        done("join", "[$json.early, $json.body.late]"),
        outside.tell("Last", "join/last", "{}"),
    ]
    links = ["Webhook > Early", "Webhook > Link", "Webhook > Last", "Link > Wait"]
    links += ["Early > Merge:0", "Wait > Merge:1", "Merge > Done"]
    yield workflow(nodes, links, name="join")

    unseen = {"operation": "removeItemsSeenInPreviousExecutions"}
    new = node("New", "removeDuplicates", 2, unseen | {"dedupeValue": "={{ $json.body.id }}"})
    count = "const kept = $getWorkflowStaticData('global'); kept.n = (kept.n ?? 0) + 1;"
    row = {"mappingMode": "defineBelow", "value": {"n": "={{ $json.n }}", "big": True}}
    insert = node("Insert", "dataTable", 1, {"dataTableId": locator(table), "columns": row})
    tell = outside.tell("Done", "state/done", "{id: $json.id, n: $json.n}")
    yield hooked("state", new, code("Count", f"{count} return [{{n: kept.n}}]"), insert, tell)


ORDER = "$('Webhook').item.json.body.id"


def locator(value):
    return {"__rl": True, "mode": "id", "value": value}


def waiting_in(folder):
    with open_source(str(folder)) as source:
        return len(list(source.executions(["waiting"])))


def leave_waiting(n8n, outside):
    """Gives the address of the form's second page."""
    fields = {"accessToken": SECRET, "baseUrl": outside.url}
    bot = n8n.rest("POST", "credentials", {"name": "Bot", "type": "telegramApi", "data": fields})
    columns = [{"name": "n", "type": "number"}, {"name": "big", "type": "boolean"}]
    tables = f"projects/{n8n.rest('GET', 'projects/personal')['id']}/data-tables"
    table = n8n.rest("POST", tables, {"name": "Counts", "columns": columns})
    for document in documents(outside, bot["id"], table["id"], n8n.publish):
        n8n.publish(document)

    def start(kind, order):
        body = {"id": order, "lines": [{"sku": sku} for sku in "abc"]}
        wait_until(lambda: send("POST", f"{n8n.url}/webhook/{kind}", json=body).status == 200)

    start("state", "seen")
    wait_until(lambda: outside.told("state/done"))
    for kind in STARTED:
        start(kind, f"{kind}-1")
    page = send("POST", f"{n8n.url}/form/pages", parts=answers("Ada")).json["formWaitingUrl"]
    wait_until(lambda: waiting_in(n8n.folder) == WAITING)

    send("POST", outside.told("loop/link")[0]["url"], json={"word": "one"})
    wait_until(lambda: len(outside.told("loop/link")) == 2 and waiting_in(n8n.folder) == WAITING)
    return page


def contents_of(folder):
    return {
        each: sha256(each.read_bytes()).digest() for each in folder.rglob("*") if each.is_file()
    }


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """stepfold, serving what it has imported, at the address that n8n had."""
    require_packages()
    folder = tmp_path_factory.mktemp("moved")
    stepfold = Stepfold(folder)
    if nodes := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = nodes
    with Outside() as outside:
        with RealN8n(folder / "n8n") as n8n:
            page = leave_waiting(n8n, outside)
            refused = stepfold("n8n", "import", n8n.folder, "--n8n-is-stopped", status=None)
        before = contents_of(n8n.folder)
        report = stepfold.json("n8n", "import", n8n.folder)
        assert contents_of(n8n.folder) == before
        server = Served(stepfold)
        server.url = n8n.url
        with server:
            yield SimpleNamespace(**locals())
    stepfold.close()


def finished(moved, kind):
    """What the workflow has told at its end, once its run has succeeded and passes `verify`."""
    [run] = wait_until(
        lambda: moved.stepfold.json("runs", "--workflow", kind, "--status", "success")
    )
    moved.stepfold("verify", run["id"])
    moved.stepfold("history", run["id"])
    moved.stepfold("why", run["id"], "Done")
    told = moved.outside.told(f"{kind}/done")[-1]
    assert told.get("order", f"{kind}-1") == f"{kind}-1"
    return told["got"]


def link_of(moved, kind):
    return moved.outside.told(f"{kind}/link")[-1]["url"]


def buttons(moved, kind):
    [message] = [each for each in moved.outside.told("sendMessage") if each["chat_id"] == kind]
    return [each["url"] for each in message["reply_markup"]["inline_keyboard"][0]]


def test_it_refuses_while_n8n_runs_and_then_brings_everything(moved):
    assert moved.refused.returncode == 2
    assert "n8n is running" in moved.refused.stderr
    assert {each["fate"] for each in moved.report} == {"imported"}
    assert sum(each["kind"] == "execution" for each in moved.report) == WAITING
    assert {each["fate"] for each in moved.stepfold.json("n8n", "import", moved.n8n.folder)} == {
        "here already"
    }


def test_a_callback_with_an_earlier_file(moved):
    url = link_of(moved, "callback") + "/paid"
    assert send("POST", url.replace("signature=", "signature=0"), json={}).status == 401
    reply = send("POST", url, json={"paid": True})
    assert (reply.status, reply.json["ok"]) == (200, True)
    assert finished(moved, "callback") == [{"paid": True}, "callback-1"]
    assert send("POST", url, json={"paid": False}).status == 409


def test_a_form(moved):
    assert "Size" in send("GET", link_of(moved, "form")).text
    assert send("POST", link_of(moved, "form"), parts=answers("XL")).status == 200
    assert finished(moved, "form") == "XL"


def test_a_forms_second_page(moved):
    assert "Size" in send("GET", moved.page).text
    assert send("POST", moved.page, parts=answers("S")).status == 200
    assert finished(moved, "pages") == ["Ada", "S"]


def test_an_approval_whose_message_is_not_sent_again(moved):
    decline, approve = buttons(moved, "approval")
    person = {
        "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"
    }
    forged = decline.replace("approved=false", "approved=true")
    assert send("GET", forged, None, person).status == 401
    assert send("GET", approve, None, person).status == 200
    assert finished(moved, "approval") is True
    assert buttons(moved, "approval") == [decline, approve]


def test_a_question(moved):
    [url] = buttons(moved, "question")
    assert "Ship it?" in send("GET", url).text
    assert send("POST", url, parts=answers("Tomorrow")).status == 200
    assert finished(moved, "question") == "Tomorrow"
    assert buttons(moved, "question") == [url]


def test_a_parent_whose_child_is_not_started_again(moved):
    assert send("POST", link_of(moved, "child"), json={"from": "child"}).status == 200
    assert finished(moved, "parent") == {"from": "child"}
    assert len(moved.outside.told("child/link")) == 1
    [child] = moved.stepfold.json("runs", "--workflow", "child")
    moved.stepfold("verify", child["id"])


def test_a_loop_in_its_second_round(moved):
    old = link_of(moved, "loop")
    assert send("POST", old, json={"word": "two"}).status == 200
    wait_until(lambda: len(moved.outside.told("loop/link")) == 3)
    assert send("POST", old, json={"word": "late"}).status == 409
    assert send("POST", link_of(moved, "loop"), json={"word": "three"}).status in (200, 202)
    assert finished(moved, "loop") == ["a one", "b two", "c three"]


def test_a_join_and_a_branch_that_had_not_begun(moved):
    assert moved.outside.told("join/last") == []
    assert send("POST", link_of(moved, "join"), json={"late": "yes"}).status == 200
    assert finished(moved, "join") == ["yes", "yes"]
    assert moved.outside.told("join/last") == [{}]


def test_seen_keys_static_data_and_rows_go_on(moved):
    for order in ("seen", "new"):
        moved.server.request("POST", "/webhook/state", json={"id": order})
    wait_until(
        lambda: len(moved.stepfold.json("runs", "--workflow", "state", "--status", "success")) == 2
    )
    assert moved.outside.told("state/done") == [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    rows = moved.stepfold.json("tables", "show", "Counts")
    assert [(row["n"], row["big"]) for row in rows] == [(1, True), (2, True)]


def test_no_secret_or_link_is_stored_in_the_clear(moved):
    stored = b"".join(
        each.read_bytes() for each in moved.folder.glob("stepfold.db*") if each.is_file()
    )
    key = json.loads((moved.n8n.folder / ".n8n/config").read_text())["encryptionKey"]
    urls = (link_of(moved, "form"), *buttons(moved, "approval"))
    tokens = [urlsplit(url).query.rpartition("signature=")[2] for url in urls]
    assert [each for each in (SECRET, key, *tokens) if each.encode() in stored] == []


@pytest.mark.parametrize("kind", ["limit", "timer"])
def test_a_timer(moved, kind):
    wait_until(lambda: moved.outside.told(f"{kind}/done"))
    assert finished(moved, kind)["id"] == f"{kind}-1"
