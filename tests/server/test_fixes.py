"""Changing a run's parameters, rehearsing that, and comparing runs, through the API."""

import asyncio
import threading

import pytest

from stepfold.scheduler.rehearse import rehearsals
from support import chain, code, complete, node, setter, wait_until
from support.api import AUTHORIZED, Api
from support.server import send
from support.webhooks import at_once

FAILING = chain(
    setter("Mark", {"mark": "={{ $json.n }}"}, "number"),
    node(
        "Fail",
        "stopAndError",
        1,
        {"errorMessage": "no"},
        credentials={"x": {"id": "1", "name": "X"}},
    ),
    id="failing",
)
FORM = node("Form", "wait", 1.1, {"resume": "form", "formTitle": "Hello", "formFields": {}})


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Api(tmp_path_factory.mktemp("fixes") / "test.db") as server:
        server("POST", "/workflows", {"workflows": [FAILING]})
        yield server


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"Fial": {}}, "Did you mean 'Fail'?"),
        ({"Fail": '{"a": 1,}'}, "the parameters of 'Fail': it is not JSON: a comma"),
        ({"Fail": "[]"}, "the parameters of 'Fail': it is not an object"),
    ],
)
def test_bad_parameters_are_refused_with_the_cause(api, parameters, cause):
    run = api.ran("failing", input={"n": 1})
    for deed in ("rehearse", "file", "retry"):
        assert cause in api("POST", f"/runs/{run}/{deed}", {"parameters": parameters}, 422)


def test_the_file_of_the_deployed_version_has_its_notes_and_stays_inactive(api):
    run = api.ran("failing", input={"n": 1})
    assert api("GET", f"/runs/{run}/deployed")["changes"] == []
    note = node("Note", "stickyNote", 1, {"content": "New", "color": "#fa0"}, id="a-note")
    newer = FAILING | {"nodes": [*FAILING["nodes"], node("Added"), note], "active": False}
    api("POST", "/workflows", {"workflows": [newer]})
    assert api("GET", f"/runs/{run}/deployed")["changes"] == ["added node 'Added' (noOp)"]
    path = f"/api/v1/runs/{run}/file"
    saved = api.request("POST", path, None, AUTHORIZED, json={"deployed": True}).json
    assert (saved["nodes"][-1], saved["active"]) == (note, False)
    assert saved["nodes"][2]["credentials"] == FAILING["nodes"][2]["credentials"]

    api("POST", f"/runs/{run}/erase")
    assert "erased" in api("POST", f"/runs/{run}/file", {}, 422)


def test_runs_go_on_while_a_rehearsal_computes(api, monkeypatch):
    run, has_begun, may_end = api.ran("failing", input={"n": 1}), *map(threading.Semaphore, (0, 0))
    recording_of = rehearsals.recording_of

    def slow(*given):
        has_begun.release()
        assert may_end.acquire(timeout=60)
        return recording_of(*given)

    def ask(path, body):
        return send("POST", f"{api.url}/api/v1{path}", None, AUTHORIZED, json=body)

    def meanwhile():
        assert has_begun.acquire(timeout=60)
        reply = ask("/runs", {"workflow": chain(code("Count", "return [{n: 1 + 1}]"))})
        path = f"{api.url}/api/v1/runs/{reply.json['id']}"
        wait_until(lambda: send("GET", path, None, AUTHORIZED).json["status"] == "success")
        may_end.release()

    monkeypatch.setattr(rehearsals, "recording_of", slow)
    body = {"parameters": {"Fail": {"errorMessage": "={{ 'other' }}"}}, "limit": 1}
    work = asyncio.to_thread(at_once, lambda: ask(f"/runs/{run}/rehearse", body), meanwhile)
    found = complete(work)[0].json
    assert "other" in found["own"][0]["text"]
    assert found["others"] is None


def test_a_form_has_its_page_as_its_link_until_the_run_ends(api):
    run = api.ran(chain(FORM))
    (link,) = api("GET", f"/runs/{run}/links")["links"]
    assert link["methods"] == ["GET", "POST"]
    assert "Hello" in api.request("GET", link["url"]).text
    api("POST", f"/runs/{run}/cancel")
    assert api("GET", f"/runs/{run}/links")["links"] == []


def test_a_comparison_opens_where_the_runs_part_and_keeps_long_numbers(api):
    def ran(n):
        quiet = [node(f"Node {index}") for index in range(30)]
        give = node("Give", "set", 3.4, {"mode": "raw", "jsonOutput": f'{{"n": {n}}}'})
        return api.ran(chain(*quiet, give, node("Last")))

    a, b = ran(2**64), ran(2**64 + 1)
    found = api("GET", f"/runs/{a}/diff?with={b}")
    assert found["verdict"] == "The runs part at step 32, in what the node gave."
    assert found["parting"]["changes"] == [
        {"path": "item 0.n", "a": f"{2**64}", "b": f"{2**64 + 1}"}
    ]
    assert [row["kind"] for row in found["rows"]] == [*[None] * 5, "data", "data"]
    assert api("GET", f"/runs/{a}/diff?with={a}&offset=30")["parting"] is None
    assert "no run 'nothing'" in api("GET", f"/runs/{a}/diff?with=nothing", status=404)
    assert "later than" in api("GET", f"/runs/{a}/timeline?since=5&until=5", status=422)
