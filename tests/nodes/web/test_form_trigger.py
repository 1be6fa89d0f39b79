"""A form's first page: what it shows, what it refuses, and the item that it gives."""

from base64 import b64decode, b64encode
from datetime import datetime

import pytest

from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.program import Program
from support import chain, complete, node
from support.deployed import deploy
from support.forms import BROWSER, Page, answers, field, form_trigger
from support.server import InProcess

FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "a private cause"})
EVERY_KIND = (
    field("Name"),
    field("Age", "number"),
    field("Mail", "email"),
    field("Word", "password"),
    field("Note", "textarea"),
    field("Day", "date"),
    field("Pick", "dropdown", "a", "b"),
    field("Boxes", "checkbox", "a", "b"),
    field("Radio", "radio", "a", "b"),
    field("My files", "file"),
    field("One", "file", multipleFiles=False),
    field("Stale", "hiddenField", fieldName="source", fieldValue="ad"),
    field("", "html", elementName="terms", html="<b>{{ 1 + 1 }}</b>"),
    field("", "html", html="<hr>"),
)


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "stepfold.db") as server:
        yield server


def submit(server, *values, headers=None, path="/form/apply"):
    return server.request("POST", path, None, headers, parts=answers(*values) or [("", "")])


def submitted(server):
    json = server.runs()[-1].json("Apply")[0]
    assert json.pop("formMode") == "production"
    assert datetime.fromisoformat(json.pop("submittedAt")).tzinfo
    return json


def test_each_kind_of_field_gives_the_value_that_it_does_in_n8n(server):
    server.deploy(chain(start=form_trigger(*EVERY_KIND)))
    texts = (" Ann ", "4.50", " a@b.co ", " pw ", "1\r\n2 ", "2030-03-09", "b", '["b"]', '["a"]')
    parts = answers(*texts, (b"hi", "a.txt", "text/plain"), (b"{}", "b.json", "text/json"), "ad")
    parts.append(("field-9", b"1,2", "c.csv", "text/csv"))
    assert server.request("POST", "/form/apply?x=1&x=2", parts=parts).json == {"status": 200}

    assert submitted(server) == {
        "Name": "Ann",
        "Age": 4.5,
        "Mail": "a@b.co",
        "Word": " pw ",
        "Note": "1\r\n2 ",
        "Day": "2030-03-09",
        "Pick": "b",
        "Boxes": ["b"],
        "Radio": "a",
        "My files": [
            {"filename": "a.txt", "mimetype": "text/plain", "size": 2},
            {"filename": "c.csv", "mimetype": "text/csv", "size": 3},
        ],
        "One": {"filename": "b.json", "mimetype": "text/json", "size": 2},
        "source": "ad",
        "terms": "<b>2</b>",
        "formQueryParameters": {"x": ["1", "2"]},
    }
    files = server.runs()[0].items("Apply")[0]["binary"]
    contents = {name: b64decode(file["data"]) for name, file in files.items()}
    assert contents == {"My_files_0": b"hi", "My_files_1": b"1,2", "One": b"{}"}


def test_any_other_kind_of_field_is_an_input_of_that_type(server):
    fields = field("Site", "url"), field("Who", "string", requiredField=True), field("Odd", '"><b>')
    server.deploy(chain(start=form_trigger(*fields)))
    page = server.request("GET", "/form/apply").text
    assert 'type="url"' in page
    assert "<b>" not in page
    assert submit(server, "https://a.example", "", "x").status != 200
    assert submit(server, "https://a.example", " Ann ", "x").status == 200
    assert submitted(server) == {"Site": "https://a.example", "Who": " Ann ", "Odd": "x"}


