"""What a resume URL answers. `test_service.py` has the races, on a real process."""

from functools import partial

import pytest

from stepfold.engine.data import ONE_EMPTY_ITEM
from stepfold.engine.events import Callback, CallbackRefused
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.sdk.json_input import callback_from
from stepfold.nodes.secrets import MASK
from support import complete, node, setter, wait_until
from support.http import Server, exported, request_node, with_credentials
from support.server import send
from support.webhooks import RUN, Hooks, at_once, callback_wait, pause, say, tell_url

GUARD = {"credentials": {"httpHeaderAuth": {"id": "httpHeaderAuth", "name": "Mine"}}}
SECRET = {"X-Key": "open-sesame"}
HOLD = pause(3600)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    db = tmp_path_factory.mktemp("callbacks") / "test.db"
    with_credentials(db, exported("httpHeaderAuth", name="X-Key", value=SECRET["X-Key"]))
    with Hooks(db) as hooks:
        yield hooks


def begin(server, *nodes):
    """The reply of a run that has come to rest. Its text is the resume URL."""
    reply = server.post(server.add(tell_url(), *nodes, mode="responseNode"))
    server.run_of(reply)
    return reply


def go_on(server, begun):
    complete(server.runtime.repairs.resume(begun.headers[RUN], now=True))
    return server.run_of(begun)


def test_only_the_signed_url_of_a_waiting_run_is_taken(server):
    begun, other = begin(server, callback_wait()), begin(server, callback_wait())
    address, signature = begun.text.split("?")
    assert server.post(address).status == 401
    assert server.post(f"{address}?signature=%C3%A9").status == 401
    assert server.post(f"{address}?{other.text.split('?')[1]}").status == 401
    assert server.post(f"/webhook-waiting/unknown?{signature}").status == 404
    assert server.post(f"{address}/suffix?{signature}").status == 404
    assert server.post(begun.text.replace("/webhook-", "/form-")).status == 404
    assert server.request("GET", begun.text).status == 404
    assert server.request("OPTIONS", begun.text).status == 204
    assert server.run_of(begun).status == "waiting"

    assert server.post(begun.text).json == {"message": "Workflow was started"}
    assert server.run_of(begun).status == "success"
    assert server.post(begun.text).status == 409
    assert server.post(address).status == 401


def test_the_request_is_the_waits_item_and_its_files_come_along(server):
    begun = begin(server, callback_wait(mode="lastNode", responseData="firstEntryBinary"))
    parts = [("note", "yes"), ("data", b"\x89PNG", "a.png", "image/png")]
    assert server.post(f"{begun.text}&a=1", parts=parts).body == b"\x89PNG"
    (item,) = server.run_of(begun).json()
    assert (item["body"], item["query"]) == ({"note": "yes"}, {"signature": MASK, "a": "1"})


@pytest.mark.parametrize("form", ["{address}/ok?{signature}&a=1", "{url}/ok&a=1", "{url}/ok?a=1"])
def test_a_suffix_and_a_query_may_be_appended_to_the_whole_url(server, form):
    url = begin(server, callback_wait(mode="lastNode", options={"webhookSuffix": "ok"})).text
    address, signature = url.split("?")
    assert server.post(url).status == 404
    reply = server.post(form.format(url=url, address=address, signature=signature))
    assert reply.json["query"] == {"signature": MASK, "a": "1"}


def test_each_wait_answers_in_its_own_mode(server):
    url = begin(
        server,
        callback_wait("First", options={"responseData": "={{ $json.executionMode }}"}),
        callback_wait("Second", "lastNode", responseCode=201),
        setter("Set", {"seen": "second"}),
        callback_wait("Third", "responseNode"),
        say("third"),
        callback_wait("Fourth", "lastNode"),
        node("Fail", "stopAndError", 1, {"errorMessage": "no"}),
    ).text
    replies = []
    for n in range(4):
        replies.append(server.post(url, json=n))
        server.run_of(replies[-1])
    assert [each.status for each in replies] == [200, 201, 200, 500]
    assert (replies[0].text, replies[1].json["seen"]) == ("production", "second")
    assert replies[2].text == "third"


