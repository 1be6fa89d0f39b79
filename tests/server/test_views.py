"""The operations that the inspector reads."""

import json
from random import Random

import pytest

from stepfold.audit.views import log as logs
from stepfold.nodes.builtin.flow.no_op import NoOp
from stepfold.nodes.sdk.items import Item
from stepfold.runs.run import StoredRun
from stepfold.scheduler.settings import Intervals
from support import VirtualClock, chain, node, setter, workflow
from support.api import Api
from support.branches import played, side_by_side
from support.http import Answer, Server, request_node

# Each round parks a slot at Merge and leaves Later on the stack, so that both grow.
PILING = workflow(
    [
        node("Loop", "splitInBatches", 3, {"batchSize": 1}),
        node("Body", position=[0, -100]),
        node("Merge", "merge", 3.2, position=[0, 100]),
        node("Later", position=[0, 200]),
        node("Done"),
    ],
    [
        "Start > Loop",
        "Loop:1 > Body",
        "Loop:1 > Merge:0",
        "Loop:1 > Later",
        "Body > Loop",
        "Loop:0 > Done",
        "Done > Merge:1",
    ],
)


@pytest.fixture
def api(tmp_path, request):
    intervals = getattr(request, "param", Intervals())
    with Api(tmp_path / "test.db", clock=VirtualClock(), intervals=intervals) as server:
        yield server


def numbered(count):
    return [{"n": n} for n in range(count)]


@pytest.mark.parametrize("api", [Intervals(snapshot_events=100)], indirect=True)
def test_snapshots_in_memory_give_the_fold_in_whatever_order_steps_are_asked(api, monkeypatch):
    monkeypatch.setattr(logs, "MIN_EVENTS_BETWEEN", 10)
    monkeypatch.setattr(logs, "MAX_BYTES", 200_000)
    store = api.runtime.store
    row = store.run(api.ran(PILING, input=numbered(30)))
    assert store.snapshots(row.identity.id)
    log = logs.Log(store, row, logs.SnapshotCache())
    steps = [None, *range(row.summary.step + 1)] * 2
    Random(1).shuffle(steps)
    for step in steps:
        folded = StoredRun(store, row.identity)
        list(folded.unfold(step))
        opened = log.at(step)
        assert (opened.state, opened.last_link) == (folded.state, folded.last_link), step
        opened.replay()  # which must not spoil a snapshot


def test_stepping_back_in_a_long_run_folds_little_of_it(api, monkeypatch):
    monkeypatch.setattr(logs, "MIN_EVENTS_BETWEEN", 100)
    name = api.ran(PILING, input=numbered(150))
    outline = api("GET", f"/runs/{name}/outline")
    folded, apply = [], StoredRun.apply
    monkeypatch.setattr(StoredRun, "apply", lambda *given: folded.append(given) or apply(*given))
    api("GET", f"/runs/{name}/moment?step={outline['run']['steps'] - 20}")
    assert 0 < len(folded) < outline["seq"] / 5


def test_a_moment_lists_the_front_of_a_long_stack_and_counts_the_rest(api):
    name = api.ran(PILING, input=numbered(120))
    moment = api("GET", f"/runs/{name}/moment?step=240")
    replayed = api("GET", f"/runs/{name}/replay?step=240")["data"]["executionData"]
    stack = [job["node"]["name"] for job in replayed["nodeExecutionStack"]]
    assert [job["node"] for job in moment["stack"]] == stack[:100]
    assert moment["stackSize"] == len(stack) == 121
    (join,) = moment["waiting"]
    assert (len(join["slots"]), join["slotCount"]) == (50, 120)
    assert join["slots"][0] == {"slot": 0, "items": [1, None]}
    loop = next(each for each in moment["ran"] if each["node"] == "Loop")
    assert (loop["runs"], loop["items"], loop["lastItems"]) == (120, [0, 120], [0, 1])


def test_the_moments_together_hold_every_event_once(api):
    name = api.ran(PILING, input=numbered(3))
    last = api("GET", f"/runs/{name}/outline")["run"]["steps"]
    queries = [*(f"?step={step}" for step in range(last)), ""]
    events = [e for query in queries for e in api("GET", f"/runs/{name}/moment{query}")["events"]]
    assert events == api("GET", f"/runs/{name}/history")["events"]


def test_the_pages_of_a_steps_history_go_on_past_the_steps_that_began_meanwhile(tmp_path):
    name = played(tmp_path / "test.db", side_by_side(), days=3).id
    with Api(tmp_path / "test.db") as api:
        events = api("GET", f"/runs/{name}/history")["events"]
        paged, after = [], 0
        while after is not None:
            page = api("GET", f"/runs/{name}/history?step=2&limit=2&after={after}")
            paged, after = paged + page["events"], page["next"]
    assert paged == [each for each in events if each["step"] == 2]
    assert any(each["step"] > 2 for each in events[: paged[-1]["seq"]])


