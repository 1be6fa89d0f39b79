"""Who is led on to a Wait's form, and what becomes of a form that changes while it is open."""

import pytest

from support import chain, complete, node, setter, workflow
from support.forms import BROWSER, Page, answers, field, form_page, form_trigger, form_wait, visit
from support.models import agent, ai_node, attach, chat_model
from support.server import InProcess
from support.webhooks import callback_wait

START = form_trigger(field("Name"))
READ = "={{ $execution.resumeFormUrl }}"


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "db") as server:
        yield server


def post(server, url, parts):
    return server.request("POST", url, None, BROWSER, parts=parts)


def ask(text=READ, name="Ask", **settings):
    return setter(name, {"link": text}) | settings


def wait(name="Wait", **settings):
    return form_wait(name, field("Verdict")) | settings


def beside(reader, *more):
    """The reader is on one branch, and the Wait on another."""
    nodes = [START, reader, wait(position=[0, 0]), *more]
    return workflow(nodes, ["Apply > Ask", "Apply > Wait"])


def code(source):
    return node("Ask", "code", 2, {"jsCode": source}) | BELOW


def with_tool():
    tool = ai_node("Tell", "toolCode", 1.3, {"jsCode": "return $execution.resumeFormUrl"})
    return attach(beside(agent("Hi", name="Ask") | BELOW), "Ask", model=chat_model(), tool=tool)


ABOVE, BELOW = {"position": [0, -500]}, {"position": [0, 500]}
COMPUTED = "return [{json: {link: $execution['resume' + 'FormUrl']}}]"


@pytest.mark.parametrize(
    ("document", "is_led_on"),
    [
        (beside(ask(**ABOVE)), False),
        (beside(ask(**BELOW)), False),
        (beside(ask("={{ JSON.stringify($execution) }}", **BELOW)), False),
        (beside(ask("={{ $execution.resumeUrl.replace('webhook', 'form') }}", **BELOW)), False),
        (beside(code(COMPUTED)), False),
        (beside(code("const {id, ...rest} = $execution; return [{json: rest}]")), False),
        (beside(code("const {id, mode: how} = $execution; return [{json: {id, how}}]")), True),
        (with_tool(), False),
        (beside(ask("={{ $execution.id }} {{ $execution['mode'] }}", **ABOVE)), True),
        (beside(ask(disabled=True)), True),
        (chain(wait(), ask(), wait("Boss"), start=START), True),
        (
            chain(ask("={{ $execution.resumeUrl }}"), wait(), callback_wait("Hook"), start=START),
            True,
        ),
        (
            workflow(
                [START, wait(**ABOVE), ask(**BELOW), wait("Boss")],
                ["Apply > Wait", "Apply > Ask", "Ask > Boss"],
            ),
            True,
        ),
    ],
)
def test_the_submitter_is_led_only_to_a_form_whose_link_goes_to_nobody(server, document, is_led_on):
    server.deploy(document)
    reply = post(server, "/form/apply", answers("Ann"))
    assert server.runs()[0].state.waits[0][0].node == "Wait"
    assert (reply.status, "location" in reply.headers) == (303 if is_led_on else 200, is_led_on)


def test_neither_the_submitter_nor_the_first_approver_is_led_to_the_next_persons_form(server):
    pages = [form_page(name, field("Answer")) for name in ("Second", "Third")]
    server.deploy(chain(ask(), *pages, wait("Boss"), wait("Finance"), start=START))
    own = [post(server, "/form/apply", answers("Ann")).headers["location"]]
    own.append(post(server, own[0], answers("same")).headers["location"])
    assert post(server, own[1], answers("same")).status == 200
    for url in own:
        assert "Thank you" in visit(server, url).text
        assert post(server, url, answers("approved")).status == 409

    stored = server.runs()[0].json("Ask")[0]["link"]
    assert post(server, stored, answers("approved")).status == 200
    assert server.runs()[0].state.waits[0][0].node == "Finance"