@pytest.mark.parametrize(
    ("mode", "first", "second"), [("onReceived", "late", "started"), ("responseNode", "", "late")]
)
def test_a_reply_after_a_wait_is_for_the_first_caller_unless_the_wait_claims_it(
    server, mode, first, second
):
    with Server() as service:
        tell = request_node(f"={service.url}/?{{{{ $execution.resumeUrl }}}}")
        path = server.add(tell, callback_wait(mode=mode), say("late"), mode="responseNode")

        def call_back():
            service.wait_for(1)
            wait_until(lambda: not server.runtime.ownership.drivers)
            return send("POST", service.requests[0].target.removeprefix("/?"))

        replies = server.meanwhile(at_once, partial(send, "POST", server.url + path), call_back)
    assert (replies[0].text, second in replies[1].text) == (first, True)


def test_early_callbacks_are_kept_in_order_and_a_repeat_is_not(server):
    begun = begin(server, HOLD, callback_wait("First"), callback_wait("Second"))
    sent = [server.post(begun.text, parts=[("n", n)]).status for n in "112"]
    assert sent == [202, 409, 202]
    run = go_on(server, begun)
    assert [run.json(name)[0]["body"] for name in ("First", "Second")] == [{"n": "1"}, {"n": "2"}]


def test_a_key_tells_a_repeat_from_a_second_callback_with_the_same_words(server):
    begun = begin(server, callback_wait("First"), callback_wait("Second"))
    told = []
    for key in "aabac":
        reply = server.post(begun.text, None, {"Idempotency-Key": key})
        told.append((reply.status, "already" in reply.text, server.run_of(begun).status))
    assert told == [
        (200, False, "waiting"),
        (200, True, "waiting"),
        (200, False, "success"),
        (200, True, "success"),
        (409, False, "success"),
    ]


def test_a_keyed_repeat_succeeds_at_a_retired_link_and_ends_no_other_wait(server):
    renew = setter("Renew", {"url": "={{ $execution.resumeUrl }}"})
    begun = begin(server, callback_wait("First"), renew, callback_wait("Second"))
    for key, status in (("a", 200), ("a", 200), ("b", 409)):
        assert server.post(begun.text, None, {"Idempotency-Key": key}).status == status
        assert server.run_of(begun).status == "waiting"


def test_a_callback_with_no_wait_ahead_is_refused_and_leaves_no_trace(server):
    begun = begin(server, callback_wait(limitWaitTime=True, resumeAmount=0), HOLD)
    before = server.run_of(begun)
    assert before.json("Wait") == before.json("Tell")
    assert server.post(begun.text).status == 409
    assert server.run_of(begun).events == before.events


@pytest.mark.parametrize("before", [[], [HOLD]])
def test_an_answer_to_one_wait_is_neither_kept_for_another_nor_given_to_it(server, before):
    begun = begin(server, *before, callback_wait())
    late = Callback("late", 0, "fingerprint", ("Wait",), ONE_EMPTY_ITEM, step=1)
    complete(server.runtime.ownership.post(begun.headers[RUN], Deliver(late)))
    run = server.run_of(begun)
    assert (run.status, type(run.events[-1])) == ("waiting", CallbackRefused)


def test_an_open_wait_lets_nobody_past_a_guarded_one(server):
    guarded = callback_wait("Guarded", incomingAuthentication="headerAuth") | GUARD
    begun = begin(server, HOLD, callback_wait("Open"), guarded)
    assert [server.post(begun.text, json=n).status for n in (1, 2)] == [202, 202]
    assert go_on(server, begun).state.node == "Guarded"
    assert server.post(begun.text, json=3).status == 403
    assert server.post(begun.text, None, SECRET, json=4).status == 200
    assert server.run_of(begun).json()[0]["body"] == 4


@pytest.mark.parametrize("data", [{"ok": True}, [{"a": 1}], [{"a": 1}, {"a": 2}]])
def test_the_operators_data_is_the_body_of_a_callback(server, data):
    called, resumed = (begin(server, callback_wait()) for _ in range(2))
    server.post(called.text, json=data)
    complete(server.runtime.repairs.resume(resumed.headers[RUN], items=callback_from(data)))
    (real,), (given,) = server.run_of(called).json(), server.run_of(resumed).json()
    assert list(given) == list(real)
    assert given["body"] == real["body"] == data
    assert given["webhookUrl"] == resumed.text.partition("?")[0]


def test_a_run_that_is_busy_here_hears_a_callback(server):
    path = server.add(tell_url(), pause(60), callback_wait(), mode="responseNode")
    begun = server.post(path)
    assert server.post(begun.text, json="early").status == 202
    assert go_on(server, begun).json()[0]["body"] == "early"
