"""What a person is told at a resume link, and that a program is told the same as ever."""

import pytest

from stepfold.nodes.sdk.json_input import callback_from
from support import complete, node
from support.forms import BROWSER, heading
from support.webhooks import RUN, Hooks, callback_wait, pause, say, tell_url

PROGRAMS = (
    "*/*",
    "application/json,text/html,application/xhtml+xml,application/xml,text/*;q=0.9",
    "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2",
)
"""What curl, the HTTP Request node and Java accept."""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hooks(tmp_path_factory.mktemp("links") / "test.db") as hooks:
        yield hooks


def approval(**parameters):
    return callback_wait(httpMethod="GET", **parameters)


def begin(server, *nodes):
    begun = server.post(server.add(tell_url(), *nodes, mode="responseNode"))
    return server.run_of(begun).id, begun.text


def click(server, url):
    reply = server.request("GET", url, None, BROWSER)
    if RUN in reply.headers:
        server.run_of(reply)
    assert "sandbox" in reply.headers.get_all("content-security-policy")[-1]
    return reply.status, heading(reply)


@pytest.mark.parametrize("after", [[], [pause(3600)]], ids=["over", "goes on"])
def test_an_answer_counts_once_and_another_is_told_that_it_came_second(server, after):
    _, url = begin(server, approval(), *after)
    assert click(server, f"{url}&ok=true") == (200, "This answer counted")
    assert click(server, f"{url}&ok=true&utm_source=mail") == (409, "This answer counted")
    assert click(server, f"{url}&ok=false") == (409, "Another answer came first")


@pytest.mark.parametrize(
    ("ending", "told", "why"),
    [
        ("timer", "This came too late", "ran out on 20"),
        ("cancel", "This came too late", "was canceled on 20"),
        ("operator", "Another answer came first", "in another way on 20"),
    ],
)
def test_an_answer_to_a_wait_that_has_ended_says_how_it_ended(server, ending, told, why):
    run, url = begin(server, approval(limitWaitTime=ending == "timer", resumeAmount=0))
    if ending == "cancel":
        complete(server.runtime.repairs.cancel(run, "<b>Ops</b>"))
    elif ending == "operator":
        complete(server.runtime.repairs.resume(run, items=callback_from({})))
    complete(server.runtime.settled(run))
    assert click(server, url) == (409, told)
    text = server.request("GET", url, None, BROWSER).text
    assert (why in text, "Ops" in text) == (True, False)


def test_an_early_answer_is_said_to_have_counted_only_once_it_has(server):
    (first, used), (second, unused) = (begin(server, pause(3600), approval()) for _ in "12")
    for url in (used, unused):
        assert [click(server, url) for _ in "12"] == [
            (n, "This answer is kept") for n in (202, 409)
        ]
    complete(server.runtime.repairs.resume(first, now=True))
    complete(server.runtime.settled(first))
    complete(server.runtime.repairs.cancel(second, "Ops"))
    assert click(server, used) == (409, "This answer counted")
    assert click(server, unused) == (409, "This answer was not used")


def test_a_bad_link_is_a_page_for_a_person_and_json_for_a_program(server):
    run, url = begin(server, approval())
    bad = {url[:-9]: 401, url.replace(run, "%3Cb%3E"): 404, url.replace("?", "/%3Cb%3E?"): 404}
    bad[url.partition(run)[0]] = 404
    for each, status in bad.items():
        assert click(server, each) == (status, "This link is not valid")
        for accepted in PROGRAMS:
            assert server.request("GET", each, None, {"Accept": accepted}).json["code"] == status


@pytest.mark.parametrize("accepted", PROGRAMS)
def test_a_program_gets_json(server, accepted):
    run, url = begin(server, approval())
    headers = {"Accept": accepted}
    assert server.request("GET", url, None, headers).json == {"message": "Workflow was started"}
    complete(server.runtime.settled(run))
    assert server.request("GET", url, None, headers).json["message"] == "The run is over"


def test_a_workflows_own_reply_stays_and_a_failure_is_a_page(server):
    _, url = begin(server, approval(mode="responseNode"), say("<h1>Mine</h1>"))
    assert click(server, url) == (200, "Mine")
    failing = node("Fail", "stopAndError", 1, {"errorMessage": "private"})
    _, url = begin(server, approval(mode="lastNode"), failing)
    assert click(server, url) == (500, "This answer counted")