def test_a_node_is_shown_as_it_stood_at_the_step(api):
    name = api.ran(PILING, input=numbered(3))
    body = api("GET", f"/runs/{name}/node?node=Body&step=6")
    assert (body["previousStep"], body["step"], body["nextStep"]) == (3, 5, 7)
    page = api("GET", f"/runs/{name}/payloads/{body['outputs'][0]['payload']}/items")
    assert [json.loads(item["json"]["text"]) for item in page["items"]] == [{"n": 1}]

    merge = api("GET", f"/runs/{name}/node?node=Merge&step=6")
    assert merge["step"] is None
    assert [(port["name"], port["count"]) for port in merge["inputs"]] == [("Loop", 1), ("", 0)]


def test_a_node_that_asks_for_others_is_one_run_over_several_steps(api, monkeypatch):
    async def ask_twice(self, context):
        await context.host.step.ask([("Tool", 0, [Item({"n": n})]) for n in (1, 2)])
        return [context.items]

    monkeypatch.setattr(NoOp, "run", ask_twice)
    document = chain(node("Agent"))
    document["nodes"].append(setter("Tool", {"by": "tool"}))
    link = {"node": "Agent", "type": "ai_tool", "index": 0}
    document["connections"]["Tool"] = {"ai_tool": [[link]]}
    name = api.ran(document)
    shown = [api("GET", f"/runs/{name}/node?node=Agent&step={step}") for step in (2, 4, 5)]
    assert [(each["step"], each["runIndex"], len(each["outputs"])) for each in shown] == [
        (2, 0, 0),
        (2, 0, 0),
        (5, 0, 1),
    ]
    assert api("GET", f"/runs/{name}/node?node=Tool")["previousStep"] == 3


def test_every_try_of_a_call_is_listed_with_its_request_and_reply(api):
    answers = iter([Answer(b"busy", 503), Answer({"paid": True})])
    with Server(lambda request: next(answers)) as shop:
        name = api.ran(chain(request_node(shop.url, settings={"retryOnFail": True})))
    shown = api("GET", f"/runs/{name}/node?node=Fetch")
    calls = shown["calls"]
    assert [(call["attempt"], call["result"]) for call in calls] == [
        (1, "failed"),
        (2, "succeeded"),
    ]
    assert calls[0]["summary"].startswith(f"GET {shop.url}")
    assert [error["attempt"] for error in shown["errors"]] == [1]
    reply, body = api("GET", f"/runs/{name}/payloads/{calls[0]['reply']}")["parts"]
    assert json.loads(reply["content"]["text"])["head"]["status"] == 503
    assert (body["field"], body["content"]["text"]) == ("body", "busy")


def test_a_long_item_is_cut_and_a_large_number_is_kept_exactly(api):
    name = api.ran(chain(node("A")), input=[{"id": 2**63 - 1}, {"text": "é" * 50_000}])
    payload = api("GET", f"/runs/{name}/node?node=A")["outputs"][0]["payload"]
    exact, long = (e["json"] for e in api("GET", f"/runs/{name}/payloads/{payload}/items")["items"])
    assert "9223372036854775807" in exact["text"]
    assert not exact["isCut"]
    assert long["isCut"]
    assert long["text"].endswith("é")
    assert len(long["text"]) < 20_000 < long["size"]


def test_an_erased_run_still_shows_its_decisions(api):
    name = api.ran(
        chain(setter("A", {"a": "1"}), node("B", "stopAndError", 1, {"errorMessage": "x"}))
    )
    api("POST", f"/runs/{name}/erase")
    assert api("GET", f"/runs/{name}/outline")["failedSteps"] == [3]
    assert api("GET", f"/runs/{name}/moment")["stack"] == [{"node": "B", "items": [1], "step": 3}]
    assert api("GET", f"/runs/{name}/why?node=B")["verdict"] == "failed"
    shown = api("GET", f"/runs/{name}/node?node=B")
    assert shown["errors"][0]["message"] == "(erased)"
    path = f"/runs/{name}/payloads/{shown['inputs'][0]['payload']}/items"
    assert "has been erased" in api("GET", path, status=422)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("moment?step=9", 422, "has steps 0 to 2"),
        ("canvas?step=-1", 400, "step"),
        ("node", 400, "node"),
        ("node?node=a", 422, "no node named 'a'"),
        ("why?node=A&item=5", 422, "item"),
        ("payloads/nothing", 404, "no payload nothing"),
        ("payloads/nothing/items?limit=101", 400, "limit"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(api, path, status, cause):
    assert cause in api("GET", f"/runs/{api.ran(chain(node('A')))}/{path}", status=status)
