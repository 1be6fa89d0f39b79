"""A call that succeeded is never made again."""

import json
from collections import Counter, defaultdict

import pytest

from stepfold.store import open_store
from stepfold.store.interface import Conflict
from support import chain, code, run, run_node, wait_until
from support.http import HANG_UP, Answer, pairs, redirect, request_node

RETRYING = {"retryOnFail": True, "maxTries": 3}


def numbered(count):
    return [{"n": n} for n in range(count)]


def keys_by_path(server):
    keys = defaultdict(list)
    for request in server.requests:
        keys[request.path].append(request.headers["idempotency-key"])
    return keys


def failing_once(server, failures):
    """The first request for each of those paths gets its failure, and all others their path."""
    server.script = lambda request: failures.pop(request.path, {"path": request.path})


def test_after_kill_9_only_the_calls_in_flight_come_twice_and_with_the_same_key(server, stepfold):
    answered = 170

    def stall_midway(request):
        if int(request.path[1:]) >= answered:
            server.closing.wait()
        return {"path": request.path}

    server.script = stall_midway
    fetch = request_node(
        f"={server.url}/{{{{ $json.n }}}}",
        method="POST",
        sendBody=True,
        bodyParameters=pairs(at="={{ Date.now() }}"),
    )
    items = stepfold.file(numbered(200), "items.json")
    process = stepfold.start("run", stepfold.file(chain(fetch)), "--input", f"@{items}")
    server.wait_for(200)
    wait_until(
        lambda: stepfold("history", "last", "--json").stdout.count('"CallFinished"') == answered
    )
    process.kill()
    process.wait()

    server.script = lambda request: {"path": request.path}
    resumed = stepfold.json("resume", "last")

    [task] = resumed["data"]["resultData"]["runData"]["Fetch"]
    assert [item["json"]["path"] for item in task["data"]["main"][0]] == [
        f"/{n}" for n in range(200)
    ]
    keys = keys_by_path(server)
    in_flight = {f"/{n}" for n in range(answered, 200)}
    assert {path: len(each) for path, each in keys.items() if len(each) > 1} == dict.fromkeys(
        in_flight, 2
    )
    assert len({key for each in keys.values() for key in each}) == 200
    assert len({(each.path, each.body) for each in server.requests}) == 200
    history = stepfold("history", "last", "--json").stdout
    assert history.count('"in doubt"') == len(in_flight)


@pytest.mark.parametrize("version", [2, 4.2])
@pytest.mark.parametrize("on_error", ["stopWorkflow", "continueRegularOutput"])
def test_a_retry_repeats_only_the_failed_items_calls(server, version, on_error):
    failing_once(server, {"/3": Answer(status=503), "/25": HANG_UP})
    url = f"={server.url}/{{{{ $json.n }}}}"
    fetch = request_node(url, version, settings=RETRYING | {"onError": on_error})

    assert run_node(fetch, numbered(40)).json() == [{"path": f"/{n}"} for n in range(40)]
    expected = Counter(f"/{n}" for n in [*range(40), 3, 25])
    assert Counter(request.path for request in server.requests) == expected


@pytest.mark.parametrize(
    "failure",
    [{"error": "busy"}, Answer(b"{cut", headers={"Content-Type": "application/json"})],
    ids=["holds an error", "cannot be read"],
)
@pytest.mark.parametrize("on_error", ["stopWorkflow", "continueRegularOutput"])
def test_a_reply_of_200_that_fails_its_item_is_asked_for_again(server, failure, on_error):
    failing_once(server, {"/1": failure})
    url = f"={server.url}/{{{{ $json.n }}}}"
    fetch = request_node(url, method="GET", settings=RETRYING | {"onError": on_error})

    assert run_node(fetch, numbered(3)).json() == [{"path": f"/{n}"} for n in range(3)]
    assert sorted(request.path for request in server.requests) == ["/0", "/1", "/1", "/2"]


def test_a_post_that_was_accepted_is_not_repeated_for_a_reply_that_cannot_be_read(server):
    server.script = lambda _: Answer(b"Thanks!", headers={"Content-Type": "application/json"})
    done = run_node(request_node(server.url, method="POST", settings=RETRYING))
    assert "cannot be read" in done.error
    assert len(server.requests) == 1


def test_a_reply_outlasts_the_refusal_of_the_commit_that_it_shared(server, tmp_path, monkeypatch):
    store, refusals = open_store(str(tmp_path / "test.db"), "create"), [Conflict("a message came")]
    write = store.write

    def refuse_the_end_once(writes, patience_s):
        is_end = any(append.release for each in writes for append in each.appends)
        return [refusals.pop()] if is_end and refusals else write(writes, patience_s)

    monkeypatch.setattr(store, "write", refuse_the_end_once)
    assert run(chain(request_node(f"{server.url}/a")), store=store).json()[0]["target"] == "/a"
    assert not refusals
    assert len(server.requests) == 1


def test_a_retry_goes_on_from_the_page_that_failed(server):
    failures = {"2": Answer({"busy": True}, 500)}
    server.script = lambda request: failures.pop(request.query["p"], [request.query])
    paging = {"parameters": pairs(p="={{ $pageCount }}"), "limitPagesFetched": True}
    options = {"pagination": {"pagination": paging | {"maxRequests": 4}}}

    done = run_node(request_node(server.url, options=options, settings=RETRYING))

    assert [page["p"] for page in done.json()] == ["0", "1", "2", "3"]
    assert [request.query["p"] for request in server.requests] == ["0", "1", "2", "2", "3"]


