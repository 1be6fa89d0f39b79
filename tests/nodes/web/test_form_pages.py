"""Forms that a run waits for: further pages, endings and approvals."""

from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepfold.nodes.sdk.json_input import callback_from
from support import chain, complete, node, run, setter, workflow
from support.forms import (
    BROWSER,
    Page,
    answers,
    field,
    form_ending,
    form_page,
    form_trigger,
    form_wait,
)
from support.server import InProcess, send, webhook

LINK = setter("Link", {"link": "={{ $execution.resumeFormUrl }}"})
START = form_trigger(field("Name"), options={"buttonLabel": "Onward"})


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "db") as server:
        yield server


def submit(server, url, *values, headers=BROWSER):
    return server.request("POST", url, None, headers, parts=answers(*values))


def link_of(server):
    return server.runs()[0].json("Link")[0]["link"]


def test_pages_follow_one_another_and_end_with_the_ending(server):
    second = form_page("Second", field("Town"), options={"formTitle": "=Hello {{ $json.Name }}"})
    ending = form_ending(
        completionTitle="Done", completionMessage="=<b>{{ $json.Age }}</b><script>"
    )
    server.deploy(chain(second, form_page("Third", field("Age", "number")), ending, start=START))

    url = submit(server, "/form/apply?Town=Oslo", "Ann").headers["location"]
    shown = server.request("GET", url).text
    assert "<h1>Hello Ann</h1>" in shown
    assert ">Onward</button>" in shown
    reply = server.request("POST", url, None, BROWSER, parts=Page(shown).entered())
    assert reply.status == 303
    assert "<h1>Apply</h1>" in server.request("GET", reply.headers["location"]).text
    last = submit(server, reply.headers["location"], "7").text
    assert ("<b>7</b>" in last, len(Page(last).all("script"))) == (True, 1)

    [finished] = server.runs()
    assert finished.json("Second")[0]["Town"] == "Oslo"
    assert finished.json() == finished.json("Third")


def test_a_page_that_is_sent_twice_at_once_and_again_does_not_answer_the_next(server):
    pages = (form_page(name, field("Answer")) for name in ("Second", "Third"))
    server.deploy(chain(*pages, start=START))
    url = submit(server, "/form/apply", "Ann", headers={}).json["formWaitingUrl"]

    def twice():
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda _: send("POST", url, parts=answers("yes")).status, "12"))

    assert sorted(server.meanwhile(twice)) == [200, 409]
    assert submit(server, url, "yes", headers={}).status == 409
    assert submit(server, url, "no").status == 409
    [waiting] = server.runs()
    assert (waiting.status, waiting.order) == ("waiting", ["Apply", "Second"])


def test_a_first_page_that_is_sent_twice_leads_to_the_same_second_page(server):
    server.deploy(chain(form_page("Second", field("Answer")), start=START))
    entered = Page(server.request("GET", "/form/apply").text).entered()
    one, two = (server.request("POST", "/form/apply", None, BROWSER, parts=entered) for _ in "12")
    assert (two.status, two.headers["Location"]) == (303, one.headers["Location"])
    assert len(server.runs()) == 1


def test_a_used_link_gives_a_browser_a_page_and_a_script_json(server):
    server.deploy(chain(LINK, form_wait("Approve", field("Verdict")), start=webhook()))
    server.request("POST", "/webhook/hook")
    url = link_of(server)
    submit(server, url, "yes")
    assert server.runs()[0].status == "success"

    page = server.request("GET", url, None, BROWSER)
    assert (page.status, page.headers.get_content_type()) == (409, "text/html")
    assert "that answer counted" in page.text
    assert server.request("GET", url).json == {"code": 409, "message": "The run is over"}


@pytest.mark.parametrize("page", [form_page, form_wait])
def test_the_operators_list_gives_a_page_an_item_for_each_element(server, page):
    server.deploy(chain(page("Second", field("Answer")), start=START))
    submit(server, "/form/apply", "Ann")
    data = [{"Answer": "yes"}]
    complete(server.runtime.repairs.resume(server.runs()[0].id, items=callback_from(data)))
    assert server.runs()[0].json("Second") == data


def test_in_a_loop_with_one_link_a_page_answers_only_the_wait_that_showed_it(server):
    nodes = [webhook(), LINK, form_wait("Approve", field("Verdict", defaultValue="yes"))]
    server.deploy(workflow(nodes, ["Webhook > Link", "Link > Approve", "Approve > Approve"]))
    server.request("POST", "/webhook/hook")
    url = link_of(server)

    for approvals in (1, 2):
        entered = Page(server.request("GET", f"{url}&field-0=yes").text).entered()
        for status in (200, 409):
            assert server.request("POST", url, None, BROWSER, parts=entered).status == status
            assert server.runs()[0].order.count("Approve") == approvals


