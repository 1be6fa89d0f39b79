"""Any file gives a run whose log can be read, or a refusal."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepfold.engine.errors import Refusal
from stepfold.nodes.loading.workflow_file import read_workflows
from stepfold.nodes.sdk.items import decode_items, encode_items
from stepfold.nodes.sdk.json_input import items_from, parse_json
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.scheduler.plans import lacks, make_plan
from support import Finished, chain, code, complete, node, running, setter
from support.files import carrying, extract
from support.mutations import VALUES, examples, mutated, spliced_json

EVERY_SETTING = chain(
    extract("csv", delimiter=";"),
    setter("Set", {"a": "={{ $json.a }}"}, position=[1, 2], id="x", onError="continueErrorOutput"),
    node(
        "Merge", "merge", 3, {"numberInputs": 2}, retryOnFail=True, maxTries=2, waitBetweenTries=1
    ),
    node("Switch", "switch", 3, {"mode": "expression", "numberOutputs": 2, "output": 0}),
    node("Sum", "summarize", 1.1, {"fieldsToSummarize": {"values": [{"field": "a"}]}}),
    node("Rest", "wait", 1.1, {"amount": 1, "unit": "seconds"}),
    code("Code", "return $input.all()", executeOnce=True, alwaysOutputData=True),
    node(
        "Fetch",
        "httpRequest",
        4,
        {"url": "http://127.0.0.1:1/"},
        credentials={"httpBasicAuth": {"id": "1", "name": "Mine"}},
    ),
    settings={"executionTimeout": 5},
    pinData={"Start": [carrying("a;b\n1;2") | {"pairedItem": {"item": 0}}]},
    staticData='{"global": {}}',
    id=1,
    active=True,
)
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.json"))
DOCUMENTS = {"every-setting": EVERY_SETTING} | {
    path.stem: json.loads(path.read_text()) for path in EXAMPLES
}
BEYOND_JSON = st.sampled_from(["undefined", "NaN", "[$now]", "new Date(8.64e15)", "$('x').item"])


def run_file(data, db):
    async def go(plan):
        async with running(db, max_steps=100) as runtime:
            run_id, _ = await runtime.start(plan)
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    plan = make_plan(read_workflows(data, "stem")[0], use_pinned=True)
    list(lacks(plan.program, plan.nodes, None, Permissions()))
    return complete(go(plan))


@pytest.mark.usefixtures("offline")
def test_the_workflow_that_is_mutated_reaches_its_last_node(tmp_path):
    assert run_file(json.dumps(EVERY_SETTING).encode(), tmp_path / "test.db").order[-1] == "Fetch"


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("name", DOCUMENTS)
@examples(25)
@given(data=st.data())
def test_a_mutated_workflow_runs_or_is_refused(name, tmp_path, faults, data):
    file = data.draw(mutated(DOCUMENTS[name], VALUES | BEYOND_JSON.map("={{{{ {} }}}}".format)))
    with suppress(Refusal):
        finished = run_file(file, tmp_path / "test.db")
        assert finished.status in ("success", "error", "canceled", "waiting")
    faults.check()


@examples(150)
@given(mutated(EVERY_SETTING) | spliced_json(EVERY_SETTING) | st.binary())
def test_any_bytes_give_a_plan_or_a_refusal(data):
    with suppress(Refusal):
        for file in read_workflows(data, "stem"):
            assert make_plan(file, use_pinned=True).start in file.workflow.nodes


@examples(100)
@given(mutated([{"a": [1, {"b": "c"}]}, {}]) | spliced_json([{"a": [1.5, "é"]}]) | st.binary())
def test_any_input_gives_items_that_can_be_stored_or_a_refusal(data):
    with suppress(Refusal):
        items = items_from(parse_json(data))
        assert decode_items(encode_items(items)) == items
