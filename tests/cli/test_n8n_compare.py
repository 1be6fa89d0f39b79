"""`n8n compare`, on small databases in n8n's form. `tests/real_n8n` has those of a real one."""

import hmac
from base64 import b64encode
from copy import deepcopy

import pytest

from support import Stepfold, chain, code, node, setter, workflow
from support.http import Answer, Server, request_node
from support.n8n_storage import BEGAN, N8nStorage, encrypted, moment, task
from support.webhooks import callback_wait

BEGIN = "Start", task(None, {"n": 1})
UNSENT = "http://127.0.0.1:9/"


def one(subject, *items, **more):
    """A workflow of that node alone, and the tasks of an execution in which it gave the items."""
    return chain(subject), [BEGIN, (subject["name"], task("Start", *items, **more))]


def fed(source, output=0, run=0):
    return [{"previousNode": source, "previousNodeOutput": output, "previousNodeRun": run}]


def ran(name, source, *outputs):
    items = [[{"json": each, "pairedItem": at} for at, each in enumerate(it)] for it in outputs]
    return name, task(None) | {"source": source, "data": {"main": items}}


def looped(second):
    """The loop has two items, and in n8n it gave `second` in its second round."""
    nodes = [node("Loop", "splitInBatches", 3), node("Body")]
    document = workflow(nodes, ["Start > Loop", "Loop:1 > Body", "Body > Loop"])
    return document, [
        ("Start", task(None, {"n": 1}, {"n": 2})),
        ran("Loop", fed("Start"), [], [{"n": 1}]),
        ran("Body", fed("Loop", 1), [{"n": 1}]),
        ran("Loop", fed("Body"), [], [second]),
        ran("Body", fed("Loop", 1, 1), [second]),
        ran("Loop", fed("Body", 0, 1), [{"n": 1}, second], []),
    ]


def old_loop():
    """n8n keeps no task for the last round of this version, which gives nothing."""
    nodes = [node("Loop", "splitInBatches", 1, {"batchSize": 1}), node("Body")]
    tasks = [BEGIN, ("Loop", task("Start", {"n": 1})), ("Body", task("Loop", {"n": 1}))]
    return workflow(nodes, ["Start > Loop", "Loop > Body", "Body > Loop"]), tasks


def pulled():
    """In v0 a join starts the branch that nothing feeds, with an empty item and another's name."""
    nodes = [node("Other"), node("Join", "merge", 2)]
    tasks = [BEGIN, ("Other", task("Start", {}))]
    tasks.append(ran("Join", fed("Start") + fed("Other"), [{"n": 1}, {}]))
    return workflow(nodes, ["Start > Join:0", "Other > Join:1"], "v0"), tasks


def branches(*order):
    nodes = [node("Upper", position=[0, 0]), node("Lower", position=[0, 100])]
    tasks = [(name, task("Start", {"n": 1})) for name in order]
    return workflow(nodes, ["Start > Upper", "Start > Lower"]), [BEGIN, *tasks]


def with_file(text):
    """n8n has made a file of that text."""
    subject = node("File", "convertToFile", 1.1, {"operation": "toText", "sourceProperty": "n"})
    file = {"data": b64encode(text).decode(), "mimeType": "text/plain", "fileSize": "1 B"}
    file |= {"fileName": "file.txt", "fileExtension": "txt", "fileType": "text"}
    made = task("Start", {"json": {}, "binary": {"data": file}})
    return chain(subject), [("Start", task(None, {"n": "a"})), ("File", made)]


