"""What a team has in a real n8n before it moves: its workflows, and executions that wait."""

import json
from urllib.parse import urlsplit

from stepfold.scheduler import open_source

from . import postgres
from .command import wait_until
from .forms import answers, field, form_page, form_trigger, form_wait
from .http import Answer, Server, request_node
from .server import send, webhook
from .webhooks import callback_wait
from .workflows import chain, code, node, setter, workflow

SECRET = "tg-4c1f0a7be2d94e55"
CALLED = ("callback", "form", "approval", "question", "parent", "loop", "nested", "join")
TIMED = ("timer", "limit")
WAITING = len(CALLED + TIMED) + 3
"""There are also two children, and the form that has a second page."""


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

    inner = publish(chain(link("nested"), callback_wait(), start=called, name="inner"))
    call = node("Call", "executeWorkflow", 1.2, {"workflowId": locator(inner)})
    end = done("nested", "$input.all().map(each => each.json.said)")
    links = ["Webhook > Lines", "Lines > Loop", "Loop:1 > Call", "Call > Note", "Note > Loop"]
    nodes = [hook("nested"), lines, loop, call, note, end]
    yield workflow(nodes, [*links, "Loop:0 > Done"], name="nested")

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

    yield hooked("edited", outside.tell("Done", "edited/done", "{version: 'published'}"))
    yield hooked("fails", node("Fail", "stopAndError", 1, {"errorMessage": "Out of stock"}))
    yield hooked("stopped", callback_wait())


ORDER = "$('Webhook').item.json.body.id"


def locator(value):
    return {"__rl": True, "mode": "id", "value": value}


def set_up(n8n, outside, shop):
    """Gives the workflows' ids by name. `shop` is the URL of a database with a table to watch."""

    def credential(name, kind, **fields):
        return n8n.rest("POST", "credentials", {"name": name, "type": kind, "data": fields})["id"]

    bot = credential("Bot", "telegramApi", accessToken=SECRET, baseUrl=outside.url)
    columns = [{"name": "n", "type": "number"}, {"name": "big", "type": "boolean"}]
    tables = f"projects/{n8n.rest('GET', 'projects/personal')['id']}/data-tables"
    table = n8n.rest("POST", tables, {"name": "Counts", "columns": columns})
    made = documents(outside, bot, table["id"], n8n.publish)
    ids = {each["name"]: n8n.publish(each) for each in made}

    postgres.query(shop, "create table public.orders (n int)")
    at = urlsplit(shop)
    login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}
    shops = {"id": credential("Shop", "postgres", database=at.path[1:], **login), "name": "Shop"}
    watched = {"tableName": locator("orders"), "additionalFields": {"replaceIfExists": True}}
    rows = node("Rows", "postgresTrigger", 1, watched, credentials={"postgres": shops})
    tell = outside.tell("Done", "rows/done", "$json.payload")
    ids["rows"] = n8n.publish(chain(tell, start=rows, name="rows"))

    # The workflows go on naming it as they did.
    fields = {"accessToken": SECRET, "baseUrl": outside.url}
    n8n.rest(
        "PATCH", f"credentials/{bot}", {"name": "Robot", "type": "telegramApi", "data": fields}
    )
    n8n.edit(ids["edited"], "published", "unfinished")
    return ids


def leave_waiting(n8n, outside):
    """Gives the address of the form's second page."""

    def start(kind, order):
        body = {"id": order, "lines": [{"sku": sku} for sku in "abc"]}
        wait_until(lambda: send("POST", f"{n8n.url}/webhook/{kind}", json=body).status == 200)

    def waiting():
        with open_source(n8n.source) as source:
            return len(list(source.executions(["waiting"])))

    start("state", "seen")
    wait_until(lambda: outside.told("state/done"))
    for kind in CALLED:
        start(kind, f"{kind}-1")
    page = send("POST", f"{n8n.url}/form/pages", parts=answers("Ada")).json["formWaitingUrl"]
    for kind in ("loop", "nested"):
        wait_until(lambda: waiting() == WAITING - len(TIMED))
        send("POST", outside.told(f"{kind}/link")[0]["url"], json={"word": "one"})
        wait_until(lambda kind=kind: len(outside.told(f"{kind}/link")) == 2)
    for kind in TIMED:  # last, so that n8n has been stopped before they are due
        start(kind, f"{kind}-1")
    wait_until(lambda: waiting() == WAITING)
    return page


def run_script(url, key, ids):
    """What a script that looks after executions and workflows is told, by either engine."""
    replies = {}

    def ask(method, path, body=None):
        return send(method, f"{url}/api/v1/{path}", None, {"X-N8N-API-KEY": key}, json=body)

    def keep(name, *request):
        reply = ask(*request)
        replies[name] = {"status": reply.status, "body": reply.json}

    def started(kind, status):
        wait_until(lambda: send("POST", f"{url}/webhook/{kind}", json={"id": 1}).status == 200)
        path = f"executions?workflowId={ids[kind]}&status={status}"
        [found] = wait_until(lambda: ask("GET", path).json["data"])
        keep(f"list {status}", "GET", path)
        keep(f"list {status} with data", "GET", f"{path}&includeData=true")
        keep(f"read {status}", "GET", f"executions/{found['id']}")
        keep(f"read {status} with data", "GET", f"executions/{found['id']}?includeData=true")
        return f"executions/{found['id']}"

    keep("retry a success", "POST", f"{started('edited', 'success')}/retry", {})
    keep("retry", "POST", f"{started('fails', 'error')}/retry", {"loadWorkflow": True})
    keep("stop", "POST", f"{started('stopped', 'waiting')}/stop")
    keep(
        "stop many", "POST", "executions/stop", {"status": ["waiting"], "workflowId": ids["fails"]}
    )
    keep("no execution", "GET", "executions/99999")
    keep("list workflows", "GET", "workflows?name=fails&active=true")
    for action in ("deactivate", "activate"):
        keep(action, "POST", f"workflows/{ids['fails']}/{action}")
        keep(f"read after {action}", "GET", f"workflows/{ids['fails']}")
    keep("no workflow", "GET", "workflows/none")
    return replies
