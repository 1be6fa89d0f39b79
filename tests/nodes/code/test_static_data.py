"""Code that draws from static data and makes calls never sends one number twice."""

import asyncio

import pytest

from stepfold.nodes.sdk.json_input import items_from
from support import Finished, chain, code, complete, plan_of, run, run_node, running
from support.http import Answer, Server

KEPT = "const kept = $getWorkflowStaticData('global');"
RETRYING = {"retryOnFail": True, "maxTries": 3}
DRAWS = {
    "before": "const n = kept.last = (kept.last ?? 0) + 1; await send(n);",
    "after": "const n = (kept.last ?? 0) + 1; await send(n); kept.last = n;",
}


def invoicing(server, when="before", **settings):
    send = f"""const send = (n) =>
        this.helpers.httpRequest({{method: 'POST', url: '{server.url}', body: {{n}}}});"""
    return chain(code("Number", KEPT + send + DRAWS[when] + "return {n};", **settings), id="bills")


def numbers(server):
    return [request.json["n"] for request in server.requests]


@pytest.mark.parametrize("when", DRAWS)
def test_runs_at_once_in_two_processes_send_different_numbers(when, tmp_path):
    async def invoice(runtime):
        run_id, _ = await runtime.start(plan_of(invoicing(server, when)), items_from({}))
        await runtime.settled(run_id)
        return Finished(runtime.store, run_id).json()[0]["n"]

    async def scenario():
        async with running(tmp_path / "test.db") as one, running(tmp_path / "test.db") as two:
            return await asyncio.gather(*map(invoice, [one, two, one, two, one]))

    with Server(lambda _: {}) as server:
        assert sorted(complete(scenario())) == numbers(server) == [1, 2, 3, 4, 5]


def test_a_run_that_was_cut_short_keeps_its_number_and_turns_no_counter_back(tmp_path):
    db = tmp_path / "test.db"

    async def cut_short():
        async with running(db) as runtime:
            run_id, _ = await runtime.start(plan_of(invoicing(server)))
            await asyncio.to_thread(server.wait_for, 1)
        return run_id

    async def resumed(run_id):
        async with running(db) as runtime:
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id).json()

    with Server(lambda _: len(server.requests) > 1 or server.closing.wait()) as server:
        first = complete(cut_short())
        assert run(invoicing(server), db=db).json() == [{"n": 2}]
        assert complete(resumed(first)) == [{"n": 1}]
        assert run(invoicing(server), db=db).json() == [{"n": 3}]
    assert numbers(server) == [1, 2, 1, 3]


def test_code_that_goes_on_after_a_crash_sees_what_other_runs_have_drawn_since(tmp_path):
    db = tmp_path / "test.db"

    def twice():
        send = f"await this.helpers.httpRequest({{method: 'POST', url: '{server.url}', body}});"
        draw = "body = {n: kept.last = (kept.last ?? 0) + 1};" + send
        return chain(code("Number", KEPT + "let body;" + draw * 2 + "return kept;"), id="bills")

    async def cut_short():
        async with running(db) as runtime:
            run_id, _ = await runtime.start(plan_of(twice()))
            await asyncio.to_thread(server.wait_for, 1)
        return run_id

    async def resume(run_id):
        async with running(db) as runtime:
            await runtime.settled(run_id)

    with Server(lambda _: len(server.requests) > 1 or server.closing.wait()) as server:
        first = complete(cut_short())
        run(twice(), db=db)
        complete(resume(first))
        run(twice(), db=db)
    assert numbers(server) == [1, 2, 3, 1, 4, 5, 6]


@pytest.mark.parametrize("when", DRAWS)
def test_a_try_that_threw_leaves_no_gap_in_the_numbers(when, tmp_path):
    with Server(lambda _: Answer({}, 200 if len(server.requests) > 1 else 503)) as server:
        for _ in range(2):
            run(invoicing(server, when, **RETRYING), db=tmp_path / "test.db")
    assert numbers(server) == [1, 1, 2]


def test_a_try_that_returned_an_error_is_seen_by_the_next():
    source = KEPT + "kept.n = (kept.n ?? 0) + 1; return kept.n < 3 ? {error: 'no'} : kept;"
    assert run_node(code("Count", source, **RETRYING)).json() == [{"n": 3}]