def test_a_page_that_is_sent_as_it_came_gives_the_empty_values_of_n8n(server):
    server.deploy(chain(start=form_trigger(*EVERY_KIND)))
    entered = Page(server.request("GET", "/form/apply").text).entered()
    assert server.runs() == []
    server.request("POST", "/form/apply", parts=[*entered, ("field-4", ""), ("field-6", "")])
    assert submitted(server) == dict.fromkeys(
        ("Name", "Mail", "Word", "Note", "Day", "Pick"), ""
    ) | {
        "Age": 0,
        "Boxes": [],
        "My files": None,
        "One": None,
        "source": "ad",
        "terms": "<b>2</b>",
    }


@pytest.mark.parametrize(
    ("version", "path", "name", "offset", "several"),
    [
        (1, "/webhook/old/n8n-form", "Label", "Z", True),
        (2, "/form/old", "Label", "Z", True),
        (2.1, "/form/old", "Label", "+09:00", True),
        (2.2, "/form/new", "Label", "+09:00", True),
        (2.3, "/form/new", "Label", "+09:00", False),
        (2.4, "/form/new", "name", "+09:00", False),
        (2.6, "/form/new", "name", "+09:00", False),
    ],
)
def test_what_differs_between_versions(server, version, path, name, offset, several):
    chosen = field("Label", "dropdown", "a", fieldName="name", multiselect=True)
    trigger = form_trigger(chosen, version=version, path="old", options={"path": "new"})
    complete(deploy(server.runtime, chain(start=trigger, settings={"timezone": "Asia/Tokyo"})))
    assert submit(server, "a", path=path).status == 200
    [json] = server.runs()[0].json()
    assert json[name] == (["a"] if several else "a")
    assert json["submittedAt"].endswith(offset)


@pytest.mark.parametrize("written", ["dd/mm/yyyy", "dd/MM/yyyy"])
def test_a_date_has_its_month_however_the_format_writes_it(server, written):
    server.deploy(chain(start=form_trigger(field("Day", "date", formatDate=written))))
    submit(server, "2030-03-09")
    assert submitted(server) == {"Day": "09/03/2030"}


def test_files_whose_labels_give_one_key_are_both_kept(server):
    server.deploy(chain(start=form_trigger(field("写真", "file"), field("書類", "file"))))
    submit(server, (b"1", "a.png", "image/png"), (b"2", "b.pdf", "application/pdf"))
    files = server.runs()[0].items()[0]["binary"]
    assert [file["fileName"] for file in files.values()] == ["a.png", "b.pdf"]


def test_fields_with_one_label_are_all_kept_and_the_last_has_the_key_as_in_n8n(server):
    labels = ("Mail", "Mail_1", "Mail", "Mail", "formMode")
    server.deploy(chain(start=form_trigger(*(field(each, "number") for each in labels))))
    assert [*submit(server, "x", "2", "3", "x").json["fields"]] == ["Mail_2", "Mail"]
    submit(server, *"12345")
    assert submitted(server) == {"Mail_2": 1, "Mail_1": 2, "Mail_3": 3, "Mail": 4, "formMode_1": 5}


def test_optional_boxes_can_be_left_blank_however_many_are_asked_for(server):
    exact = field("Exact", "checkbox", "a", "b", limitSelection="exact", numberOfSelections=2)
    some = field("Some", "checkbox", "a", "b", limitSelection="range", minSelections=1)
    server.deploy(chain(start=form_trigger(exact, some)))
    submit(server, "[]", "[]")
    assert submitted(server) == {"Exact": [], "Some": []}


