"""Which differences make a request another one, when its node is entered again."""

import pytest

from support import chain, code, run_node
from support.http import HANG_UP, Answer, Server

RETRYING = {"retryOnFail": True, "maxTries": 2}


@pytest.fixture
def failures():
    """The first request for each of these paths gets that answer."""
    return {}


@pytest.fixture
def server(failures):
    with Server(lambda asked: failures.pop(asked.path, asked.json if asked.body else {})) as server:
        yield server


def posting(server, source, **settings):
    post = f"""const post = (path, body) =>
        this.helpers.httpRequest({{method: 'POST', url: '{server.url}' + path, body}});"""
    return code("Code", post + source, **settings)


@pytest.mark.parametrize(
    "both",
    [
        ["ann", "bob"],
        ["1712345678", "1798765432"],
        ["2025550143", "2025550199"],
        ["2027-03-01T10:00:00Z", "2027-04-09T15:30:00Z"],
        ["10:00", "15:30"],
    ],
)
def test_requests_that_differ_in_what_looks_like_a_time_get_their_own_answers(
    server, failures, both
):
    failures["/ready/0"] = Answer(status=500)
    source = f"""const receipts = [];
        for (const [n, who] of {both}.entries()) {{
            const ready = await this.helpers.httpRequest({{url: '{server.url}/ready/' + n}})
                .catch(() => false);
            if (ready) receipts.push(await post('/charge', {{who}}));
        }}
        if (receipts.length < 2) throw new Error('Not all were ready');
        return receipts;"""

    assert run_node(posting(server, source, **RETRYING)).json() == [{"who": who} for who in both]
    assert [each.json["who"] for each in server.requests if each.body] == both[::-1]


def test_code_that_tries_again_after_other_calls_keeps_the_key_and_the_bytes(server, failures):
    failures["/charge"] = HANG_UP
    source = """const pay = () => post('/charge', {at: new Date()});
        return await pay().catch(() => post('/log', {}).then(pay));"""
    run_node(posting(server, source))

    dropped, _, again = ((each.headers["idempotency-key"], each.body) for each in server.requests)
    assert dropped == again


def test_a_retry_is_not_held_for_having_another_run_id(server, failures, stepfold):
    failures["/second"] = Answer(status=500)
    source = """const body = {run: $execution.id, link: $execution.resumeUrl};
        return [await post('/first', body), await post('/second', body)];"""
    stepfold("run", stepfold.file(chain(posting(server, source))), status=1)

    assert stepfold.json("retry", "last")["status"] == "success"
    assert [each.path for each in server.requests] == ["/first", "/second", "/second"]
