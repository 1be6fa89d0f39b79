"""A field that a template's author has left empty is a need."""

from hashlib import sha256

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.program import Program
from stepfold.nodes.sdk.permissions import Permissions
from support import chain, complete, node, run
from support.deployed import deploy, runs_of, schedule, work_off
from support.running import FrozenClock, plan_of, running

AI = "@n8n/n8n-nodes-langchain"
PAGE = node("Page", "html", 1.2)
FETCH = node("Fetch", "httpRequest", 4.2)
UNSIGNED = {"url": "http://127.0.0.1:1", "authentication": "genericCredentialType"}


def program_of(tested):
    program = Program(read_workflow(chain(tested), "test").workflow)
    return program, [program.workflow.nodes[tested["name"]]]


def classifier(categories):
    return node("X", f"{AI}.textClassifier", 1.1, {"inputText": "a", "categories": categories})


def sentiment(categories):
    parameters = {"inputText": "a", "options": {"categories": categories}}
    return node("X", f"{AI}.sentimentAnalysis", 1.1, parameters)


def calling(workflow_id):
    return node("X", "executeWorkflow", 1.2, {"workflowId": {"__rl": True, "value": workflow_id}})


@pytest.mark.parametrize(
    ("tested", "fields"),
    [
        (PAGE, ["html"]),
        (node("X", "htmlTool", 1.2), ["html"]),
        (classifier({}), ["categories"]),
        (classifier({"categories": []}), ["categories"]),
        (sentiment(" , "), ["options.categories"]),
        (schedule({"field": "cronExpression"}), ["expression"]),
        (FETCH, ["url"]),
        (node("X", "httpRequestTool", 4.2, {"url": "="}), ["url"]),
        (node("X", "httpRequest", 4.2, {"url": "={{ $json.url }}"}), []),
        (calling(""), ["workflowId"]),
        (calling("orders"), []),
        (node("X", f"{AI}.toolWorkflow", 2.2), ["workflowId"]),
        (node("X", "splitOut"), ["fieldToSplitOut"]),
        (node("X", "markdown", 1, {"mode": "markdownToHtml", "html": "a"}), ["markdown"]),
        (node("X", "readWriteFile", 1, {"operation": "write"}), ["fileName"]),
    ],
)
def test_an_empty_field_is_a_need_and_no_problem(tested, fields):
    program, nodes = program_of(tested)
    assert program.problems(nodes, listening=True) == []
    needs = [need for _, need in program.needs(nodes, listening=True)]
    assert [need.name for need in needs if need.kind == "field"] == fields


@pytest.mark.parametrize(
    ("tested", "field"),
    [
        (node("X", "crypto", 2), "value"),
        (node("X", "itemLists", 3), "fieldToSplitOut"),
        (node("X", "crypto", 1, {"action": "hmac", "value": "a"}), "secret"),
        (node("X", "dateTime", 1), "value"),
        (node("X", "dateTime", 2, {"operation": "addToDate"}), "magnitude"),
        (node("X", "convertToFile", 1.1, {"operation": "toText"}), "sourceProperty"),
        (node("X", "markdown"), "html"),
        (node("X", "httpRequest", 4.2, UNSIGNED), "genericAuthType"),
        (node("X", "merge", 1, {"mode": "mergeByKey", "propertyName1": "a"}), "propertyName2"),
        (node("X", f"{AI}.guardrails", 2, {"guardrails": {"keywords": "a"}}), "text"),
    ],
)
def test_a_node_makes_up_no_result_from_an_empty_field(tested, field):
    program, nodes = program_of(tested)
    assert [need.name for _, need in program.needs(nodes)] == [field]
    assert run(chain(tested)).error == f"The field {field!r} is not filled in"


def test_an_empty_expression_asks_for_empty_text_on_purpose():
    hashing = node("X", "crypto", 2, {"value": "="})
    assert run(chain(hashing)).json() == [{"data": sha256(b"").hexdigest()}]


@pytest.mark.parametrize("tested", [classifier("={{ $json.all }}"), sentiment("={{ $json.all }}")])
def test_categories_from_an_expression_stay_a_problem(tested):
    program, nodes = program_of(tested)
    assert program.problems(nodes) == ["node 'X': its categories must be a fixed list"]


def test_check_names_the_node_and_the_field_and_a_run_is_refused_before_it_starts(stepfold):
    file = stepfold.file(chain(PAGE))
    (result,) = stepfold.json("check", file)
    assert (result["runnable"], result["problems"]) == (True, [])
    assert result["needs"] == [
        "node 'Page': the field 'html' is empty. Fill it in, or disable the node"
    ]
    assert {each["support"] for each in result["nodes"]} == {"native"}
    assert result["needs"][0] in stepfold("run", file, status=2).stderr
    assert not stepfold.db.exists()


def test_a_node_that_can_be_built_without_its_field_does_not_keep_a_run_from_starting():
    plan = plan_of(chain(FETCH))
    assert [lack.need.name for lack in plan.check(None, Permissions())] == ["url"]
    assert run(chain(FETCH)).status == "error"
    with pytest.raises(Refusal, match="the field 'html' is empty"):
        plan_of(chain(PAGE)).check(None, Permissions())


def test_a_deploy_lists_the_field_and_a_run_that_reaches_the_node_fails_there(tmp_path):
    clock = FrozenClock()
    ticking = chain(PAGE, node("After"), start=schedule({"field": "minutes"}), id="ticking")
    silent = chain(node("After"), start=schedule({"field": "cronExpression"}), id="silent")

    async def go():
        async with running(tmp_path / "db", clock) as runtime:
            report = await deploy(runtime, ticking, silent)
            await work_off(runtime)
            clock.ms += 5 * 60_000
            await work_off(runtime)
            return report, runs_of(runtime)

    report, (failed,) = complete(go())
    needs = {each.id: " ".join(each.needs) for each in report.workflows}
    assert "node 'Page': the field 'html'" in needs["ticking"]
    assert "node 'Clock': the field 'expression'" in needs["silent"]
    assert (failed.error, failed.order) == ("The field 'html' is not filled in", ["Clock", "Page"])
