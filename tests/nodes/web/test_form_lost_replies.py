"""A person who has lost a form's reply is led to what is due, and to nobody else's page."""

import threading

import pytest

from stepfold.scheduler.upkeep.pruning import Retention
from support import chain, complete, node, setter, workflow
from support.forms import (
    BROWSER,
    Page,
    answers,
    field,
    form_ending,
    form_page,
    form_trigger,
    form_wait,
    heading,
    visit,
)
from support.graphs import merge
from support.http import Answer, Server, request_node
from support.server import InProcess

START = form_trigger(field("Name"))
LINK = setter("Link", {"link": "={{ $execution.resumeFormUrl }}"})
END = form_ending(completionTitle="Goodbye")
MARKUP = '"></title><script>go()</script><img src=x>'


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "db") as server:
        yield server


def titled(name, **parameters):
    return form_page(name, field("Answer"), options={"formTitle": name}, **parameters)


def send(server, shown, value="yes"):
    entered = dict(Page(shown.text).entered()) | dict(answers(value))
    return visit(server, shown.url, [*entered.items()])


def asking_after(shown):
    """The address at which a first page's script asks what came of it."""
    return f"/form/apply?stepfold-sent={dict(Page(shown.text).entered())['turn']}"


def link_of(server):
    return server.runs()[0].json("Link")[0]["link"]


def test_every_earlier_page_leads_to_the_one_that_is_due_whether_opened_or_sent_again(server):
    server.deploy(chain(*map(titled, "BCD"), END, start=START))
    seen = [visit(server, "/form/apply")]
    for due in ("B", "C", "D", "Goodbye"):
        latest = send(server, seen[-1])
        again = [send(server, each) for each in seen]
        opened = [visit(server, url) for url in (asking_after(seen[0]), *(s.url for s in seen[1:]))]
        assert {*map(heading, [latest, *again, *opened])} == {due}
        seen.append(latest)
    [run] = server.runs()
    assert run.order == ["Apply", "B", "C", "D", "End"]

    changed = send(server, seen[1], "no")
    assert (changed.status, heading(changed)) == (409, "Another answer came first")
    assert heading(visit(server, Page(changed.text).all("a")[0]["href"])) == "Goodbye"


def test_a_first_page_that_never_arrived_is_shown_again_under_another_turn(server):
    server.deploy(chain(start=START))
    shown = visit(server, url := asking_after(visit(server, "/form/apply")))
    assert ("have not arrived" in shown.text, asking_after(shown) == url) == (True, False)
    send(server, shown)
    assert "formQueryParameters" not in server.runs()[0].json()[0]


def test_a_slow_node_shows_a_page_that_waits_and_a_retry_leads_on_from_it(tmp_path):
    done, statuses = threading.Event(), iter([400, 200])
    with (
        Server(lambda _: done.wait(30) and Answer({}, next(statuses))) as slow,
        InProcess(tmp_path / "db", patience_s=0.05) as server,
    ):
        trigger = form_trigger(formTitle=MARKUP, options={"customCss": f"</style>{MARKUP}"})
        server.deploy(chain(request_node(slow.url), titled("B"), start=trigger))
        waiting = send(server, visit(server, "/form/apply"))
        assert (waiting.status, heading(waiting)) == (202, "One moment")
        assert (len(Page(waiting.text).all("script")), Page(waiting.text).all("img")) == (1, [])
        assert server.request("POST", waiting.url, parts=answers("yes")).status == 405

        done.set()
        assert server.request("HEAD", waiting.url).status == 500
        complete(server.runtime.repairs.retry(server.runs()[0].id, "Ops"))
        assert server.request("HEAD", waiting.url).status == 303


def test_a_form_that_was_begun_at_a_link_goes_on_when_it_is_sent_again(server):
    server.deploy(chain(LINK, form_wait("Boss", field("Verdict")), titled("B"), start=START))
    send(server, first := visit(server, "/form/apply"))
    boss = visit(server, link_of(server))
    assert [heading(send(server, boss)) for _ in "12"] == ["B", "B"]
    assert heading(send(server, boss, "no")) == "Another answer came first"
    assert heading(visit(server, asking_after(first))) == "Thank you"