def test_a_link_that_is_opened_early_waits_for_its_form_and_takes_no_answer(server):
    pause = node("Pause", "wait", 1.1, {"amount": 1, "unit": "days"})
    server.deploy(chain(LINK, pause, form_wait("Approve", field("Verdict")), start=webhook()))
    server.request("POST", "/webhook/hook")
    url = link_of(server)

    assert {"http-equiv": "refresh", "content": "2"} in Page(server.request("GET", url).text).all(
        "meta"
    )
    assert submit(server, url, "yes").status == 409
    complete(server.runtime.repairs.resume(server.runs()[0].id, now=True))
    assert server.runs()[0].state.waits[0][0].node == "Approve"


@pytest.mark.parametrize("is_link_sent", [False, True])
def test_a_wait_is_the_next_page_unless_its_link_goes_to_someone(server, is_link_sent):
    approve = form_wait("Approve", field("Verdict"), options={"webhookSuffix": "boss"})
    server.deploy(chain(LINK if is_link_sent else node("On"), approve, start=START))
    reply = submit(server, "/form/apply", "Ann")
    if is_link_sent:
        assert (reply.status, "signature" in reply.text) == (200, False)
    url = f"{link_of(server)}/boss" if is_link_sent else reply.headers["location"]
    assert "has been recorded" in submit(server, url, "yes").text
    assert server.runs()[0].json()[0]["Verdict"] == "yes"


def test_fields_can_be_written_as_json_with_expressions(server):
    written = """=[
        {fieldLabel: "For {{ $json.Name }}", fieldType: "radio",
         fieldOptions: {{ [{option: "a"}] }} },
        {"fieldLabel": "File", "fieldType": "file", "requiredField": true},
    ]"""
    server.deploy(chain(form_page("Second", defineForm="json", jsonOutput=written), start=START))
    url = submit(server, "/form/apply", "Ann").headers["location"]
    assert submit(server, url, '["a"]').status == 422
    submit(server, url, '["a"]', (b"hi", "a.txt", "text/plain"))
    [item] = server.runs()[0].items()
    assert (item["json"]["For Ann"], item["json"]["File"]["size"]) == ("a", 2)
    assert b64decode(item["binary"]["File"]["data"]) == b"hi"


def in_json(written):
    return form_page("Second", defineForm="json", jsonOutput=written)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (chain(in_json("{"), start=START), "not a JSON array"),
        (chain(in_json("[1]"), start=START), "Field 1 of the form is the number 1"),
        (chain(in_json('[{}, {"label": "a"}]'), start=START), "Field 2 of the form has the unk"),
        (chain(in_json('[{"fieldType": "time"}]'), start=START), "'time' is not supported"),
        (chain(form_page("Second")), "No Form Trigger"),
        (chain(form_ending(), form_page("Second"), start=START), "after this ending"),
        (chain(form_ending(respondWith="returnBinary"), start=START), "in the field 'data'"),
        (chain(form_ending(respondWith="redirect", redirectUrl="file:///a"), start=START), "web"),
    ],
)
def test_a_page_that_cannot_be_shown_fails_its_node(document, cause):
    assert cause in run(document).error


def test_an_ending_redirects_shows_its_own_html_or_offers_an_earlier_file(server):
    def ended(**parameters):
        forget = node("Forget", "set", 3.4)
        trigger = form_trigger(field("Doc", "file"))
        server.deploy(chain(forget, form_ending(**parameters), start=trigger))
        return submit(server, "/form/apply", (b"hi", "a.txt", "text/plain"))

    moved = ended(respondWith="redirect", redirectUrl="a.test/done")
    assert (moved.status, moved.headers["location"]) == (303, "https://a.test/done")
    assert ended(respondWith="showText", responseText="<h1>Mine</h1>").text == "<h1>Mine</h1>"
    [link] = Page(ended(respondWith="returnBinary", inputDataFieldName="Doc").text).all("a")
    assert (link["download"], link["href"]) == ("a.txt", "data:text/plain;base64,aGk=")
    assert [each.status for each in server.runs()] == ["success"] * 3


def test_a_page_whose_time_is_up_passes_its_items_on():
    page = form_page("Second", limitWaitTime=True, resumeAmount=0.5, resumeUnit="minutes")
    assert run(chain(page, start=START), [{"Name": "Ann"}]).json() == [{"Name": "Ann"}]
