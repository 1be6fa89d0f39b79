"""Many requests are under way at once, and no workflow takes all the connections."""

import asyncio
import threading
import time

import aiohttp
import pytest

from stepfold.engine.events import CallStarted
from stepfold.nodes.http import room
from stepfold.nodes.http.dialing import MAX_DIALING, is_nearby
from stepfold.nodes.sdk.budget import Budget
from stepfold.nodes.sdk.json_input import items_from
from stepfold.nodes.sdk.resources import Resources
from support import Finished, chain, complete, plan_of, run_node, running
from support.http import Answer, request_node


def numbered(count):
    return [{"n": n} for n in range(count)]


def by_number(server, **parameters):
    return request_node(f"={server.url}/{{{{ $json.n }}}}", **parameters)


def batches(size, pause_ms):
    return {"batching": {"batch": {"batchSize": size, "batchInterval": pause_ms}}}


def answer_when_all_have_come(server, count):
    together = threading.Barrier(count, timeout=60)
    server.script = lambda request: (together.wait(), {"n": int(request.path[1:])})[1]


def test_requests_overlap_and_their_items_keep_their_order(server):
    answer_when_all_have_come(server, 100)
    assert run_node(by_number(server), numbered(100)).json() == numbered(100)


def test_a_nearby_server_is_dialed_only_a_few_times_at_once(server, monkeypatch):
    connect, dialing, counts = aiohttp.TCPConnector.connect, set(), []

    async def slowly(*arguments, **named):
        dialing.add(asyncio.current_task())
        counts.append(len(dialing))
        await asyncio.sleep(0.05)
        connection = await connect(*arguments, **named)
        dialing.remove(asyncio.current_task())
        return connection

    monkeypatch.setattr(aiohttp.TCPConnector, "connect", slowly)
    assert run_node(by_number(server), numbered(48)).status == "success"
    assert max(counts) == MAX_DIALING


@pytest.mark.parametrize(
    ("host", "expected"),
    [("me:pw@LOCALHOST:80", True), ("[::1]", True), ("10.1.2.3", True), ("example.com", False)],
)
def test_a_host_is_nearby_by_its_spelling(host, expected):
    assert is_nearby(f"http://{host}/a@b") is expected


def test_each_batch_waits_for_the_pause_and_not_for_the_replies(server):
    answer_when_all_have_come(server, 6)
    began = time.monotonic()
    assert run_node(by_number(server, options=batches(2, 150)), numbered(6)).json() == numbered(6)
    assert time.monotonic() - began > 0.29


def test_no_batch_is_begun_once_an_item_has_failed_the_node(server):
    server.script = lambda _: Answer(status=400)
    assert run_node(by_number(server, options=batches(1, 100)), numbered(100)).status == "error"
    assert len(server.requests) < 100


def test_slow_calls_leave_connections_to_other_runs_and_wait_unlogged(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr(room, "MAX_CONNECTIONS", 8)
    answering = threading.Event()
    server.script = lambda request: request.path == "/quick" or answering.wait(60)
    slow, other = (plan_of(chain(by_number(server)) | {"id": name}) for name in ("slow", "other"))

    async def go():
        async with running(tmp_path / "test.db") as runtime:
            runtime.services.resources = Resources()
            hog, _ = await runtime.start(slow, items_from(numbered(30)))
            await asyncio.to_thread(server.wait_for, 4)
            for plan in slow, other:
                quick, _ = await runtime.start(plan, items_from({"n": "quick"}))
                await asyncio.wait_for(runtime.settled(quick), 30)
            logged = Finished(runtime.store, hog).events
            assert sum(isinstance(each, CallStarted) for each in logged) == 4
            assert len(server.requests) == 6
            answering.set()
            await runtime.settled(hog)
            assert len(Finished(runtime.store, hog).json()) == 30

    complete(go())


def test_a_claim_that_is_canceled_takes_nothing_with_it():
    async def go():
        budget = Budget(2)
        await budget.take("workflow", "run", 1)
        waiting, granted, last = (
            asyncio.create_task(budget.take("workflow", "run", 1)) for _ in range(3)
        )
        await asyncio.sleep(0)
        waiting.cancel()
        budget.give_back("workflow", "run", 1)
        granted.cancel()
        await asyncio.wait_for(last, 30)

    complete(go())
