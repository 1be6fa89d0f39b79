import json

import pytest

from stepfold.engine.errors import Refusal
from support import chain, node, run, run_node, workflow
from support.agents import Rig, in_order, with_model
from support.tables import BY_NAME, cells_of, filters, rows_of


def evaluation(operation, version=4.8, name="Evaluate", **parameters):
    return node(name, "evaluation", version, {"operation": operation, **parameters})


def trigger(version=4.7, **parameters):
    return node("Row", "evaluationTrigger", version, {"dataTableId": BY_NAME, **parameters})


def outputs(version=4.8, **values):
    listed = [{"outputName": name, "outputValue": value} for name, value in values.items()]
    return evaluation("setOutputs", version, dataTableId=BY_NAME, outputs={"values": listed})


def metric(name, **parameters):
    return evaluation("setMetrics", metric=name, **parameters)


@pytest.fixture
def template():
    """As public ones are: a real trigger, and one for rows from Google Sheets."""
    nodes = [
        node("Hook", "executeWorkflowTrigger"),
        trigger(4.6),
        evaluation("setInputs", name="Inputs", inputs={"values": [{"inputName": "a"}]}),
        evaluation("checkIfEvaluating", 4.6, "Check"),
        outputs(4.6, answer="={{ $json.a }}"),
        node("Reply"),
    ]
    links = ["Hook > Inputs", "Row > Inputs", "Inputs > Check", "Check:0 > Evaluate"]
    return workflow(nodes, [*links, "Check:1 > Reply", "Reply > Evaluate"])


def test_a_run_from_the_real_trigger_passes_through_every_evaluation_node(template):
    finished = run(template, {"a": 1})
    assert finished.order == ["Hook", "Inputs", "Check", "Reply", "Evaluate"]
    assert finished.json() == [{"a": 1}]


def test_google_sheets_fails_only_the_step_that_needs_it(template):
    assert "cannot read Google Sheets" in run(template, start="Row").error
    finished = run(template, {"a": 1}, start="Row")
    assert finished.json("Check") == [{"a": 1}]
    assert "cannot write to Google Sheets" in finished.error


def test_the_trigger_gives_one_row_and_from_that_the_next(db):
    chosen = filters(("price", "eq", "1"), ("ripe", "isFalse"))
    document = chain(start=trigger(filterRows=True, filters=chosen, limitRows=True, maxRows=2))
    places, row = [], None
    for _ in range(3):
        [row] = run(document, row, db=db).json()
        places.append((row["name"], row["row_id"], row["row_number"], row["_rowsLeft"]))
    assert places == [("Apple", 1, 0, 1), ("banana", 2, 1, 0), ("Apple", 1, 0, 1)]

    nothing = trigger(filterRows=True, filters=filters(("id", "gt", "9")))
    assert "no row to evaluate" in run(chain(start=nothing), db=db).error


def test_set_outputs_writes_to_the_row_and_adds_columns(db):
    document = chain(outputs(price="9", score="={{ 0.5 }}", raw="={{ {a: 1} }}"), start=trigger())
    assert run(document, rows_of(db)[1], db=db).status == "success"
    assert cells_of(db, "price") == [1, 9, 0, None, 1]
    assert (rows_of(db)[1]["score"], rows_of(db)[1]["raw"]) == (0.5, '{"a":1}')
    assert "is not in the data table" in run(document, {"name": "no id"}, db=db).error


@pytest.mark.parametrize(
    ("tested", "expected"),
    [
        (
            evaluation("setMetrics", 4.6, metrics={"assignments": [{"name": "a.b", "value": "2"}]}),
            {"a.b": 2},
        ),
        (metric("categorization", expectedAnswer="a ", actualAnswer="a"), {"Categorization": 1}),
        (
            metric("stringSimilarity", expectedAnswer="a😀b", actualAnswer="a😁b"),
            {"String similarity": 0.75},
        ),
        (
            metric(
                "toolsUsed",
                expectedTools="Get Events, Send",
                intermediateSteps="={{ [null, {action: {tool: 'get_events'} }] }}",
                options={"metricName": "Tools"},
            ),
            {"Tools": 0.5},
        ),
    ],
)
def test_a_metric_replaces_the_item_with_its_score(tested, expected):
    assert run_node(tested, {"other": 1}).json() == [expected]


def test_a_metric_that_cannot_be_worked_out_says_why():
    words = {"assignments": [{"name": "a", "value": "high"}]}
    assert "and no number" in run_node(metric("customMetrics", metrics=words)).error
    assert "actual answer is empty" in run_node(metric("categorization", expectedAnswer="a")).error
    judged = metric("correctness", expectedAnswer="a", actualAnswer="b")
    assert "No chat model is attached" in run_node(judged).error
    with pytest.raises(Refusal, match="metric 'bleu' is not supported"):
        run_node(metric("bleu"))


def test_the_attached_model_scores_and_is_asked_again_for_a_score_out_of_range(tmp_path):
    correct = metric("correctness", expectedAnswer="Paris", actualAnswer="Lyon")
    options = {"inputPrompt": "{user_query}|{actual_answer}"}
    helpful = metric("helpfulness", userQuery="Q", actualAnswer="A", prompt="Mine", options=options)
    with Rig(tmp_path / "test.db") as rig:
        scores = in_order(*(json.dumps({"score": score}) for score in (9, 2, 5)))
        assert rig.run(with_model(correct), scores).json() == [{"Correctness": 2}]
        assert rig.chats[0]["messages"][1]["content"] == "Answer: Lyon\n\nReference: Paris"
        assert rig.run(with_model(helpful)).json() == [{"Helpfulness": 5}]
        assert (rig.said[0].split()[0], rig.said[1]) == ("Mine", "Q|A")