def agent():
    model = node("Model", "@n8n/n8n-nodes-langchain.lmChatOpenAi", 1.2, {"model": "small"})
    model["credentials"] = {"openAiApi": {"id": "openAiApi", "name": "Mine"}}
    root = node("Agent", "@n8n/n8n-nodes-langchain.agent", 2, {"promptType": "define", "text": "?"})
    document = chain(root, setter("Set", {"said": "={{ $json.output }}"}))
    document["nodes"].append(model)
    link = {"node": "Agent", "type": "ai_languageModel", "index": 0}
    document["connections"]["Model"] = {"ai_languageModel": [[link]]}
    asked = task("Agent") | {"data": {"ai_languageModel": [[{"json": {}}]]}, "inputOverride": {}}
    said = task("Agent", {"output": "Hi", "said": "Hi"})
    answer = task("Start", {"output": "Hi"})
    return document, [BEGIN, ("Model", asked), ("Agent", answer), ("Set", said)]


FAILED = {"data": None, "error": {"message": "In the words of n8n"}}
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "Out of stock"})
TOLERANT = code("Code", "throw Error('No')", onError="continueRegularOutput")
NOISY = setter(
    "Set",
    {
        "at": "={{ $now.toISO() }}",
        "luck": "={{ Math.random() }}",
        "link": "={{ $execution.resumeUrl }}",
        "sum": "={{ $json.n + 1 }}",
    },
)
NOISE = {"n": 1, "at": "2023-11-14T22:13:20.007+00:00", "luck": "0.5", "link": "https://n8n/1"}
VARIABLE = setter("Set", {"shop": "={{ $vars.shop }}", "at": "={{ $now.toMillis() }}"})
MODULE = code("Code", "return [{n: require('crypto').createHash('md5').digest('hex').length}]")
COUNTER = code("Code", "const s = $getWorkflowStaticData('global'); return [{n: s.n ?? 0}]")
LABEL = code("Code", "$execution.customData.set('a', 'b'); return [{n: 1}]")
STOCK = {"__rl": True, "mode": "id", "value": "T1"}
TABLE = node("Rows", "dataTable", 1, {"operation": "get", "dataTableId": STOCK})
CALL = node("Call", "executeWorkflow", 1, {"workflowId": "child"})
UNSEEN = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "={{ $json.n }}"}
CREDENTIALS = {"httpHeaderAuth": {"name": "Key", "value": "s3cr3t"}, "openAiApi": {"apiKey": "k"}}
CREDENTIALS["crypto"] = {"hmacSecret": "s3cr3t"}
TODAY = setter("Set", {"day": "={{ $now.toISODate() }}"})
SIGNED = node("Sign", "crypto", 2, {"action": "hmac", "type": "MD5", "value": "a"})


def signed(credential_id, signature):
    credentials = {"crypto": {"id": credential_id, "name": "Mine"}}
    return one(SIGNED | {"credentials": credentials}, {"n": 1, "data": signature})


