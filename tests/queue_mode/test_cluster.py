"""One receiver, and two workers that drive two runs each at most."""

import threading
from contextlib import closing
from functools import partial

import pytest

from stepfold.engine.events import RunStarted
from stepfold.store.rows import RunFilter
from support import Finished, chain, code, postgres, setter, wait_until
from support.cluster import Cluster
from support.deployed import call, callee, schedule
from support.faults import post, wait_for_all_runs
from support.http import Server, exported, request_node
from support.server import Served
from support.webhooks import RUN, at_once, callback_wait, hooked, pause, respond, tell_url

TOKEN = "the-token-of-this-test"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
COUNTING = "const kept = $getWorkflowStaticData('global'); return [{n: kept.n = (kept.n ?? 0) + 1}]"
CALL_OUT = post("={{ $json.body.url }}")

WORKFLOWS = [
    hooked("twice", setter("Set", {"twice": "={{ $json.body.n * 2 }}"})),
    hooked("file", respond(respondWith="binary"), mode="responseNode"),
    hooked("secret", request_node("={{ $json.body.url }}", credential="httpHeaderAuth")),
    hooked("count", code("Count", COUNTING)),
    hooked("approve", tell_url(), callback_wait(mode="lastNode"), mode="responseNode"),
    hooked("sleep", pause(3600), mode="onReceived"),
    callee("napping", pause(1.5), setter("Set", {"woke": "yes"})),
    hooked("nap", call("napping")),
    hooked("call", CALL_OUT, mode="onReceived"),
    hooked("single", CALL_OUT, mode="onReceived") | {"settings": {"maxConcurrentRuns": 1}},
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), postgres.new_database())) as cluster:
        credential = exported("httpHeaderAuth", name="X-Key", value="open sesame")
        cluster("credentials", "import", cluster.file([credential], "credentials.json"))
        cluster("deploy", cluster.file(WORKFLOWS))
        with Served(cluster, "--no-worker", "--token", TOKEN) as cluster.receiver:
            cluster.options = ("--max-runs", 2, "--base-url", cluster.receiver.url)
            cluster.running = cluster.workers(2, *cluster.options)
            yield cluster


def hook(cluster, name, *arguments, **options):
    return cluster.receiver.request("POST", f"/webhook/{name}", *arguments, **options)


def gauge(cluster, name):
    lines = cluster.receiver.request("GET", "/metrics", None, AUTHORIZED).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"stepfold_{name} "))


def test_each_caller_gets_its_own_reply(cluster):
    replies = at_once(*(partial(hook, cluster, "twice", json={"n": n}) for n in range(12)))
    assert [reply.json["twice"] for reply in replies] == [str(2 * n) for n in range(12)]


def test_files_and_credentials_reach_the_workers(cluster):
    content = bytes(range(256)) * 4000
    assert hook(cluster, "file", content, {"Content-Type": "image/png"}).body == content
    with Server(lambda _: {}) as outside:
        hook(cluster, "secret", json={"url": outside.url})
    assert outside.requests[0].headers["X-Key"] == "open sesame"


def test_static_data_loses_no_change(cluster):
    replies = at_once(*[partial(hook, cluster, "count")] * 8)
    assert sorted(reply.json["n"] for reply in replies) == list(range(1, 9))


def test_a_workers_resume_url_opens_at_the_receiver(cluster):
    reply = hook(cluster, "approve")
    cluster.until(reply.headers[RUN], "waiting")
    assert cluster.receiver.request("POST", reply.text, json={"ok": 1}).json["body"] == {"ok": 1}


def test_a_sleeping_run_can_be_read_and_canceled_and_leaves_no_job(cluster):
    run = cluster.until(hook(cluster, "sleep").headers[RUN], "waiting")
    api = partial(cluster.receiver.request, headers=AUTHORIZED)
    assert api("GET", f"/api/v1/runs/{run.id}").json["status"] == "waiting"
    assert api("POST", f"/api/v1/runs/{run.id}/cancel").status == 200
    cluster.until(run.id, "canceled")
    assert postgres.query(cluster.db, "select * from procrastinate_jobs") == []


@pytest.mark.parametrize(("name", "limit", "depth"), [("call", 4, 3), ("single", 1, 0)])
def test_limits_hold_for_each_worker_and_for_a_workflow(cluster, name, limit, depth):
    may_answer = threading.Event()
    with Server(lambda _: may_answer.wait(60) and {}) as outside, cluster.store() as store:
        for _ in range(7):
            hook(cluster, name, json={"url": outside.url})
        outside.wait_for(limit)
        wait_until(lambda: sum(store.census(0).held.values()) == 7 - limit - depth)
        assert (gauge(cluster, "queue_depth"), len(outside.requests)) == (depth, limit)
        may_answer.set()
        wait_for_all_runs(cluster)
    assert len(outside.requests) == 7


def test_a_caller_waits_on_while_the_workers_are_replaced(cluster):
    def replace_workers():
        with cluster.store() as store:
            wait_until(lambda: store.runs(RunFilter(("waiting", "success"), "napping")))
        for worker in cluster.running:
            worker.terminate()
        cluster.running = cluster.workers(2, *cluster.options)

    reply, _ = at_once(partial(hook, cluster, "nap"), replace_workers)
    assert reply.json["woke"] == "yes"


def test_a_schedule_ticks_once_for_all_workers(cluster):
    every_second = schedule({"field": "seconds", "secondsInterval": 1})
    cluster("deploy", cluster.file(chain(start=every_second, id="clock")))
    with cluster.store() as store:
        wait_until(lambda: len(store.runs(RunFilter(workflow="clock"))) >= 3)
        cluster("undeploy", "clock")
        rows = store.runs(RunFilter(workflow="clock"))
        starts = [Finished(store, row.identity.id).events[0] for row in rows]
    assert all(isinstance(each, RunStarted) for each in starts)
    assert len({each.tick.due for each in starts}) == len(rows)


def test_another_key_is_refused_by_name(cluster):
    (cluster.folder / "other.key").write_text("x" * 40)
    assert "other.key is another" in cluster("worker", "--key-file", "other.key", status=2).stderr
    assert "new.key does not exist" in cluster("token", "--key-file", "new.key", status=2).stderr
    assert not (cluster.folder / "new.key").exists()
