"""kill -9 at random moments, under load. `make soak` sets REAL_KILLS to many more."""

import http.client
import itertools
import os
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from random import Random

from stepfold.engine.events import CallStarted
from stepfold.store import open_store
from stepfold.store.rows import RunFilter
from support import Finished, chain
from support.deployed import call, callee
from support.faults import post, wait_for_all_runs
from support.graphs import wait
from support.server import Served, webhook

KILLS = int(os.environ.get("REAL_KILLS", 4))
KILLS_PER_DATABASE = 25
CALLERS = 3


def test_every_accepted_request_has_one_run_and_only_calls_in_doubt_repeat(stepfold, outside):
    accepted = 0
    for first in range(0, KILLS, KILLS_PER_DATABASE):
        stepfold.db = stepfold.env["STEPFOLD_DB"] = stepfold.folder / f"{first}.db"
        outside.requests.clear()
        sent = _kill_under_load(stepfold, outside, min(KILLS - first, KILLS_PER_DATABASE), first)
        _check(stepfold, outside, sent)
        accepted += len(sent)
    print(f"\n{KILLS} kills, {accepted:,} requests accepted, none lost")


def _kill_under_load(stepfold, outside, kills, seed):
    charge = post(f"{outside.url}/charge", body="={{ $json.body }}")
    parent = chain(charge, wait("Wait", 0.2), call("child"), start=webhook(), id="parent")
    child = callee("child", post(f"{outside.url}/ship"))
    stepfold("deploy", stepfold.file([parent, child]))
    numbers, sent, is_over, random = itertools.count(), [], threading.Event(), Random(seed)

    def is_accepted(number):
        with suppress(OSError, http.client.HTTPException):
            key = {"Idempotency-Key": str(number)}
            return (
                server.request("POST", "/webhook/hook", None, key, json={"n": number}).status == 200
            )
        return False

    def keep_calling():
        while not is_over.wait(0.06):
            number = next(numbers)
            while not is_accepted(number):
                time.sleep(0.05)
            sent.append(number)

    with Served(stepfold) as server:
        callers = [threading.Thread(target=keep_calling, daemon=True) for _ in range(CALLERS)]
        for caller in callers:
            caller.start()
        for _ in range(kills):
            outside.wait_for(len(outside.requests) + random.randint(5, 30))
            time.sleep(random.random() / 20)
            server.kill()
            server.start()
        is_over.set()
        for caller in callers:
            caller.join()
        wait_for_all_runs(stepfold)
    return sent


def _check(stepfold, outside, sent):
    with closing(open_store(str(stepfold.db), "read")) as store:
        runs = [Finished(store, row.identity.id) for row in store.runs(RunFilter())]
    assert sorted(run.json()[0]["n"] for run in runs) == sorted(sent * 2)

    keys = defaultdict(set)
    for request in outside.requests:
        keys[request.path, request.json["n"]].add(request.headers["Idempotency-Key"])
    assert sorted(keys) == [(path, n) for path in ("/charge", "/ship") for n in sorted(sent)]
    assert {len(each) for each in keys.values()} == {1}

    arrived = Counter(request.headers["Idempotency-Key"] for request in outside.requests)
    calls = [event for run in runs for event in run.events if isinstance(event, CallStarted)]
    assert not arrived - Counter(call.key for call in calls)
    assert {call.again for call in calls} <= {None, "in doubt"}
    stepfold("verify")