SAME = {
    # The workflow and its tasks, and how many of those stepfold computes.
    "set": (one(setter("Set", {"a": "b"}), {"n": 1, "a": "b"}), 1),
    "noise": (one(NOISY, NOISE | {"sum": "2"}), 1),
    "today": (one(TODAY, {"n": 1, "day": "2023-11-14"}), 1),
    "signature": (signed("crypto", hmac.new(b"s3cr3t", b"a", "md5").hexdigest()), 1),
    "variable": (one(VARIABLE, {"n": 1, "shop": "Ada's", "at": "5"}), 1),
    "module": (one(MODULE, {"n": 32}), 1),
    "label": (one(LABEL, {"n": 1}), 1),
    "loop": (looped({"n": 2}), 5),
    "old loop": (old_loop(), 2),
    "v0 join": (pulled(), 2),
    "order": (branches("Upper", "Lower"), 2),
    "file": (with_file(b"a"), 1),
    "failure": (one(FAIL, **FAILED), 1),
    "tolerated failure": (one(TOLERANT, {"error": "In the words of n8n"}), 1),
    "agent": (agent(), 1),
    "failed request": (one(request_node(UNSENT), **FAILED), 0),
    "credential": (one(request_node(UNSENT, credential="httpHeaderAuth"), {"ok": 1}), 0),
    "callback": (one(callback_wait(), {"body": "paid"}), 0),
    "timer": (one(node("Wait", "wait", 1.1, {"amount": 9, "unit": "days"}), {"n": 1}), 0),
    "sub-workflow": (one(CALL, {"from": "child"}), 0),
    "static data": (one(COUNTER, {"n": 41}), 0),
    "seen keys": (one(node("New", "removeDuplicates", 2, UNSEEN)), 0),
    "table": (one(TABLE, {"id": 1}), 0),
}
DIFFERENT = {
    # The same, and the first difference.
    "value": (one(setter("Set", {"a": "b"}), {"n": 1, "a": "c"}), ("data", "Set")),
    "type": (one(code("Code", "return [{n: 1}]"), {"n": True}), ("data", "Code")),
    "count": (one(node("Pass"), {"n": 1}, {"n": 1}), ("route", "Pass")),
    "beside noise": (one(NOISY, NOISE | {"sum": "3"}), ("data", "Set")),
    "another day": (one(TODAY, {"n": 1, "day": "2023-11-15"}), ("data", "Set")),
    "with a credential": (signed("crypto", "other"), ("data", "Sign")),
    "with a module": (one(MODULE, {"n": 31}), ("data", "Code")),
    "in a loop": (looped({"n": 3}), ("data", "Loop")),
    "other order": (branches("Lower", "Upper"), ("order", "Upper")),
    "more nodes": (branches("Upper"), ("added", "Lower")),
    "fewer nodes": (branches("Upper", "Lower", "Lower"), ("dropped", "Lower")),
    "other file": (with_file(b"b"), ("data", "File")),
    "fails here": (one(FAIL, {"n": 1}), ("error", "Fail")),
    "failed there": (one(node("Pass"), **FAILED), ("error", "Pass")),
    "tolerated here": (one(TOLERANT, {"n": 1}), ("data", "Code")),
    "before a request": (one(request_node("={{ $('No').item }}"), {}), ("error", "Fetch")),
}
APART = {
    # The same, and a part of the reason.
    "unsupported": (one(node("Sign", "n8n-nodes-esign.esign"), {}), "is not installed"),
    "need": (one(node("Run", "executeCommand", 1, {"command": "ls"}), {}), "--allow-commands"),
    "old variable": (one(VARIABLE, {"n": 1, "shop": "Bo's", "at": "5"}), "may have changed"),
    "lost credential": (signed("gone", "other"), "n8n no longer has it"),
    "no node": ((chain(node("Pass")), [BEGIN, ("Gone", task("Start"))]), "Gone"),
    "odd form": ((chain(node("Pass")), [("Start", {"data": 7})]), "a form that"),
    "nothing ran": ((chain(node("Pass")), []), "before any node ran"),
}


def store(n8n, number, name, document, tasks, **more):
    document = deepcopy(document) | {"name": name}
    n8n.workflow(document)
    status = "error" if any("error" in each for _, each in tasks) else "success"
    n8n.finished(number, document, *tasks, status=status, **more)


@pytest.fixture
def n8n(tmp_path):
    return N8nStorage(tmp_path / "n8n")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """By the name of the case."""
    folder = tmp_path_factory.mktemp("compared")
    n8n, stepfold = N8nStorage(folder / "n8n"), Stepfold(folder)
    n8n.add("variables", id="1", key="shop", value="Ada's")
    for kind, fields in CREDENTIALS.items():
        n8n.add("credentials_entity", id=kind, name="Renamed", type=kind, data=encrypted(fields))
    for number, (name, (case, _)) in enumerate((SAME | DIFFERENT | APART).items(), 1):
        store(n8n, number, name, *case)
    runs = stepfold.json("n8n", "compare", n8n.source, status=1)["runs"]
    return {each["workflow"]: each for each in runs}


