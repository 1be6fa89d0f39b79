import pytest

from support import node, run, run_node, setter, workflow

ITEMS = [{"n": n} for n in range(5)]


def looped(version, body, **parameters):
    output = 1 if version == 3 else 0
    loop = node("Loop", "splitInBatches", version, parameters)
    return run(
        workflow([loop, body], ["Start > Loop", f"Loop:{output} > Body", "Body > Loop"]), ITEMS
    )


@pytest.mark.parametrize(
    ("version", "parameters", "sizes"),
    [
        (3, {}, [1] * 5),
        (3, {"batchSize": 2}, [2, 2, 1]),
        (2, {}, [5]),
        (1, {"batchSize": 3}, [3, 2]),
    ],
)
def test_batches(version, parameters, sizes):
    finished = looped(version, node("Body"), **parameters)
    batches = [finished.json("Body", run_index=at) for at in range(len(finished.tasks["Body"]))]
    assert [len(batch) for batch in batches] == sizes
    assert [item for batch in batches for item in batch] == ITEMS


@pytest.mark.parametrize(("version", "done"), [(3, 0), (2, 1)])
def test_done_gives_what_came_back(version, done):
    fields = {"n": "={{ $('Start').item.json.n * 2 }}"}
    fields["round"] = "={{ $('Loop').context.currentRunIndex }}"
    finished = looped(version, setter("Body", fields, "number"), batchSize=2)
    assert finished.json("Loop", done) == [{"n": n * 2, "round": n // 2} for n in range(5)]


def test_a_batch_size_of_zero_is_an_error_and_not_an_early_end():
    assert "at least 1" in looped(3, node("Body"), batchSize=0).error


def error_object(text):
    return {"errorType": "errorObject", "errorObject": text}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"errorMessage": "=No order {{ $json.n }}"}, "No order 0"),
        (error_object('{"message": "m", "description": "d"}'), "m"),
        (error_object('{"description": "d"}'), "d"),
        (error_object('{"code": 4}'), '{"code":4}'),
    ],
)
def test_stop_and_error(parameters, message):
    finished = run_node(node("Stop", "stopAndError", 1, parameters), ITEMS)
    assert (finished.status, finished.error) == ("error", message)


def test_stop_and_error_can_go_on():
    stop = node("Stop", "stopAndError", 1, {"errorMessage": "no"}, onError="continueErrorOutput")
    finished = run(workflow([stop, node("After")], ["Start > Stop", "Stop > After"]), ITEMS)
    assert finished.tasks["Stop"][0]["error"]["message"] == "no"
    assert finished.json("After") == ITEMS