@pytest.mark.parametrize("width", [1, 8])
def test_the_submitter_is_never_led_to_what_follows_an_approval(server, width):
    nodes = [START, titled("B"), LINK, form_wait("Boss", field("Verdict")), merge("Both")]
    links = [
        "Apply > B",
        "B > Link",
        "Link > Boss",
        "Boss > Both:0",
        "B > Both:1",
        "Both > Private",
    ]
    server.deploy(workflow([*nodes, titled("Private")], links, "v1", {"maxParallel": width}))
    first = visit(server, "/form/apply")
    second = send(server, first)
    assert heading(send(server, second)) == "Thank you"
    assert heading(send(server, visit(server, link_of(server)))) == "Private"

    again = [send(server, first), send(server, second)]
    again += [visit(server, asking_after(first)), visit(server, second.url)]
    assert {*map(heading, again)} == {"Thank you"}


def test_a_page_that_someone_else_has_answered_leads_nowhere(server):
    server.deploy(chain(LINK, titled("B"), END, start=START))
    first = visit(server, "/form/apply")
    second = send(server, first)
    assert heading(send(server, visit(server, link_of(server)))) == "Goodbye"
    for reply in (visit(server, asking_after(first)), send(server, second)):
        assert (reply.status, Page(reply.text).all("a")) == (409, [])


def test_a_page_whose_time_has_run_out_says_so(server):
    limit = {"limitWaitTime": True, "resumeAmount": 0}
    server.deploy(chain(titled("B", **limit), node("On"), start=START))
    url = server.request("POST", "/form/apply", None, BROWSER, parts=answers("Ann"))
    server.runs()
    assert heading(visit(server, url.headers["location"])) == "This came too late"


def test_a_run_that_was_erased_says_that_the_answers_have_arrived(server):
    server.deploy(chain(titled("B"), END, start=START))
    second = send(server, visit(server, "/form/apply"))
    send(server, second)
    server.runtime.upkeep.erase([server.runtime.row(server.runs()[0].id)], "Ops")
    assert heading(send(server, second)) == "Your answers have arrived"


def test_a_runs_key_which_any_reader_is_shown_does_not_lead_to_its_next_page(server):
    server.deploy(chain(titled("B"), start=START))
    second = send(server, visit(server, "/form/apply"))
    key = server.runtime.row(server.runs()[0].id).identity.key
    headers = {"Idempotency-Key": key.split()[-1]}
    reply = server.request("POST", "/form/apply", None, headers, parts=answers("Eve"))
    assert reply.json["formWaitingUrl"] != second.url
    assert len(server.runs()) == 2


def test_a_first_page_that_is_sent_again_after_its_data_has_gone_says_that_it_arrived(server):
    server.deploy(chain(start=START))
    send(server, first := visit(server, "/form/apply"))
    server.runtime.upkeep.erase([server.runtime.row(server.runs()[0].id)], "Ops")
    again = send(server, first)
    assert (again.status, heading(again)) == (410, "Your answers have arrived")


@pytest.mark.parametrize("removal", ["erase", "prune"])
def test_a_reloaded_first_page_knows_that_it_arrived_after_its_run_has_gone(server, removal):
    server.deploy(chain(start=START))
    first = visit(server, "/form/apply")
    _, newer = (send(server, first, name).headers["stepfold-run"] for name in ("Ann", "Anne"))
    assert visit(server, asking_after(first)).headers["stepfold-run"] == newer
    rows = [server.runtime.row(each.id) for each in server.runs()]
    if removal == "erase":
        server.runtime.upkeep.erase(rows, "Ops")
    else:
        list(server.runtime.upkeep.prune(Retention(keep=0), dry_run=False))
    assert heading(visit(server, asking_after(first))) == "Your answers have arrived"


def test_a_form_that_has_been_closed_says_so_in_a_visitors_words(server):
    server.deploy(chain(start=START, id="apply"))
    first = visit(server, "/form/apply")
    complete(server.runtime.workflows.undeploy(["apply"], "Ops"))
    for reply in (visit(server, "/form/apply"), send(server, first)):
        assert (reply.status, "It has been closed" in reply.text) == (404, True)
    assert "No active workflow" in server.request("GET", "/form/apply").json["message"]
