"""A call that succeeded is never made again."""

from collections import Counter, defaultdict

import pytest

from stepfold.nodes.http.calls import CONCURRENCY
from support import chain, code, run, run_node
from support.http import HANG_UP, Answer, pairs, request_node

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
    answered = 120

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
    server.wait_for(answered + CONCURRENCY)
    process.kill()
    process.wait()

    server.script = lambda request: {"path": request.path}
    resumed = stepfold.json("resume", "last")

    [task] = resumed["data"]["resultData"]["runData"]["Fetch"]
    assert [item["json"]["path"] for item in task["data"]["main"][0]] == [
        f"/{n}" for n in range(200)
    ]
    keys = keys_by_path(server)
    in_flight = {f"/{n}" for n in range(answered, answered + CONCURRENCY)}
    assert {path: len(each) for path, each in keys.items() if len(each) > 1} == dict.fromkeys(
        in_flight, 2
    )
    assert len({key for each in keys.values() for key in each}) == 200
    assert len({(each.path, each.body) for each in server.requests}) == 200
    history = stepfold("history", "last", "--json").stdout
    assert history.count('"in doubt"') == CONCURRENCY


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


def test_the_key_changes_only_after_a_recorded_reply(server):
    answers = iter([HANG_UP, Answer(status=500), {}])
    server.script = lambda _: next(answers)

    assert run_node(request_node(server.url, method="POST", settings=RETRYING)).json() == [{}]
    unanswered, refused, accepted = keys_by_path(server)["/"]
    assert unanswered == refused != accepted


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
