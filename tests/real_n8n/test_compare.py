"""`n8n compare`, on executions that a real n8n has made with requests that it really sent."""

import os

from stepfold.scheduler import open_source
from support import chain, code, node, setter, wait_until, workflow
from support.agents import CALCULATOR
from support.hosted import require_packages
from support.models import KEY, ModelServer, agent, ai_node, attach, calls, chat_model, in_turn
from support.n8n_team import SECRET, Outside, hook, locator
from support.real_n8n import RealN8n, require_n8n
from support.server import send
from support.webhooks import callback_wait, say

require_n8n()

ANSWERED = {
    "loop": ["Link", "Wait", "Call"],
    "child": [],
    "files": [],
    "chat": ["Agent", "Tell"],
    "fails": ["Count"],
}
"""By workflow, the nodes that stepfold cannot compute, apart from the trigger."""


def documents(n8n, outside, models):
    def credential(kind, **fields):
        made = n8n.rest("POST", "credentials", {"name": kind, "type": kind, "data": fields})
        return {"credentials": {kind: {"id": made["id"], "name": kind}}}

    called = node("Called", "executeWorkflowTrigger", 1.1, {"inputSource": "passthrough"})
    noise = setter("Noise", {"at": "={{ $now }}", "luck": "={{ Math.random() }}"})
    fresh = node("Id", "crypto", 1, {"action": "generate"})
    child = n8n.publish(chain(noise, fresh, start=called, name="child"))
    nodes = [
        hook("loop"),
        node("Lines", "splitOut", 1, {"fieldToSplitOut": "body.lines"}),
        node("Loop", "splitInBatches", 3),
        outside.tell("Link", "link", "{url: $execution.resumeUrl}"),
        callback_wait(),
        node("Call", "executeWorkflow", 1.2, {"workflowId": locator(child)}),
        setter("Note", {"said": "={{ $('Lines').item.json.sku }} was heard"}),
    ]
    links = ["Webhook > Lines", "Lines > Loop", "Loop:1 > Link", "Link > Wait", "Wait > Call"]
    yield workflow(nodes, [*links, "Call > Note", "Note > Loop"], name="loop")

    write = node("Write", "convertToFile", 1.1, {"operation": "toJson"})
    read = node("Read", "extractFromFile", 1, {"operation": "fromJson"})
    yield chain(write, read, say("Thanks"), start=hook("files", mode="responseNode"), name="files")

    bot = credential("telegramApi", accessToken=SECRET, baseUrl=outside.url)
    tell = node("Tell", "telegram", 1.2, {"chatId": "1", "text": "={{ $json.output }}"}, **bot)
    after = setter("After", {"sum": "={{ $('Agent').item.json.output }}"})
    model = chat_model() | credential("openAiApi", apiKey=KEY, url=f"{models.url}/v1")
    memory = ai_node(
        "Memory", "memoryBufferWindow", 1.3, {"sessionIdType": "customKey", "sessionKey": "a"}
    )
    chat = chain(agent("Add"), tell, after, start=hook("chat"), name="chat")
    yield attach(chat, "Agent", model=model, tool=[CALCULATOR], memory=memory)

    count = "const kept = $getWorkflowStaticData('global'); kept.n = (kept.n ?? 0) + 1;"
    yield chain(
        code("Count", f"{count} return [{{n: kept.n}}]"),
        code("Tolerated", "throw Error('No')", onError="continueRegularOutput"),
        node("Fail", "stopAndError", 1, {"errorMessage": "Out of stock"}),
        start=hook("fails"),
        name="fails",
    )


def test_real_executions_are_the_same_until_a_workflow_is_made_to_differ(stepfold, tmp_path):
    require_packages()
    if nodes := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = nodes

    def count(*statuses):
        with open_source(n8n.source) as source:
            return len([*source.executions(statuses)])

    def start(kind):
        url, body = f"{n8n.url}/webhook/{kind}", {"lines": [{"sku": "a"}, {"sku": "b"}]}
        wait_until(lambda: send("POST", url, json=body).status == 200)

    script = in_turn(calls(("Calculator", {"input": "2+2"})), "4")
    with Outside() as outside, ModelServer(script) as models, RealN8n(tmp_path / "n8n") as n8n:
        for document in documents(n8n, outside, models):
            n8n.publish(document)
            start(document["name"])
        for turn in range(2):
            wait_until(lambda turn=turn: outside.told("link")[turn:] and count("waiting"))
            send("POST", outside.told("link")[turn]["url"], json={})
        wait_until(lambda: count("success", "error") == 6)
        start("fails")  # which now finds static data
        wait_until(lambda: count("error") == 2)

        sent = len(outside.requests), len(models.requests)
        runs = stepfold.json("n8n", "compare", n8n.source, status=None)["runs"]
        assert (len(outside.requests), len(models.requests)) == sent
        names = {each["id"]: each["name"] for each in n8n.rest("GET", "workflows")}

    assert [run["same"] for run in runs] == [True] * 7, runs
    assert {names[run["workflow"]]: run["takenFromLog"] for run in reversed(runs)} == ANSWERED

    n8n.execute("UPDATE execution_data SET workflowData = replace(workflowData, 'heard', 'lost')")
    report = stepfold("n8n", "compare", n8n.source, status=1).stdout
    assert report.startswith("6 of 7 executions give the same result.")
    assert 'item 0.said: "a was lost", was "a was heard"' in report
