"""Reading and repairing the runs of Python workflows."""

import asyncio
import json
import re
import shutil
from contextlib import closing

import pytest

from stepfold import Flow, VirtualRuntime, workflow
from stepfold.audit.diff import Pairing
from stepfold.audit.listing import listed_entry
from stepfold.audit.steps import history
from stepfold.audit.trace import trace
from stepfold.audit.verify import verify
from stepfold.audit.views.canvas import canvas
from stepfold.audit.views.log import Log, SnapshotCache
from stepfold.audit.views.moment import moment
from stepfold.audit.views.node_run import node_run
from stepfold.audit.why import why
from stepfold.runs.run import StoredRun
from stepfold.server.tickets import Ticket, uses_of
from stepfold.store import open_store
from support import Stepfold, chain, node, shop
from support.api import AUTHORIZED, TOKEN
from support.server import Served, webhook

APP = ("--app", "shop")
STARTS = {
    "dunning": (shop.dunning, "stolen"),
    "down": (shop.dunning, "down"),
    "saga": (shop.saga, None),
    "fan": (shop.fan, 4),
    "strict": (shop.strict, None),
    "family": (shop.family, None),
    "built": (shop.built, "down"),
    "side": (shop.side, ["stolen", "good"]),
}


def play(runtime):
    ids = {name: runtime.start(*start).id for name, start in STARTS.items()}
    runtime.cancel(ids["saga"])
    runtime.advance(1.5 * shop.DAY)
    runtime.signal(ids["dunning"], "card", "good")
    ids["retried"] = runtime.retry(ids["strict"]).id
    return ids


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """A `stepfold` command, with the ids of the runs in its database."""
    with closing(Stepfold(tmp_path_factory.mktemp("python"))) as stepfold:
        with VirtualRuntime(stepfold.db) as runtime:
            stepfold.runs = play(runtime)
        yield stepfold


@pytest.fixture
def store(played):
    with closing(open_store(str(played.db), "read")) as opened:
        yield opened


@pytest.fixture
def unfolded(played, store):
    return lambda name: StoredRun(store, store.run(played.runs[name]).identity)


@pytest.fixture
def app(stepfold):
    shutil.copy(shop.__file__, stepfold.folder)
    return stepfold


@pytest.mark.parametrize("name", [*STARTS, "retried"])
def test_each_view_can_be_had_at_each_step(name, store, unfolded):
    run = unfolded(name)
    assert all(listed_entry(run, entry)["text"] for entry in history(run))
    assert Pairing(unfolded(name), unfolded(name)).difference().parting is None
    log = Log(store, store.run(run.id), SnapshotCache())
    traced = {line.step: line.node for line in trace(unfolded(name), None)}
    assert sorted(traced) == [*range(1, run.state.pops + 1)]
    for step, node_name in traced.items():
        shown, drawn = moment(log, step), canvas(log, step)
        assert (shown.node, shown.version) == (node_name, drawn.version)
        assert {each.name for each in drawn.nodes} == set(run.workflow.nodes)
        assert node_run(log, node_name, step, 0, 25).step == step
        assert why(unfolded(name), node_name, step).sentences[0].step == step


@pytest.mark.parametrize(
    ("name", "node_name", "step", "told"),
    [
        ("dunning", "charge", None, "2 failed (steps 3 and 5) and 1 succeeded (step 7)"),
        ("dunning", "charge", 3, "never retried: see `never_retry=`"),
        ("dunning", "charge", 7, 'charge(card="good"), after card received "good" at step 6'),
        ("dunning", "card", 4, "Its timeout ran out"),
        ("dunning", "refund", None, "did not request a step of that name, only charge 3 times"),
        ("down", "charge", 3, "It was tried twice, and has `tries=2`"),
        ("built", "charge", None, "It was tried twice, and has `tries=2`"),
        ("saga", "confirm", None, "stopped waiting for it, after the application had canceled"),
        ("fan", "square", 5, "The error went to fan, which went on"),
        ("fan", "Sleep", None, "Sleep was abandoned at step 3"),
        ("strict", "strict", None, "It ended because square failed at step 3: ValueError: bad 1"),
        ("retried", "square", 3, "has set the error aside"),
        ("family", "ping", 5, "to keep to its `rate=`"),
    ],
)
def test_why_speaks_python(unfolded, name, node_name, step, told):
    assert told in " ".join(each.text for each in why(unfolded(name), node_name, step).sentences)


@pytest.mark.parametrize("name", ["built", "down"])
def test_a_caught_error_is_shown_with_its_traceback(played, name):
    for command, *more in (["show"], ["history"], ["why", "charge"]):
        printed = played(command, played.runs[name], *more).stdout
        assert "OSError: the bank is down" in printed
        assert 'raise OSError("the bank is down")' in printed
        assert "Retry On Fail" not in printed


def test_show_and_replay_give_arguments_and_results(played):
    shown = played("show", played.runs["dunning"]).stdout
    assert re.search(r'4 .* the signal card about "stolen" +ended without its signal\n', shown)
    assert re.search(r'7 .* charge\(card="good"\) +returned "paid by good"\n', shown)
    replayed = played("replay", played.runs["fan"], "--step", 6).stdout
    assert replayed.endswith('square was given:\n{\n  "n": 2\n}\nsquare gave:\n4\n')


def test_the_waits_of_a_body_are_no_uses_of_a_forms_page(unfolded):
    run = unfolded("dunning")
    assert uses_of(run, Ticket(run.id, step=4)) == []