def test_a_retry_of_code_repeats_only_the_call_that_failed(server):
    failing_once(server, {"/b": Answer(status=500)})
    source = f"""const get = (path) => this.helpers.httpRequest({{url: '{server.url}' + path}});
        return [await get('/a'), await get('/b')];"""

    assert run_node(code("Code", source, **RETRYING)).json() == [{"path": "/a"}, {"path": "/b"}]
    assert [request.path for request in server.requests] == ["/a", "/b", "/b"]


def stamped_post(url, **settings):
    body = {"sendBody": True, "bodyParameters": pairs(at="={{ $now }}", n="={{ Math.random() }}")}
    return request_node(url, method="POST", settings=RETRYING | settings, **body)


@pytest.mark.parametrize(
    "doubt",
    [HANG_UP, Answer(status=502), Answer(status=504), Answer(b"", 500, {"Idempotency-Key": "k"})],
)
@pytest.mark.parametrize("status", [401, 409, 429, 500, 503])
def test_a_call_in_doubt_keeps_its_key_and_bytes_until_a_reply_settles_it(server, doubt, status):
    answers = iter([doubt, Answer(status=status), Answer(status=402), {}])
    server.script = lambda _: next(answers)

    assert run_node(stamped_post(server.url, maxTries=4)).json() == [{}]
    *doubted, new = [(each.headers["idempotency-key"], each.body) for each in server.requests]
    assert len(doubted) == 3 and len(set(doubted)) == 1
    assert new[0] != doubted[0][0] and new[1] != doubted[0][1]


@pytest.mark.parametrize("status", [400, 409, 429, 500, 503])
def test_a_refusal_of_a_first_sending_is_certain_and_frees_the_key(server, status):
    failing_once(server, {"/": Answer(status=status)})
    run_node(stamped_post(server.url))
    assert len(set(keys_by_path(server)["/"])) == 2


def test_a_post_is_in_doubt_if_its_redirect_cannot_be_followed(server):
    failing_once(server, {"/": redirect("nonsense://here", 303)})
    run_node(stamped_post(server.url))
    first, second = ((each.headers["idempotency-key"], each.body) for each in server.requests)
    assert first == second


def test_code_that_tries_again_by_itself_keeps_the_key_of_a_call_in_doubt(server):
    failing_once(server, {"/": HANG_UP})
    source = f"""const url = '{server.url}';
        const pay = () => this.helpers.httpRequest({{method: 'POST', url}});
        await pay().catch(pay);
        await pay();
        throw new Error('later');"""
    run_node(code("Code", source, **RETRYING))
    dropped, again, second_payment = keys_by_path(server)["/"]
    assert dropped == again != second_payment


@pytest.mark.parametrize("error", [None, False, "", 0, {}, []])
def test_an_empty_error_field_is_no_failure(server, error):
    server.script = lambda _: {"error": error}
    assert run_node(stamped_post(server.url)).json() == [{"error": error}]
    assert len(server.requests) == 1


def test_the_clock_in_a_request_of_code_does_not_make_it_another(server):
    failing_once(server, {"/b": Answer(status=500)})
    source = f"""const post = (path) => this.helpers.httpRequest({{
            method: 'POST', url: '{server.url}' + path, qs: {{t: Date.now()}},
            headers: {{signed: String(Date.now() * 7)}}, body: {{at: new Date(), local: $now}}}});
        return [await post('/a'), await post('/b')];"""
    assert run_node(code("Code", source, **RETRYING)).status == "success"
    assert [request.path for request in server.requests] == ["/a", "/b", "/b"]


def test_the_operator_says_which_calls_arrived_and_what_they_answered(server, stepfold):
    server.script = lambda _: server.closing.wait()
    fetch = request_node(f"={server.url}/{{{{ $json.n }}}}", method="POST")
    file = stepfold.file(chain(fetch, settings={"holdCallsInDoubt": True}))
    process = stepfold.start("run", file, "--input", json.dumps(numbered(2)))
    server.wait_for(2)
    process.kill()
    process.wait()
    server.script = lambda request: {"path": request.path}

    assert stepfold.json("resume", "last")["held"] == "2 calls may or may not have arrived"
    refused = stepfold("release", "last", "--arrived", "--item", 7, status=2)
    assert "no call in doubt for item 7" in refused.stderr
    stepfold("release", "last", "--arrived", "--item", 1, "--reply", '{"id": 5}')
    [task] = stepfold.json("resume", "last")["data"]["resultData"]["runData"]["Fetch"]
    assert [item["json"] for item in task["data"]["main"][0]] == [{"path": "/0"}, {"id": 5}]
    assert sorted(request.path for request in server.requests) == ["/0", "/0", "/1"]
    stepfold("verify")


def test_no_two_items_steps_or_runs_share_a_key(server):
    first, second = (request_node(server.url, method="POST", settings={"name": n}) for n in "AB")
    for _ in range(2):
        run(chain(first, second), [{}, {}])
    assert len(set(keys_by_path(server)["/"])) == 8


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST", "PATCH"])
def test_only_post_and_patch_carry_a_key(server, method):
    [reply] = run_node(request_node(server.url, method=method)).json()
    assert ("idempotency-key" in reply["headers"]) == (method in ("POST", "PATCH"))


def test_a_workflows_own_key_is_the_only_one_sent(server):
    own = {"sendHeaders": True, "headerParameters": pairs(**{"IDEMPOTENCY-KEY": "order-7"})}
    run_node(request_node(server.url, method="POST", options={"lowercaseHeaders": False}, **own))
    assert server.requests[0].headers.get_all("idempotency-key") == ["order-7"]


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
def test_a_request_on_a_reused_connection_that_drops_is_not_sent_again(server, method):
    failing_once(server, {"/drop": HANG_UP})
    opening = request_node(server.url, settings={"name": "Open"})

    done = run(chain(opening, request_node(f"{server.url}/drop", method=method)))

    assert done.status == "error"
    assert [request.path for request in server.requests] == ["/", "/drop"]
