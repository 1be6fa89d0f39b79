"""What webhooks, resume URLs and forms answer while a run's branches go on side by side."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from stepfold.store import open_store
from support import Finished, complete, node, setter, wait_until, workflow
from support.forms import (
    BROWSER,
    answers,
    field,
    form_ending,
    form_page,
    form_trigger,
    form_wait,
)
from support.graphs import failing, loop, merge
from support.http import Answer, Server, request_node
from support.server import Served, send, webhook
from support.webhooks import RUN, Hooks, callback_wait, pause, say


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hooks(tmp_path_factory.mktemp("parallel") / "test.db") as hooks:
        yield hooks


@pytest.fixture
def service():
    with Server() as service:
        yield service


def branches(name, start, *chains, nodes=(), links=()):
    """Each chain begins at the trigger, and is drawn below the one before."""
    drawn, within = [], []
    for y, chain in enumerate(chains):
        drawn += [each | {"position": [200 * x, 100 * y]} for x, each in enumerate(chain, 1)]
        names = [each["name"] for each in (start, *chain)]
        within += [f"{source} > {target}" for source, target in pairwise(names)]
    settings = {"maxParallel": 8}
    return workflow([start, *drawn, *nodes], [*within, *links], "v1", settings, id=name, name=name)


def begin(server, name, *chains, mode="onReceived", **more):
    server.deploy(branches(name, webhook(name, mode=mode), *chains, **more))
    return server.post(f"/webhook/{name}")


def ask(service, person, url="resumeUrl"):
    """Sends the person a link."""
    address = f"={service.url}/{person}?link={{{{ encodeURIComponent($execution.{url}) }}}}"
    return request_node(address) | {"name": f"Ask {person}"}


def approval(service, person, **parameters):
    return [ask(service, person), callback_wait(person, **parameters)]


def link_of(service, person):
    """The last that the person was sent."""
    return [each for each in service.requests if each.path == f"/{person}"][-1].query["link"]


def said(run, *people):
    return [run.json(person)[0]["body"] for person in people]


@pytest.mark.parametrize(("first", "second"), [("Ann", "Bob"), ("Bob", "Ann")])
def test_each_link_answers_its_own_wait_once_in_either_order(server, service, first, second):
    chains = ([*approval(service, each), node(f"After {each}")] for each in ("Ann", "Bob"))
    begun = begin(server, f"order-{first}", *chains)
    server.run_of(begun)

    assert server.post(link_of(service, first), json=first).status == 200
    run = server.run_of(begun)
    assert (run.status, run.order[-1]) == ("waiting", f"After {first}")
    assert server.post(link_of(service, first), json="again").status == 409

    assert server.post(link_of(service, second), json=second).status == 200
    run = server.run_of(begun)
    assert (run.status, said(run, "Ann", "Bob")) == ("success", ["Ann", "Bob"])


def test_an_early_answer_is_kept_for_its_own_branch_though_another_waits(server, service):
    answered = threading.Event()
    with Server(lambda _: {"went_on": answered.wait(30)}) as slow:
        bob = [ask(service, "Bob"), request_node(slow.url), callback_wait("Bob")]
        begun = begin(server, "early", approval(service, "Ann"), bob)
        server.meanwhile(slow.wait_for, 1)
        assert server.post(link_of(service, "Bob"), json="Bob").status == 202
        answered.set()
        run = server.run_of(begun)
    assert [step.node for step, _ in run.state.waits] == ["Ann"]
    assert said(run, "Bob") == ["Bob"]


def test_a_late_answer_does_not_go_to_the_wait_that_is_still_open(server, service):
    limit = {"limitWaitTime": True, "resumeAmount": 0.05, "resumeUnit": "seconds"}
    begun = begin(server, "late", approval(service, "Ann"), approval(service, "Bob", **limit))
    assert "Bob" in server.run_of(begun).order
    assert server.post(link_of(service, "Bob")).status == 409
    assert [step.node for step, _ in server.run_of(begun).state.waits] == ["Ann"]


def test_each_round_of_a_loop_has_new_links_for_both_of_its_waits(server, service):
    rounds = [
        setter("List", {"n": "={{ [1, 2] }}"}, "array"),
        node("Split", "splitOut", 1, {"fieldToSplitOut": "n"}),
        loop("Loop"),
    ]
    nodes, links = [merge("Both")], ["Both > Loop"]
    for index, person in enumerate(("Ann", "Bob")):
        nodes += [each | {"position": [900, 100 * index]} for each in approval(service, person)]
        links += [f"Loop:1 > Ask {person}", f"Ask {person} > {person}", f"{person} > Both:{index}"]
    begun = begin(server, "rounds", rounds, nodes=nodes, links=links)

    used = []
    for number in (1, 2):
        server.run_of(begun)
        assert [server.post(link).status for link in used] == [409] * len(used)
        for person in ("Bob", "Ann"):
            used.append(link_of(service, person))
            assert server.post(used[-1], json=f"{person} {number}").status == 200
    run = server.run_of(begun)
    bodies = [[item["body"] for item in run.json("Both", run_index=n)] for n in (0, 1)]
    assert bodies == [["Ann 1", "Bob 1"], ["Ann 2", "Bob 2"]]


def test_both_links_outlive_a_killed_server(stepfold, service):
    chains = (approval(service, each) for each in ("Ann", "Bob"))
    stepfold("deploy", stepfold.file(branches("killed", webhook(), *chains)))
    with Served(stepfold) as served, closing(open_store(str(stepfold.db), "create")) as store:
        run_id = served.request("POST", "/webhook/hook").headers[RUN]
        wait_until(lambda: store.run(run_id).summary.status == "waiting")
        served.kill()
        served.start()
        for person in ("Bob", "Ann"):
            assert served.request("POST", link_of(service, person), json=person).status == 200
        wait_until(lambda: store.run(run_id).summary.status == "success")
        assert said(Finished(store, run_id), "Ann", "Bob") == ["Ann", "Bob"]


def test_a_branch_responds_while_an_earlier_one_waits_for_long(server):
    reply = begin(server, "respond", [pause(3600)], [say("Hello")], mode="responseNode")
    assert (reply.status, reply.text) == (200, "Hello")
    assert server.run_of(reply).status == "waiting"


def test_the_last_node_is_the_last_in_n8n_s_order_though_another_finishes_later(server):
    chains = [pause(0.1), setter("Slow", {"by": "slow"})], [setter("Quick", {"by": "quick"})]
    reply = begin(server, "last", *chains, mode="lastNode")
    assert server.run_of(reply).order[-1] == "Slow"
    assert reply.json["by"] == "quick"


def test_each_link_shows_and_takes_its_own_form(server, service):
    people = ("Ann", "Bob")
    chains = (
        [ask(service, each, "resumeFormUrl"), form_wait(each, field(f"Word of {each}"))]
        for each in people
    )
    begun = begin(server, "forms", *chains)
    for person in reversed(people):
        server.run_of(begun)
        link = link_of(service, person)
        assert f"Word of {person}" in server.request("GET", link, headers=BROWSER).text
        assert server.post(link, parts=answers(person), headers=BROWSER).status == 200
    run = server.run_of(begun)
    assert [run.json(each)[0][f"Word of {each}"] for each in people] == ["Ann", "Bob"]


def test_a_visitor_is_led_through_a_form_while_an_earlier_branch_waits_for_long(server):
    pages = [form_page("Page", field("Age")), form_ending(completionTitle="Goodbye")]
    server.deploy(branches("pages", form_trigger(field("Name")), [pause(3600)], pages))
    begun = server.post("/form/apply", parts=answers("Ann"), headers=BROWSER)
    url = begun.headers["location"]
    assert "Age" in server.request("GET", url, headers=BROWSER).text
    assert "Goodbye" in server.post(url, parts=answers("30"), headers=BROWSER).text
    run = server.run_of(begun)
    assert (run.status, run.json("Page")[0]["Age"]) == ("waiting", "30")


def test_a_wait_is_not_open_to_the_holder_of_a_link_that_is_about_to_be_replaced(server, service):
    answered = threading.Event()
    with Server(lambda _: {"went_on": answered.wait(30)}) as slow:
        aside = [request_node(slow.url), ask(service, "Bob")]
        begun = begin(server, "aside", approval(service, "Ann"), aside, [callback_wait("Bob")])
        server.meanwhile(slow.wait_for, 1)
        server.meanwhile(service.wait_for, 1)
        for number in (1, 2):
            server.post(link_of(service, "Ann"), json=f"Ann {number}")
        answered.set()
        assert "Bob" not in server.run_of(begun).order
    assert server.post(link_of(service, "Bob"), json="Bob").status == 200
    assert said(server.run_of(begun), "Ann", "Bob") == ["Ann 1", "Bob"]


def test_a_reminder_on_an_earlier_branch_does_not_hold_up_the_answer(server, service):
    reminder = [pause(3600), ask(service, "Reminder")]
    begun = begin(server, "reminder", [ask(service, "Ann")], reminder, [callback_wait("Ann")])
    server.run_of(begun)
    assert server.post(link_of(service, "Ann"), json="Ann").status == 200
    assert said(server.run_of(begun), "Ann") == ["Ann"]


def test_a_caller_gets_the_last_node_of_their_own_branch(server, service):
    people = ("Ann", "Bob")
    chains = (
        [ask(service, each), callback_wait(each, "lastNode"), setter(f"For {each}", {"to": each})]
        for each in people
    )
    begun = begin(server, "own-last", *chains)
    for person in reversed(people):
        server.run_of(begun)
        assert server.post(link_of(service, person)).json["to"] == person


def test_each_caller_gets_their_own_reply_and_waits_for_nobody_else(server, service):
    answered = threading.Event()
    with Server(lambda _: {"went_on": answered.wait(30)}) as slow:
        ann = [ask(service, "Ann"), callback_wait("Ann", "responseNode"), request_node(slow.url)]
        bob = [ask(service, "Bob"), callback_wait("Bob", "responseNode")]
        begun = begin(server, "replies", [*ann, say("A", "To Ann")], [*bob, say("B", "To Bob")])
        server.run_of(begun)
        with ThreadPoolExecutor() as pool:
            anns = pool.submit(send, "POST", link_of(service, "Ann"))
            server.meanwhile(slow.wait_for, 1)
            assert server.post(link_of(service, "Bob")).text == "B"
            answered.set()
            assert server.meanwhile(anns.result).text == "A"


def test_a_caller_whose_own_branch_fails_is_told_so_while_an_earlier_one_waits(server, service):
    bob = [ask(service, "Bob"), callback_wait("Bob", "lastNode"), failing("Fails")]
    begun = begin(server, "fails", [pause(3600)], bob)
    server.run_of(begun)
    assert server.post(link_of(service, "Bob")).status == 500


def test_pages_on_several_branches_are_shown_in_n8n_s_order(server):
    chains = [pause(0.1), form_page("First", field("Age"))], [form_wait("Second", field("Town"))]
    trigger = form_trigger(field("Name")) | {"webhookId": "ordered"}
    server.deploy(branches("ordered", trigger, *chains))
    reply = server.post("/form/ordered", parts=answers("Ann"), headers=BROWSER)
    for label in ("Age", "Town"):
        url = reply.headers["location"]
        assert label in server.request("GET", url, headers=BROWSER).text
        reply = server.post(url, parts=answers("30"), headers=BROWSER)


def test_a_link_that_went_out_before_a_failure_answers_the_retry(server, service):
    statuses = iter([400, 200])

    def answer(_):
        service.wait_for(1)
        return Answer({}, next(statuses))

    with Server(answer) as flaky:
        begun = begin(server, "retried", [request_node(flaky.url)], approval(service, "Bob"))
        failed = server.run_of(begun)
        assert failed.status == "error"
        retry = complete(server.runtime.repairs.retry(failed.id, "Ops"))
        complete(server.runtime.settled(retry))
    reply = server.post(link_of(service, "Bob"), json="Bob")
    assert (reply.headers[RUN], len(service.requests)) == (retry, 1)
    assert said(server.run_of(reply), "Bob") == ["Bob"]
