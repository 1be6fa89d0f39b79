"""Receivers and workers under load, while workers and the database fail."""

import http.client
import itertools
import os
import signal
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from random import Random

from stepfold.engine.events import CallStarted, RunRecovered
from stepfold.store.rows import RunFilter
from support import Finished, chain, postgres, wait_until
from support.cluster import Cluster
from support.deployed import call, callee
from support.faults import post, wait_for_all_runs
from support.graphs import wait
from support.http import Server
from support.server import Served, webhook

ROUNDS = int(os.environ.get("CLUSTER_ROUNDS", 1))
WORKERS, CALLERS = (4, 4) if ROUNDS > 1 else (3, 2)
"""`make soak` asks for several rounds, and so gets a larger cluster too."""


def test_an_idle_server_is_unhealthy_while_its_database_is_down(tmp_path):
    with (
        closing(postgres.Postgres()) as server,
        closing(Cluster(tmp_path, server.new_database())) as cluster,
        Served(cluster) as receiver,
    ):
        server.stop()
        wait_until(lambda: receiver.request("GET", "/healthz").status == 503)
        server.start()
        wait_until(lambda: receiver.request("GET", "/healthz").status == 200)


def test_every_accepted_run_finishes_once_and_only_calls_in_doubt_repeat(tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(closing(postgres.Postgres()))
        cluster = stack.enter_context(closing(Cluster(tmp_path, server.new_database())))
        outside = stack.enter_context(Server(lambda request: request.json))
        charge = post(f"{outside.url}/charge", body="={{ $json.body }}")
        parent = chain(charge, wait("Wait", 0.3), call("child"), start=webhook(), id="parent")
        cluster("deploy", cluster.file([parent, callee("child", post(f"{outside.url}/ship"))]))
        receivers = [stack.enter_context(Served(cluster, "--no-worker")) for _ in range(2)]
        workers, store = (
            cluster.workers(WORKERS, "--max-runs", 8),
            stack.enter_context(cluster.store()),
        )
        authorized = {"Authorization": f"Bearer {cluster.json('token')['token']}"}
        sent, random, deaths = [], Random(8), {}

        def owner_of_runs(worker):
            return next((each for each in store.owners() if f"-{worker.pid}-" in each), None)

        def freeze_a_busy_worker():
            worker = wait_until(lambda: next(filter(owner_of_runs, workers), None))
            worker.send_signal(signal.SIGSTOP)
            workers.remove(worker)
            return worker

        def go_on():
            outside.wait_for(len(outside.requests) + random.randint(5, 30))

        for _ in range(ROUNDS):
            with load(receivers, sent):
                go_on()
                killed, frozen = freeze_a_busy_worker(), freeze_a_busy_worker()
                killed.kill()
                deaths[owner_of_runs(killed)] = store.now()
                for _ in range(3):
                    go_on()
                    postgres.drop_connections(cluster.db)
                go_on()
                server.stop()
                assert receivers[0].request("GET", "/metrics", None, authorized).status == 503
                server.start()
                go_on()
            wait_until(lambda w=frozen: not owner_of_runs(w))
            with load(receivers, sent):
                frozen.send_signal(signal.SIGCONT)
                workers += [frozen, *cluster.workers(1, "--max-runs", 8)]
                go_on()
            wait_for_all_runs(cluster)

        runs = [Finished(store, row.identity.id) for row in store.runs(RunFilter())]
        check(runs, outside.requests, sent)
        cluster("verify")
        assert postgres.query(cluster.db, "select * from procrastinate_jobs") == []
        assert [worker.poll() for worker in workers] == [None] * WORKERS
        delays_ms = [
            entry.at - deaths[entry.event.lost_owner]
            for run in runs
            for entry in run.entries
            if isinstance(entry.event, RunRecovered) and entry.event.lost_owner in deaths
        ]
        repeats = len(outside.requests) - 2 * len(sent)
        print(f"\n{len(sent):,} accepted, {repeats} calls repeated, slowest takeover", end=" ")
        print(f"{max(delays_ms, default=0) / 1000:.1f} s")


@contextmanager
def load(receivers, sent):
    """Each number is sent, to the receivers in turn, until one has accepted it."""
    numbers, turns, is_over = itertools.count(len(sent)), itertools.count(), threading.Event()

    def is_accepted(number):
        receiver, key = receivers[next(turns) % 2], {"Idempotency-Key": str(number)}
        with suppress(OSError, http.client.HTTPException):
            reply = receiver.request("POST", "/webhook/hook", None, key, json={"n": number})
            return reply.status == 200

    def keep_calling():
        while not is_over.wait(0.08):
            number = next(numbers)
            wait_until(lambda number=number: is_accepted(number))
            sent.append(number)

    callers = [threading.Thread(target=keep_calling, daemon=True) for _ in range(CALLERS)]
    for caller in callers:
        caller.start()
    try:
        yield
    finally:
        is_over.set()
        for caller in callers:
            caller.join()


def check(runs, requests, sent):
    assert sorted(run.json()[0]["n"] for run in runs) == sorted(sent * 2)
    keys = defaultdict(set)
    for request in requests:
        keys[request.path, request.json["n"]].add(request.headers["Idempotency-Key"])
    assert sorted(keys) == [(path, n) for path in ("/charge", "/ship") for n in sorted(sent)]
    assert {len(each) for each in keys.values()} == {1}

    arrived = Counter(request.headers["Idempotency-Key"] for request in requests)
    calls = [event for run in runs for event in run.events if isinstance(event, CallStarted)]
    assert not arrived - Counter(call.key for call in calls)
    assert {call.again for call in calls} <= {None, "in doubt"}