def test_the_server_checks_every_answer_and_starts_no_run(server):
    required, two = {"requiredField": True}, {"limitSelection": "exact", "numberOfSelections": 2}
    cases = [
        (field("Missing", **required), None, "required"),
        (field("Blank", "textarea", **required), " \r\n", "required"),
        (field("No file", "file", **required), "just text", "required"),
        (field("No box", "checkbox", "a", **required), "[]", "required"),
        (field("Number", "number"), "Infinity", "number"),
        (field("Mail", "email"), "nobody", "email"),
        (field("Day", "date"), "2030-02-30", "date"),
        (field("Pick", "dropdown", "a"), "z", "options"),
        (field("Boxes", "checkbox", "a"), '["a", {}]', "options"),
        (field("Twice", "checkbox", "a"), '["a", "a"]', "options"),
        (field("Radio", "radio", "a", "b"), '["a", "b"]', "at most 1"),
        (field("Exact", "checkbox", "a", "b", **two), '["a"]', "Choose 2, or none."),
        (field("Exact too", "checkbox", "a", "b", **two, **required), '["a"]', "Choose 2."),
        (field("Range", "checkbox", "a", "b", limitSelection="range"), '["a", "b"]', "at most 1"),
    ]
    server.deploy(chain(start=form_trigger(*(each for each, _, _ in cases))))
    reply = submit(server, *(value for _, value, _ in cases))
    assert reply.status == 422
    for each, _, fault in cases:
        assert fault in reply.json["fields"][each["fieldLabel"]]
    assert server.request("POST", "/form/apply", json={}).status == 415
    assert server.runs() == []


def test_a_browser_gets_its_answers_back_with_the_faults_but_not_its_password(server):
    fields = field("Age", "number"), field("Word", "password"), field("Boxes", "checkbox", "a", "b")
    server.deploy(chain(start=form_trigger(*fields)))
    reply = submit(server, "old", "secret", '["b"]', headers=BROWSER)
    assert (reply.status, "Enter a number." in reply.text) == (422, True)
    assert [value for _, value in Page(reply.text).entered()][:4] == ["old", "", "[]", '["b"]']


def test_a_page_that_is_sent_twice_starts_one_run_unless_its_answers_have_changed(server):
    server.deploy(chain(start=form_trigger(field("Name"), field("Photo", "file"))))
    first, second = (dict(Page(server.request("GET", "/form/apply").text).entered()) for _ in "12")
    for page, name, photo, runs in (
        (first, "Ann", b"1", 1),
        (first, "Ann", b"1", 1),
        (first, "Bo", b"1", 2),
        (first, "Bo", b"2", 3),
        (second, "Ann", b"1", 4),
    ):
        parts = [*answers(name, (photo, "a.png", "image/png")), ("turn", page["turn"])]
        reply = server.request("POST", "/form/apply", None, BROWSER, parts=parts)
        assert (reply.status, "Thank you" in reply.text, len(server.runs())) == (200, True, runs)


def test_the_query_fills_in_fields_before_their_defaults(server):
    fields = (
        field("Name", defaultValue="Bo"),
        field("Town", defaultValue="Oslo"),
        field("Day", "date", defaultValue="2030-03-09T00:00:00"),
        field("Pick", "dropdown", "a", "b"),
        field("Boxes", "checkbox", "a", "b", "ab", defaultValue="a, b"),
        field("", "hiddenField", fieldName="source", fieldValue="ad"),
    )
    server.deploy(chain(start=form_trigger(*fields)))
    page = Page(server.request("GET", "/form/apply?Name=Ann&Pick=b&source=mail").text)
    server.request("POST", "/form/apply", parts=page.entered())
    assert submitted(server) == {
        "Name": "Ann",
        "Town": "Oslo",
        "Day": "2030-03-09",
        "Pick": "b",
        "Boxes": ["a", "b"],
        "source": "mail",
    }


