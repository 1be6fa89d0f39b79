"""What `stepfold serve` promises, on a real process."""

import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPException

import pytest

from stepfold.engine import events as e
from stepfold.store import open_store
from support import Finished, Stepfold, code, node, setter, wait_until, workflow
from support.browser import chromium
from support.deployed import call, callee
from support.http import Server, request_node
from support.server import Served, webhook
from support.webhooks import RUN, at_once, callback_wait, hooked, pause, say, tell_url

WEBHOOKS = int(os.environ.get("KILLED_WEBHOOKS", 120))
"""`make soak` sends many more."""
TOKEN = "the-token-of-this-test"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
POST_BODY = {"method": "POST", "sendBody": True, "specifyBody": "json"}

CALL_OUT = request_node(
    "={{ $('Webhook').first().json.body.url }}",
    jsonBody="={{ $('Webhook').first().json.body }}",
    **POST_BODY,
)
PAGE = "<title>From a workflow</title>"


def looping(name, *nodes):
    """The last node leads back to the first."""
    names = [each["name"] for each in nodes]
    links = [f"{a} > {b}" for a, b in zip(["Webhook", *names], [*names, names[0]], strict=True)]
    mode = "responseNode" if "Tell" in names else "onReceived"
    return workflow([webhook(name, mode=mode), *nodes], links, id=name, name=name)


def waiting(name, *nodes):
    return hooked(name, tell_url(), *nodes, mode="responseNode")


def versioned(version):
    return waiting("versioned", callback_wait(mode="lastNode"), setter("Set", {"version": version}))


WORKFLOWS = [
    hooked("echo", setter("Set", {"twice": "={{ $json.body.n * 2 }}"})),
    hooked("timer", pause(0.05), setter("Set", {"woke": "yes"})),
    hooked("slow", CALL_OUT, setter("After", {})),
    waiting("once", callback_wait(), pause(3600)),
    waiting("early", CALL_OUT, callback_wait()),
    waiting(
        "limited",
        callback_wait(limitWaitTime=True, resumeUnit="seconds", resumeAmount="={{ $json.body }}"),
    ),
    looping("approvals", tell_url(), callback_wait(mode="responseNode"), CALL_OUT),
    callee("child", request_node("={{ $json.url }}", method="POST")),
    hooked(
        "family",
        code("Three", "return [1, 2, 3].map(n => ({n, url: $execution.resumeUrl}));"),
        call("child", mode="each", wait=False),
        *(callback_wait(f"Wait {n}") for n in (1, 2, 3)),
        mode="onReceived",
    ),
    hooked("spin", code("Spin", "while (true) {}"), mode="onReceived"),
    looping("endless", node("Ping"), node("Pong")),
    versioned("1"),
]


class Service(Served):
    def __init__(self, stepfold, documents, *options):
        super().__init__(stepfold, "--token", TOKEN, *options)
        self.stepfold = stepfold
        stepfold("deploy", stepfold.file(documents))

    def post(self, path, headers=None, **options):
        path = path if "/" in path else f"/webhook/{path}"
        return self.request("POST", path, None, headers, **options)

    def cancel(self, reply):
        return self.post(f"/api/v1/runs/{reply.headers[RUN]}/cancel", AUTHORIZED)

    def store(self):
        return closing(open_store(str(self.stepfold.db), "read"))

    def until(self, reply, status, node=None):
        """The run, once it has that status, at that node."""
        with self.store() as store:

            def is_there():
                summary = store.run(reply.headers[RUN]).summary
                return summary.status == status and node in (None, summary.node)

            wait_until(is_there)
            return Finished(store, reply.headers[RUN])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with (
        closing(Stepfold(tmp_path_factory.mktemp("service"))) as stepfold,
        Service(stepfold, WORKFLOWS) as served,
    ):
        yield served


def wakings(run):
    return [event.by for event in run.events if isinstance(event, e.RunResumed)]


