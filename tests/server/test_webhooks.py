"""Addresses, repeated requests and overload."""

import asyncio
import socket
import sqlite3
import threading
from contextlib import closing
from functools import partial
from urllib.request import urlopen

import pytest

from stepfold.scheduler import writer
from stepfold.scheduler.deploy.registry import PAUSED, Pause
from stepfold.store.rows import Write
from support import chain, complete, setter, wait_until, workflow
from support.http import Answer, Server, request_node
from support.server import send, webhook
from support.webhooks import HOOK, RUN, Hooks, at_once, hooked, pause, say

ORIGIN = {"Origin": "https://a.example"}
KEYED = {"Idempotency-Key": "order-1"}


@pytest.fixture
def server(tmp_path):
    with Hooks(tmp_path / "test.db") as hooks:
        yield hooks


def listening(*paths, **parameters):
    """One workflow with a Webhook for each."""
    nodes = [
        webhook(path, mode="lastNode", **parameters) | {"name": f"At {path}"} for path in paths
    ]
    return workflow(nodes, [])


def test_addresses_are_those_of_n8n(server):
    nameless = {key: each for key, each in webhook("old").items() if key != "webhookId"}
    server.deploy(listening("/a b/é/", "", "users/:id/:tab", "users/:id/posts"))
    server.deploy(chain(start=nameless, id="w1"))

    def reached(path):
        reply = server.post(f"/webhook/{path}")
        return reply.status == 200 and server.run_of(reply).order[0]

    assert reached("a%20b/%C3%A9") == reached("a%20b/%C3%A9/") == "At /a b/é/"
    assert reached("hook-id") == "At "
    assert reached("hook-id/users/7/posts") == "At users/:id/posts"
    assert reached("w1/webhook/old") == "Webhook"
    assert not any(map(reached, ["A%20b/%C3%A9", "users/7/posts", "hook-id/users/7", "old", ""]))
    item = server.post("/webhook/hook-id/users/%C3%A9/a%2Fb").json
    assert item["params"] == {"id": "é", "tab": "a/b"}
    assert item["webhookUrl"] == f"{server.url}/webhook/hook-id/users/:id/:tab"


def test_each_method_is_an_address_of_its_own(server):
    methods = ["DELETE", "GET", "HEAD", "PATCH", "PUT"]
    server.deploy(*(chain(start=webhook(method=each), id=each) for each in methods))
    for method in methods:
        run = server.runtime.row(server.request(method, HOOK).headers[RUN])
        assert (run.identity.workflow, run.identity.mode) == (method, "webhook")
    other = server.post(HOOK)
    assert (other.status, ", ".join(methods) in other.json["message"]) == (404, True)
    assert server.request("PROPFIND", HOOK).status == 405


def test_routes_follow_what_is_deployed(server):
    assert server.post(HOOK).status == 404
    for version in ("1", "2"):
        server.deploy(hooked("hook", setter("Set", {"version": version})))
        assert server.post(HOOK).json["version"] == version
    complete(server.runtime.workflows.undeploy(["hook"]))
    assert server.post(HOOK).status == 404


def test_browsers_are_told_which_origins_may_call(server):
    def access(reply):
        prefix = "access-control-"
        return {k.removeprefix(prefix): v for k, v in reply.headers.items() if prefix in k}

    anyone = server.add()
    listed = server.add(options={"allowedOrigins": "https://b.example, https://c.example"})
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-a"}
    preflight = server.request("OPTIONS", anyone, None, ORIGIN | asking)
    assert (preflight.status, server.runs()) == (204, [])
    assert access(preflight) == {
        "allow-origin": "https://a.example",
        "allow-methods": "OPTIONS, POST",
        "allow-headers": "x-a",
        "max-age": "300",
    }
    assert access(server.post(anyone)) == {}
    assert access(server.post(listed, None, ORIGIN))["allow-origin"] == "https://b.example"
    known = {"Origin": "https://c.example"}
    assert access(server.post(listed, None, known))["allow-origin"] == "https://c.example"


@pytest.mark.parametrize("mode", ["onReceived", "lastNode", "responseNode", "streaming"])
def test_a_repeated_key_gives_the_first_run_and_its_reply(server, mode):
    replies = [say("={{ $json.body.n }}")] if mode in ("responseNode", "streaming") else []
    path = server.add(pause(0.01), *replies, mode=mode)
    posts = [partial(send, "POST", server.url + path, None, KEYED, json={"n": n}) for n in range(5)]
    answers = [*server.meanwhile(at_once, *posts), server.meanwhile(posts[0])]
    (run,) = server.runs()
    assert {(each.status, each.headers[RUN], each.body) for each in answers} == {
        (200, run.id, answers[0].body)
    }


def test_a_repeat_gets_the_reply_of_a_run_that_is_still_busy_or_has_gone_on(server):
    busy = server.add(say("first"), pause(60), mode="responseNode")
    assert [server.post(busy, None, KEYED).text for _ in range(2)] == ["first", "first"]

    parked = server.add(setter("Before", {"at": "wait"}), pause(3600), setter("End", {"at": "end"}))
    first = server.post(parked, None, KEYED)
    complete(server.runtime.repairs.resume(first.headers[RUN], now=True))
    assert server.run_of(first).json()[0]["at"] == "end"
    assert server.post(parked, None, KEYED).json["at"] == first.json["at"] == "wait"