def test_text_stays_text_and_html_keeps_only_what_is_harmless(server):
    markup = "\"'></textarea></title></style><script>go()</script><img src=/a.png onerror=go()>"
    html = f'{markup}<a href="javascript:go()">a</a><iframe src="/v"></iframe><input name="turn">'
    fields = [field(markup, kind, markup, placeholder=markup) for kind in ("text", "textarea")]
    fields += [field(markup, kind, markup) for kind in ("dropdown", "radio")]
    options = {"buttonLabel": markup, "customCss": markup}
    trigger = form_trigger(
        *({**each, "defaultValue": markup} for each in fields),
        field("", "html", html=html),
        formTitle=markup,
        formDescription=rf"<b>one</b>\ntwo{html}",
        options=options,
    )
    server.deploy(chain(start=trigger))
    reply = server.request("GET", "/form/apply")

    page = Page(reply.text)
    assert (len(page.all("script")), page.all("img")) == (1, [{"src": "/a.png"}] * 2)
    assert [each.get("href") for each in page.all("a")] == [None] * 2
    assert page.all("iframe") == [{"src": "/v", "sandbox": ""}] * 2
    assert [name for name, _ in page.entered()].count("turn") == 1
    assert page.entered()[0] == ("field-0", markup)
    assert "<b>one</b>\ntwo" in reply.text
    assert "script-src 'sha256-" in reply.headers["content-security-policy"]
    assert reply.headers["referrer-policy"] == "no-referrer"


def respond(kind, **parameters):
    return node("Respond", "respondToWebhook", 1.1, {"respondWith": kind} | parameters)


def ends_with(**values):
    return {"options": {"respondWithOptions": {"values": values}}}


@pytest.mark.parametrize(
    ("parameters", "after", "status", "shown"),
    [
        ({}, FAIL, 200, "has been recorded"),
        (ends_with(formSubmittedText="<Merci>"), FAIL, 200, "&lt;Merci&gt;"),
        (ends_with(respondWith="redirect", redirectUrl="a.test/b"), FAIL, 303, "https://a.test/b"),
        ({"responseMode": "lastNode"}, node("Fine"), 200, "has been recorded"),
        ({"responseMode": "lastNode"}, FAIL, 500, "could not be processed"),
        ({"responseMode": "responseNode"}, respond("text", responseBody="<i>Hi"), 200, "<i>Hi"),
        ({"responseMode": "responseNode"}, respond("noData"), 200, "has been recorded"),
        ({"responseMode": "responseNode"}, respond("redirect", redirectURL="/on"), 303, "/on"),
        (
            {"responseMode": "responseNode"},
            respond("json", responseBody='{"formSubmittedText": "Got it"}'),
            200,
            ">Got it<",
        ),
        ({"responseMode": "responseNode"}, node("None responds"), 500, "Respond to Webhook"),
    ],
)
def test_what_a_browser_is_told(server, parameters, after, status, shown):
    server.deploy(chain(after, start=form_trigger(version=2.1, **parameters)))
    reply = submit(server, headers=BROWSER)
    assert reply.status == status
    assert shown in reply.headers.get("location", reply.text)
    assert "a private cause" not in reply.text


def test_a_password_guards_both_the_page_and_its_answers_and_stays_out_of_the_item(
    stepfold, server
):
    login = {"id": "1", "name": "Staff", "type": "httpBasicAuth"}
    stepfold.file([login | {"data": {"user": "ann", "password": "open sesame"}}], "logins.json")
    stepfold("credentials", "import", "logins.json")
    trigger = form_trigger(
        authentication="basicAuth",
        options={"showHeaders": True},
        credentials={"httpBasicAuth": login},
    )
    server.deploy(chain(start=trigger))

    for refused in (server.request("GET", "/form/apply"), submit(server)):
        assert (refused.status, refused.headers["www-authenticate"][:5]) == (401, "Basic")
    secret = b64encode(b"ann:open sesame").decode()
    assert submit(server, headers={"Authorization": f"Basic {secret}"}).status == 200
    assert len(server.runs()) == 1
    assert secret not in submitted(server)["headers"]["authorization"]


@pytest.mark.parametrize(
    ("trigger", "cause"),
    [
        (form_trigger(version=2.6, authentication="n8nUserAuth"), "'n8nUserAuth' is not supported"),
        (form_trigger(options={"madeUp": True}), "options.madeUp is not supported"),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(trigger, cause):
    program = Program(read_workflow(chain(start=trigger), "test").workflow)
    [problem] = program.problems(program.triggers(), listening=True)
    assert cause in problem
