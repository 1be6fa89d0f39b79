"""kill -9 at random moments, under load. `make soak` sets REAL_KILLS to many more."""

import http.client
import itertools
import os
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from random import Random

from stepfold.engine.events import CallStarted, NodePopped
from stepfold.store import open_store
from stepfold.store.rows import RunFilter
from support import Finished, chain, node, workflow
from support.deployed import call, callee
from support.faults import post, wait_for_all_runs
from support.graphs import merge, wait
from support.server import Served, webhook

KILLS = int(os.environ.get("REAL_KILLS", 3))
KILLS_PER_DATABASE = 25
CALLERS = 3
PATHS = {"hook": ("/charge", "/ship"), "wide": ("/charge", "/ship", "/mail")}
"""The webhooks take turns. These are the calls that each must lead to."""


def test_every_accepted_request_has_one_run_and_only_calls_in_doubt_repeat(stepfold, outside):
    accepted = 0
    for first in range(0, KILLS, KILLS_PER_DATABASE):
        stepfold.db = stepfold.env["STEPFOLD_DB"] = stepfold.folder / f"{first}.db"
        outside.requests.clear()
        sent = _kill_under_load(stepfold, outside, min(KILLS - first, KILLS_PER_DATABASE), first)
        _check(stepfold, outside, sent)
        accepted += len(sent)
    print(f"\n{KILLS} kills, {accepted:,} requests accepted, none lost")


def _webhook_for(number):
    return [*PATHS][number % len(PATHS)]


def _workflows(url):
    """One takes its steps in turn. The other has two calls, a wait and a child open at once."""
    charge, mail = (post(f"{url}/{name}", name, "={{ $json.body }}") for name in ("charge", "mail"))
    unpack = node("Unpack", "set", 3.4, {"mode": "raw", "jsonOutput": "={{ $json.body }}"})
    pause, ship = wait("Wait", 0.2), call("child")
    wide = workflow(
        [webhook("wide"), charge, pause, mail, unpack, ship, merge("Merge", 3)],
        [
            *("Webhook > charge", "charge > Wait", "Wait > Merge:0"),
            *("Webhook > mail", "mail > Merge:1"),
            *("Webhook > Unpack", "Unpack > Call", "Call > Merge:2"),
        ],
        settings={"maxParallel": 3},
        id="wide",
    )
    narrow = chain(charge, pause, ship, start=webhook(), id="narrow")
    return [narrow, wide, callee("child", post(f"{url}/ship"))]


def _kill_under_load(stepfold, outside, kills, seed):
    stepfold("deploy", stepfold.file(_workflows(outside.url)))
    numbers, sent, is_over, random = itertools.count(), [], threading.Event(), Random(seed)

    def is_accepted(number):
        with suppress(OSError, http.client.HTTPException):
            path, key = f"/webhook/{_webhook_for(number)}", {"Idempotency-Key": str(number)}
            return server.request("POST", path, None, key, json={"n": number}).status == 200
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
    wide = [run for run in runs if "Merge" in run.tasks]
    assert all(run.json() == run.json()[:1] * 3 for run in wide)
    assert any(isinstance(event, NodePopped) and event.reason for event in wide[0].events)

    keys = defaultdict(set)
    for request in outside.requests:
        keys[request.path, request.json["n"]].add(request.headers["Idempotency-Key"])
    assert sorted(keys) == sorted((path, n) for n in sent for path in PATHS[_webhook_for(n)])
    assert {len(each) for each in keys.values()} == {1}

    arrived = Counter(request.headers["Idempotency-Key"] for request in outside.requests)
    calls = [event for run in runs for event in run.events if isinstance(event, CallStarted)]
    assert not arrived - Counter(call.key for call in calls)
    assert {call.again for call in calls} <= {None, "in doubt"}
    stepfold("verify")