@pytest.mark.parametrize("notice", ["already been used, on 20", "ran out on 20"])
def test_a_form_says_that_its_link_has_served_an_earlier_wait(server, notice):
    server.deploy(chain(ask(), wait("Boss"), wait("Finance"), start=START))
    post(server, "/form/apply", answers("Ann"))
    link = (run := server.runs()[0]).json("Ask")[0]["link"]
    assert "new request" not in server.request("GET", link).text
    if "used" in notice:
        post(server, link, answers("approved"))
    else:
        complete(server.runtime.repairs.resume(run.id, now=True))
    server.runs()
    assert notice in server.request("GET", link).text
    assert post(server, link, filled(server, link, "approved")).status == 200
    assert server.runs()[0].status == "success"


def filled(server, url, *values):
    """What the page would send, with those values in its first fields."""
    entered = dict(Page(server.request("GET", url).text).entered())
    return [*(entered | dict(answers(*values))).items()]


def test_answers_follow_their_fields_when_a_redeploy_reorders_them(server):
    fields = [field("Name"), field("Town"), field("Doc", "file")]
    server.deploy(chain(start=form_trigger(*fields)))
    entered = filled(server, "/form/apply", "Ann", "Oslo")
    server.deploy(chain(start=form_trigger(field("", "html", html="Hi"), *reversed(fields))))
    assert post(server, "/form/apply", [*entered, ("field-2", b"hi", "a", "a/b")]).status == 200
    [item] = server.runs()[0].json()
    assert (item["Name"], item["Town"], item["Doc"][0]["size"]) == ("Ann", "Oslo", 2)


@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ([field("City"), field("Name")], {"City": "", "Name": "Ann"}),
        ([field("Name")], {"Name": "Ann"}),
        ([field("Town", "email"), field("Name")], {"Town": "", "Name": "Ann"}),
        (
            [
                field("Age", defaultValue="7"),
                field("Name"),
                field("Town"),
                field("Pin", "password"),
            ],
            {"Age": "7", "Name": "Ann", "Town": "<Oslo>", "Pin": ""},
        ),
    ],
    ids=["renamed", "removed", "retyped", "added"],
)
def test_a_form_that_asks_something_else_now_says_so_and_keeps_what_was_typed(
    server, fields, stored
):
    server.deploy(chain(start=form_trigger(field("Name"), field("Town"), field("Pin", "password"))))
    entered = filled(server, "/form/apply", "Ann", "<Oslo>", "hush")
    server.deploy(chain(start=form_trigger(*fields)))
    reply = post(server, "/form/apply", entered)
    assert (reply.status, "has changed" in reply.text, server.runs()) == (409, True, [])
    assert ("&lt;Oslo&gt;" in reply.text, "hush" in reply.text) == (True, False)
    assert post(server, "/form/apply", Page(reply.text).entered()).status == 200
    assert server.runs()[0].json()[0].items() >= stored.items()


def test_a_page_that_was_sent_before_the_change_is_not_asked_for_again(server):
    server.deploy(chain(start=START))
    entered = filled(server, "/form/apply", "Ann")
    post(server, "/form/apply", entered)
    server.deploy(chain(start=form_trigger(field("Surname"))))
    assert (post(server, "/form/apply", entered).status, len(server.runs())) == (200, 1)


def test_a_label_that_differs_each_time_is_no_change(server):
    server.deploy(chain(start=form_trigger(field("=Number {{ Math.random() }}"))))
    assert post(server, "/form/apply", filled(server, "/form/apply", "7")).status == 200
    assert post(server, "/form/apply", [("layout", "[")]).status == 400


def test_a_wait_keeps_the_fields_that_it_showed_when_its_run_is_moved(server):
    def asking(*labels):
        return chain(form_wait("Wait", *map(field, labels)), start=START, id="asking")

    server.deploy(asking("Town", "Street"))
    url = post(server, "/form/apply", answers("Ann")).headers["location"]
    entered = filled(server, url, "Oslo", "Kaia")
    server.deploy(asking("Street", "Floor", "Town"))
    program = server.runtime.services.deployments.program("asking")
    complete(server.runtime.repairs.move(server.runs()[0].id, program, "test"))
    assert post(server, url, entered).status == 200
    assert server.runs()[0].json()[0].items() >= {"Town": "Oslo", "Street": "Kaia"}.items()