def test_diff_names_the_first_request_that_differs_and_not_the_body(tmp_path, monkeypatch):
    with VirtualRuntime(db := str(tmp_path / "test.db")) as runtime:
        ids = [runtime.start(shop.fan, 3).id]
        monkeypatch.setenv("MENDED", "1")
        ids.append(runtime.start(shop.fan, 3).id)
    with closing(open_store(db, "read")) as store:
        runs = (StoredRun(store, store.run(each).identity) for each in ids)
        parting = Pairing(*runs).difference().parting
    assert (parting.step, parting.b, parting.edits) == (5, "square returned 1", [])


@pytest.mark.parametrize(
    ("name", "step", "status", "calls"),
    [
        ("dunning", 3, "waiting", []),
        ("fan", 4, "success", [1, 2, 3]),
        ("fan", 5, "success", [2, 3]),  # the failure of step 5 was caught
        ("strict", 4, "error", [1, 3]),  # that of step 3 was not
        ("retried", 4, "error", [1, 3]),
        ("saga", 4, "waiting", []),  # the step before its clean-up
        ("saga", 5, "canceled", []),
        ("side", 3, "success", ["good"]),
    ],
)
def test_a_fork_calls_nothing_again_that_it_keeps(played, tmp_path, name, step, status, calls):
    shutil.copy(played.db, db := tmp_path / "copy.db")
    with VirtualRuntime(db, [STARTS.get(name, STARTS["strict"])[0]]) as runtime:
        assert forked(runtime, played.runs[name], step) == (status, calls)


def test_a_fork_keeps_a_call_that_had_to_wait_for_its_rate(tmp_path):
    with VirtualRuntime(tmp_path / "test.db") as runtime:
        run = runtime.start(shop.family)
        runtime.advance(shop.DAY)
        assert forked(runtime, run.id, 4) == ("success", [8])


def test_a_fork_amid_a_bodys_requests_verifies_though_one_waited_for_its_rate(tmp_path):
    @workflow
    async def pings(flow: Flow) -> None:
        await asyncio.gather(*(flow.run(shop.ping, n) for n in (7, 8)), flow.run(shop.note, "a"))

    with VirtualRuntime(tmp_path / "test.db") as runtime:
        run = runtime.start(pings)
        runtime.advance(shop.DAY)
        assert forked(runtime, run.id, 4) == ("success", ["a"])


def forked(runtime, origin, step):
    async def fork(session):
        return await session.runtime.repairs.fork(origin, step, "a test")

    async def faults(session):
        return verify(session.runtime.store, run_id).faults

    shop.CALLS.clear()
    run_id = runtime._call(fork)
    assert runtime._call(faults) == []
    return runtime.get(run_id).status, sorted(shop.CALLS)


def test_a_pin_is_the_result_of_a_requested_step(app):
    app("run", "fan", *APP, "--input", 3)
    pin = f"square={app.file(7, 'pin.json')}"
    assert json.loads(app("fork", "last", "--step", 2, "--pin", pin, *APP).stdout) == [[7, 7, 7]]


def test_many_waits_are_told_briefly_and_answered_one_by_one_or_all_at_once(app):
    told = app("run", "votes", *APP, "--input", 300).stderr
    assert len(told.splitlines()) < 40
    assert "and 298 more: 298 at vote" in told
    waits = app.json("show", "last")["waitingFor"]
    assert [each["about"] for each in waits] == [*range(300)]

    signal = ("signal", "last", "vote", "--request", waits[200]["id"], "--data")
    assert "does not fit" in app(*signal, '"five"', status=2).stderr
    app(*signal, 5)
    assert "is not open" in app(*signal, 6, status=2).stderr
    assert len(app("resume", "last", "--data", "{}", status=2).stderr) < 200
    assert json.loads(app("resume", "last", "--now", *APP).stdout) == [5]


def test_a_run_that_is_held_for_changed_code_says_what_differs_and_what_to_do(app):
    app("run", "saga", *APP, "--input", "null")
    app.env["BOOKING"] = "other"
    for told in (app("resume", "last", "--now", *APP).stderr, app("why", "last", "saga").stdout):
        assert 'The log has note with {"text":"book"}' in told
        assert "flow.patched" in told


def test_the_api_signals_and_cancels_and_a_webhook_outlives_a_bodys_wait(app):
    body = node("Body", "stepfold.body", 1, {"function": "saga"})
    hooked = app.file(chain(body, start=webhook(mode="lastNode"), name="Hooked"))
    app("deploy", hooked, *APP)
    with Served(app, *APP, "--token", TOKEN) as server:

        def api(method, path, body=None):
            return server.request(method, f"/api/v1/runs/last{path}", None, AUTHORIZED, json=body)

        assert server.request("POST", "/webhook/hook").status == 200
        [wait] = api("GET", "").json["waitingFor"]
        assert (wait["kind"], wait["name"]) == ("signal", "confirm")
        assert api("GET", "/history?node=confirm").json["events"]
        answer = {"name": "confirm", "data": True, "request": wait["id"]}
        assert [api("POST", "/signal", answer).status for _ in range(2)] == [200, 422]

        server.request("POST", "/webhook/hook")
        assert api("POST", "/cancel", {"force": True}).json["status"] == "canceled"
        run = api("GET", "").json
        assert (len(run["data"]["resultData"]["runData"]["note"]), run["waitingFor"]) == (1, [])