def test_accepted_webhooks_all_finish_though_the_server_is_killed_again_and_again(stepfold):
    total, kills, accepted = WEBHOOKS, max(2, WEBHOOKS // 200), {}
    document = hooked(
        "hook", pause(0.2), request_node("={{ $json.body.url }}", method="POST"), mode="onReceived"
    )
    with Server(lambda _: {}) as receiver, Service(stepfold, [document]) as service:

        def post(n):
            def attempt():
                with suppress(OSError, HTTPException):
                    url = f"{receiver.url}/{n}"
                    return service.post("hook", {"Idempotency-Key": str(n)}, json={"url": url})

            reply = wait_until(attempt)
            assert reply.status == 200
            accepted[n] = reply.headers[RUN]

        with ThreadPoolExecutor(8) as callers:
            sent, share = [], total // kills
            for first in range(0, total, share):
                # Each kill comes amid requests, with the runs before them waiting or calling.
                sent += [callers.submit(post, n) for n in range(first, first + share)]
                sent[first + share // 2].result()
                service.kill()
                service.start()
            for each in sent:
                each.result()
        with service.store() as store:
            wait_until(lambda: store.census(0).statuses == {"success": total})
            types = {row.type for run in accepted.values() for row in store.events(run)}

    assert len(set(accepted.values())) == total
    assert "RunRecovered" in types
    keys = defaultdict(set)
    for request in receiver.requests:
        keys[request.path].add(request.headers["Idempotency-Key"])
    assert {path: len(each) for path, each in keys.items()} == {f"/{n}": 1 for n in range(total)}


def test_a_callback_sent_before_the_wait_resumes_the_run(service):
    gate = threading.Event()
    with Server(lambda _: gate.wait()) as slow:
        begun = service.post("early", json={"url": slow.url})
        assert service.post(begun.text, json="early").status == 202
        gate.set()
        assert service.until(begun, "success").json()[0]["body"] == "early"


def test_of_callbacks_at_once_exactly_one_wins(service):
    for _ in range(5):
        begun = service.post("once")
        service.until(begun, "waiting")
        replies = at_once(*(partial(service.post, begun.text, json=n) for n in (1, 2, 3)))
        statuses = [reply.status for reply in replies]
        assert sorted(statuses) == [200, 409, 409]
        run = service.until(begun, "waiting", "Pause")
        assert (wakings(run), run.json("Wait")[0]["body"]) == (
            ["callback"],
            statuses.index(200) + 1,
        )


def test_of_a_callback_and_the_time_limit_exactly_one_wins(service):
    def winners(limit_s, first=None):
        begun = service.post("limited", json=limit_s)
        if first:
            service.until(begun, first)
        is_taken = service.post(begun.text).status != 409
        return is_taken, wakings(service.until(begun, "success"))

    timer, callback = (False, ["timer"]), (True, ["callback"])
    assert (winners(0.001, "success"), winners(3600, "waiting")) == (timer, callback)
    assert all(winners(ms / 1000) in (timer, callback) for ms in range(1, 20, 2))


def test_of_a_callback_and_a_cancel_exactly_one_ends_the_wait(service):
    for order in (1, -1) * 3:
        begun = service.post("once")
        service.until(begun, "waiting")
        racers = [partial(service.post, begun.text), partial(service.cancel, begun)]
        callback, _ = at_once(*racers[::order])[::order]
        assert (callback.status, wakings(service.until(begun, "canceled"))) in [
            (200, ["callback"]),
            (409, []),
        ]


def test_a_double_click_does_not_approve_the_next_request(service):
    with Server() as approved:
        reply = begun = service.post("approvals", json={"url": approved.url})
        for round_ in (1, 2, 3):
            service.until(begun, "waiting")
            click = partial(service.post, reply.text)
            reply, second = sorted(at_once(click, click), key=lambda each: each.status)
            assert (reply.status, second.status, click().status) == (200, 409, 409)
            assert wakings(service.until(begun, "waiting")) == ["callback"] * round_
    assert len(approved.requests) == 3


def test_three_children_that_share_a_resume_url_are_all_heard(service):
    run = service.until(service.post("family"), "success")
    heard = {run.json(f"Wait {n}")[0]["headers"]["idempotency-key"] for n in (1, 2, 3)}
    assert len(heard) == 3


def test_a_waiting_run_keeps_its_version_through_redeploy_and_undeploy(service):
    stepfold = service.stepfold
    old = [service.post("versioned") for _ in range(2)]
    stepfold("deploy", stepfold.file(versioned("2")))
    new = service.post("versioned")
    assert service.post(old[0].text).json["version"] == "1"
    stepfold("undeploy", "versioned")
    assert service.post("versioned").status == 404
    assert [service.post(each.text).json["version"] for each in (old[1], new)] == ["1", "2"]


def test_webhooks_answer_and_timers_fire_while_one_run_spins_and_another_loops(service):
    hogs = [service.post("spin"), service.post("endless")]
    service.until(hogs[0], "running", "Spin")
    for n in range(3):
        assert service.post("echo", json={"n": n}).json["twice"] == str(2 * n)
        assert service.post("timer").json["woke"] == "yes"
    assert [service.cancel(each).json["status"] for each in hogs] == ["canceled"] * 2


def test_without_the_token_only_health_workflows_and_signed_urls_answer(service):
    begun = service.post("once")
    run = begun.headers[RUN]
    for path in ("/metrics", "/inspector/", "/api/v1/runs", f"/api/v1/runs/{run}", "/api/v1/x"):
        refused = service.request("GET", path, None, {"Origin": "null"})
        assert (refused.status, run in refused.text) == (401, False), path
        assert "Access-Control-Allow-Origin" not in refused.headers
    assert service.request("GET", "/").headers["Location"] == "inspector/"
    for path in ("/x", "/webhook/../api/v1/runs", "/webhook/%2e%2e/metrics", "/webhook-test/once"):
        assert service.request("GET", path).status == 404, path
    assert service.post(begun.text.partition("?")[0]).status == 401
    assert service.request("GET", "/healthz").status == 200


def test_a_workflows_page_cannot_use_the_authority_of_the_inspector_or_the_api(service):
    shown = hooked("shown", say(PAGE), mode="responseNode", method="GET")
    deployed = service.post("/api/v1/workflows", AUTHORIZED, json={"workflows": [shown]})
    assert deployed.status == 200, deployed.text
    attempts = """async (headers) => {
        const works = (attempt) => Promise.resolve().then(attempt).then(() => true, () => false);
        return [
            await works(() => sessionStorage.length),
            await works(() => localStorage.length),
            await works(() => document.cookie),
            await works(() => fetch("/api/v1/runs", {headers})),
        ];
    }"""
    with chromium() as browser, browser.new_page() as page:
        page.goto(f"{service.url}/healthz")
        assert page.evaluate(attempts, AUTHORIZED) == [True] * 4
        page.goto(f"{service.url}/webhook/shown")
        assert (page.title(), page.evaluate("origin")) == ("From a workflow", "null")
        assert page.evaluate(attempts, AUTHORIZED) == [False] * 4


def test_resume_with_data_stands_in_for_a_callback(service):
    begun = service.post("once")
    service.until(begun, "waiting")
    service.stepfold("resume", begun.headers[RUN], "--data", '[{"ok": true}]')
    assert service.until(begun, "waiting", "Pause").json("Wait")[0]["body"] == [{"ok": True}]


def test_a_server_with_no_worker_answers_for_runs_that_another_process_has(service):
    gate = threading.Event()
    with Served(service.stepfold, "--no-worker") as front, Server(lambda _: gate.wait()) as slow:

        def post(path, **options):
            return front.request("POST", path.removeprefix(service.url), **options)

        assert post("/webhook/echo", json={"n": 2}).json["twice"] == "4"
        parked = post("/webhook/once")
        service.until(parked, "waiting")
        assert [post(parked.text).status for _ in range(2)] == [200, 409]
        service.until(parked, "waiting", "Pause")

        busy = post("/webhook/early", json={"url": slow.url})
        slow.wait_for(1)
        assert post(busy.text, json="early").status == 202
        gate.set()
        assert service.until(busy, "success").json()[0]["body"] == "early"


def test_sigterm_lets_a_call_finish_refuses_new_work_and_leaves_the_rest(service):
    gate = threading.Event()
    with Server(lambda _: gate.wait()) as slow, ThreadPoolExecutor(1) as caller:
        parked = service.post("once")
        pending = caller.submit(service.post, "slow", json={"url": slow.url})
        slow.wait_for(1)
        service.terminate()
        wait_until(lambda: service.request("GET", "/healthz").status == 503)
        with service.store() as store:
            before = sum(store.census(0).statuses.values())
            for refused in (service.post("echo"), service.post(parked.text)):
                assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            assert sum(store.census(0).statuses.values()) == before
        gate.set()
        assert service.process.wait() == 0
        reply = pending.result()
        assert reply.status == 202
        assert "After" not in service.until(reply, "running").order

        service.start()
        assert service.until(reply, "success").order[-1] == "After"
        assert len(slow.requests) == 1