@pytest.mark.parametrize("name", SAME)
def test_an_execution_is_the_same_and_says_how_much_was_computed(found, name):
    (_, tasks), computed = SAME[name]
    answered = sum(node != "Model" for node, _ in tasks) - computed
    expected = {"same": True, "notCompared": None, "computed": computed, "answered": answered}
    assert found[name] == found[name] | expected | {"differences": []}


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_planted_difference_is_found_at_its_node_and_nowhere_else(found, name):
    differences = [(each["kind"], each["node"]) for each in found[name]["differences"]]
    assert (found[name]["same"], differences) == (False, [DIFFERENT[name][1]]), found[name]


@pytest.mark.parametrize("name", APART)
def test_what_cannot_be_compared_is_not_the_same_and_has_its_reason(found, name):
    assert (found[name]["same"], found[name]["differences"]) == (False, [])
    assert APART[name][1] in found[name]["notCompared"]


def test_the_report_groups_differences_and_counts_apart_what_was_not_compared(stepfold, n8n):
    document, same = SAME["set"][0]
    store(n8n, 1, "test", document, same)
    for number in (2, 3):
        n8n.finished(number, document, *DIFFERENT["value"][0][1])
    n8n.finished(4, document, *same)
    n8n.execute('DELETE FROM execution_data WHERE "executionId" = 4')
    n8n.finished(5, document, BEGIN, startData={"destinationNode": {"nodeName": "Start"}})
    assert stepfold("n8n", "compare", n8n.source, status=1).stdout.splitlines() == [
        "1 of 3 executions gives the same result.",
        "stepfold computed 3 node runs, and took 3 from n8n's stored output.",
        "",
        "In 2, such as 3:",
        "  Set gives other data.",
        '    item 0.a: "b", was "c"',
        "",
        "2 more could not be compared:",
        "  5 of test: it is a test of a part of the workflow, from n8n's editor",
        "  4 of test: n8n has not kept its data",
    ]
    stepfold("n8n", "compare", n8n.source, 1, 4, status=0)
    stepfold("n8n", "compare", n8n.source, 4, status=1)


def test_it_sends_nothing_stores_nothing_and_leaves_n8n_as_it_was(stepfold, n8n, tmp_path):
    def files():
        return {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}

    with Server(lambda _: Answer(body={})) as outside:
        touch = node("Run", "executeCommand", 1, {"command": f"touch {tmp_path}/touched"})
        pinned = setter("Set", {"a": "={{ $('Fetch').item.json.ok }}"})
        tasks = [("Fetch", task("Start", {"ok": 1})), ("Run", task("Fetch", {"exitCode": 0}))]
        tasks.append(("Set", task("Run", {"a": "pinned"})))
        document = chain(request_node(outside.url, method="POST"), touch, pinned)
        store(n8n, 1, "test", document, [BEGIN, *tasks], pins={"Set": [{"json": {"a": "pinned"}}]})
        before = files()
        [run] = stepfold.json("n8n", "compare", n8n.source, "--allow-commands")["runs"]
    assert (run["same"], run["computed"], run["takenFromLog"]) == (True, 0, ["Fetch", "Run"])
    assert (outside.requests, files()) == ([], before)


def test_the_options_choose_executions_as_they_choose_runs(stepfold, n8n):
    document, tasks = branches("Upper", "Lower")
    store(n8n, 1, "other", document, tasks)
    store(n8n, 2, "test", document, tasks)
    n8n.finished(3, document, *tasks, began=BEGAN + 1000)
    n8n.finished(4, document, *tasks, status="canceled")

    def chosen(*options):
        return [run["id"] for run in stepfold.json("n8n", "compare", n8n.source, *options)["runs"]]

    assert chosen("--limit", 1) == ["1", "3"]
    assert chosen("--of", "test", "--until", moment(BEGAN + 1000)) == ["2"]
    assert chosen("--since", moment(BEGAN + 1000)) == ["3"]
    for options, why in [
        (["--status", "error"], "no finished execution"),
        (["--of", "none"], "no workflow with the id or name 'none'"),
        ([9], "no execution 9"),
    ]:
        refused = stepfold("n8n", "compare", n8n.source, *options, status=None)
        assert refused.returncode and why in refused.stderr