def test_a_repeat_gets_the_reply_of_the_retry_of_a_failed_run(server):
    with Server(lambda _: Answer({"n": 1}, 503 if len(shop.requests) == 1 else 200)) as shop:
        path = server.add(request_node(shop.url))
        failed = server.post(path, None, KEYED)
        retry = complete(server.runtime.repairs.retry(failed.headers[RUN], "Ops"))
        again = server.post(path, None, KEYED)
    assert (failed.status, again.json, again.headers[RUN]) == (500, {"n": 1}, retry)


def test_a_key_holds_for_one_address_and_outlives_its_run(server):
    server.deploy(listening("one", "other"))
    one, other = (server.post(f"/webhook/{path}", None, KEYED) for path in ("one", "other"))
    assert one.headers[RUN] != other.headers[RUN]
    gone = Write(deletions=[one.headers[RUN]], erasures=[other.headers[RUN]])
    complete(server.runtime.services.writer.write(gone))
    assert server.post("/webhook/one", None, KEYED).status == 410
    assert server.post("/webhook/other", None, KEYED).status == 410
    assert server.post("/webhook/one", None, {"Idempotency-Key": "k" * 256}).status == 400


@pytest.mark.parametrize("mode", ["onReceived", "lastNode"])
def test_a_server_without_room_refuses_and_stores_nothing(tmp_path, mode):
    gate = threading.Event()
    with (
        Hooks(tmp_path / "test.db", max_runs=2) as server,
        Server(lambda _: gate.wait()) as slow,
    ):
        url = server.url + server.add(request_node(slow.url), mode=mode)
        refused = []

        def post():
            reply = send("POST", url)
            if reply.status == 503:
                refused.append(reply.headers["Retry-After"])
            if len(refused) == 6:
                gate.set()

        server.meanwhile(at_once, *[post] * 8)
        assert refused == ["1"] * 6
        assert [run.status for run in server.runs()] == ["success"] * 2
        assert server.post(url).status == 200


@pytest.mark.parametrize("mode", ["onReceived", "lastNode"])
def test_while_the_database_cannot_be_written_nothing_is_accepted(
    server, tmp_path, monkeypatch, mode
):
    monkeypatch.setattr(writer, "PATIENCE_S", 0.01)
    monkeypatch.setattr(writer, "RETRY_PAUSE_S", 0.01)
    path = server.add(mode=mode)
    with closing(sqlite3.connect(tmp_path / "test.db", isolation_level=None)) as other:
        other.execute("begin immediate")
        refused = [server.post(path) for _ in range(2)]
    assert [(each.status, each.headers["Retry-After"]) for each in refused] == [(503, "1")] * 2
    server.meanwhile(wait_until, lambda: send("GET", f"{server.url}/healthz").status == 200)
    assert server.post(path).status == 200
    assert len(server.runs()) == 1


def test_the_caller_of_a_paused_workflow_is_told_that_the_request_is_stored(server):
    server.deploy(hooked("hook"))
    services = server.runtime.services
    changes = services.deployments.changes(PAUSED, {"hook": Pause("the operator", 0)})
    complete(services.writer.write(Write(changes=changes)))
    reply = server.post(HOOK)
    assert (reply.status, server.runtime.row(reply.headers[RUN]).summary.held) == (
        202,
        "WorkflowPaused",
    )


def test_a_queued_caller_waits_for_its_turn(server):
    limited = hooked("hook", pause(0.01))
    limited["settings"]["maxConcurrentRuns"] = 1
    server.deploy(limited)
    posts = [partial(send, "POST", server.url + HOOK, json=n) for n in (1, 2, 3)]
    assert [each.json["body"] for each in server.meanwhile(at_once, *posts)] == [1, 2, 3]


def test_a_caller_that_hangs_up_is_forgotten_and_its_run_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("stepfold.server.exchange.ROLL_CALL_S", 0.01)
    with Hooks(tmp_path / "test.db") as server:
        path = server.add(pause(3600), say("late"), mode="responseNode")
        host, port = server.url.removeprefix("http://").split(":")
        with socket.create_connection((host, int(port))) as caller:
            caller.sendall(f"POST {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        while not server.runs() or server.runtime.services.watcher._run_listeners:
            complete(asyncio.sleep(0.01))
        assert [run.status for run in server.runs()] == ["waiting"]


def test_a_streamed_reply_is_sent_before_the_run_goes_on(server):
    gate = threading.Event()
    with Server(lambda _: gate.wait()) as slow:
        path = server.add(say("1"), request_node(slow.url), say("2", "Again"), mode="streaming")

        def read():
            with urlopen(server.url + path, b"") as stream:
                early = [stream.readline() for _ in range(3)]
                gate.set()
                return early, stream.readlines()

        early, late = server.meanwhile(read)
    assert b'"content":"1"' in early[1]
    assert b'"content":"2"' in late[1]


def test_a_test_url_from_n8ns_editor_is_told_the_real_address(server):
    reply = server.post("/webhook-test/orders")
    assert (reply.status, reply.json["message"].endswith("use /webhook/orders")) == (404, True)
