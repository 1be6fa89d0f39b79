"""A person fills in forms in Chromium, on a real server."""

import threading
from pathlib import Path

import pytest

from support import chain, wait_until
from support.browser import chromium, expect
from support.forms import field, form_ending, form_page, form_trigger
from support.http import Server, request_node
from support.server import Served
from support.webhooks import hooked, respond


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser


class Slow(Server):
    """A service for the nodes between pages. Each path answers once it is let through."""

    def __init__(self, *names):
        self.gates = {f"/{name}": threading.Event() for name in names}
        super().__init__(lambda request: {"went_on": self.gates[request.path].wait(60)})

    def node(self, name):
        return request_node(f"{self.url}/{name}") | {"name": f"After {name}"}

    def await_call(self, name):
        wait_until(lambda: any(each.path == f"/{name}" for each in self.requests))

    def let_through(self, name):
        self.gates[f"/{name}"].set()


def submit(page, label, value):
    """Returns at once, while the browser waits for the reply."""
    page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Submit").evaluate("button => button.click()")


def test_a_guarded_form_of_several_pages_with_javascript_off_and_on(stepfold, browser):
    login = {"id": "1", "name": "Staff", "type": "httpBasicAuth"}
    stepfold.file([login | {"data": {"user": "ann", "password": "open sesame"}}], "logins.json")
    stepfold("credentials", "import", "logins.json")
    trigger = form_trigger(
        field("Name", requiredField=True),
        field("Doc", "file"),
        field("Spare", "file"),
        authentication="basicAuth",
        credentials={"httpBasicAuth": login},
    )
    second = form_page(
        "Second",
        field("Note", "textarea", defaultValue="\nkept"),
        field("Sizes", "checkbox", "S", 'M "wide"', "L", requiredField=True),
    )
    ending = form_ending(respondWith="returnBinary", inputDataFieldName="Doc")
    stepfold("deploy", stepfold.file(chain(second, ending, start=trigger)))
    known = {"username": "ann", "password": "open sesame"}

    with Served(stepfold) as server:
        for has_scripts in (False, True):
            page = browser.new_page(java_script_enabled=has_scripts, http_credentials=known)
            posts = []
            page.on("request", lambda each, posts=posts: posts.append(each.method))
            page.goto(f"{server.url}/form/apply?Name=Ann")
            page.get_by_label("Doc").set_input_files(
                {"name": "a.txt", "mimeType": "text/plain", "buffer": b"hi"}
            )
            page.get_by_role("button", name="Submit").click(click_count=2 if has_scripts else 1)
            expect(page.get_by_label("Note")).to_be_visible()
            assert posts.count("POST") == 1

            page.get_by_role("button", name="Submit").click()
            expect(page.get_by_text("This is required.")).to_be_visible()
            page.get_by_label("wide").check()
            page.get_by_label("L", exact=True).check()
            page.get_by_role("button", name="Submit").click()
            with page.expect_download() as download:
                page.get_by_role("link", name="Download a.txt").click()
            assert Path(download.value.path()).read_bytes() == b"hi"

    runs = stepfold.json("runs")
    assert len(runs) == 2
    tasks = stepfold.json("show", runs[-1]["id"])["data"]["resultData"]["runData"]
    first, second = (tasks[name][0]["data"]["main"][0][0]["json"] for name in ("Apply", "Second"))
    assert (first["Name"], first["Spare"]) == ("Ann", None)
    assert (second["Note"], second["Sizes"]) == ("\r\nkept", ['M "wide"', "L"])


def test_three_pages_are_finished_though_the_server_is_killed_after_each_submit(stepfold, browser):
    with Slow("Name", "Town", "Age") as slow, Served(stepfold) as server:
        town, age = (form_page(name, field(name)) for name in ("Town", "Age"))
        said = "={{ $('Apply').item.json.Name }}, {{ $('Town').item.json.Town }}"
        nodes = slow.node("Name"), town, slow.node("Town"), age, slow.node("Age")
        document = chain(
            *nodes, form_ending(completionTitle=said), start=form_trigger(field("Name"))
        )
        stepfold("deploy", stepfold.file(document))
        page = browser.new_page()
        page.goto(f"{server.url}/form/apply")

        for label, value in (("Name", "<i>Ann</i>"), ("Town", "Oslo"), ("Age", "7")):
            is_patient = label == "Town"
            submit(page, label, value)
            slow.await_call(label)
            if is_patient:
                expect(page.get_by_text("are being worked on")).to_be_visible()
            server.kill()
            expect(page.get_by_label(label)).to_have_count(0)
            if is_patient:
                expect(page.get_by_text("Still trying")).to_be_visible()
            slow.let_through(label)
            server.start()
            if not is_patient:
                page.reload()

        expect(page.get_by_role("heading")).to_have_text("<i>Ann</i>, Oslo")
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("<i>Ann</i>, Oslo")
    assert len(stepfold.json("runs")) == 1


def test_a_reload_while_a_node_runs_leads_to_the_page_that_is_due(stepfold, browser):
    with Slow("Name", "Town") as slow, Served(stepfold) as server:
        nodes = slow.node("Name"), form_page("Town", field("Town")), slow.node("Town")
        ending = form_ending(completionTitle="Goodbye")
        stepfold("deploy", stepfold.file(chain(*nodes, ending, start=form_trigger(field("Name")))))
        page = browser.new_page()
        page.goto(f"{server.url}/form/apply")
        tab = page.context.new_cdp_session(page)
        for label in ("Name", "Town"):
            submit(page, label, "same")
            slow.await_call(label)
            tab.send("Page.stopLoading")
            page.reload(wait_until="commit")
            expect(page.get_by_text("are being worked on")).to_be_visible()
            slow.let_through(label)
        expect(page.get_by_role("heading")).to_have_text("Goodbye")
    assert len(stepfold.json("runs")) == 1


def test_back_starts_no_second_run_and_a_marked_field_is_scrolled_to(stepfold, browser):
    boxes = field("Sizes", "checkbox", "Small", "Large", requiredField=True)
    fillers = (field(f"Note {number}", "textarea") for number in range(8))
    stepfold("deploy", stepfold.file(chain(start=form_trigger(field("Name"), *fillers, boxes))))

    def send(page):
        page.get_by_label("Small").check()
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_role("heading")).to_have_text("Thank you")
        return len(stepfold.json("runs"))

    with Served(stepfold) as server:
        for before, has_scripts in ((0, False), (1, True)):
            page = browser.new_page(java_script_enabled=has_scripts)
            page.goto(f"{server.url}/form/apply")
            page.get_by_label("Name").fill("Ann")
            assert send(page) == before + 1
            page.go_back()
            expect(page.get_by_label("Name")).to_have_value("Ann")
            assert send(page) == before + 1

        page.go_back()
        page.get_by_role("link", name="start a new one").click()
        expect(page.get_by_label("Name")).to_have_value("")
        page.get_by_label("Name").fill("Ann")
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_text("This is required.")).to_be_in_viewport()
        expect(page.get_by_label("Small")).to_be_focused()
        assert send(page) == 3


def test_no_page_of_a_workflow_has_the_consoles_origin(stepfold, browser):
    loosened = {"name": "Content-Security-Policy", "value": "sandbox allow-same-origin"}
    pages = {
        "text/html": "<p>Mine</p>",
        "image/svg+xml": '<svg xmlns="http://www.w3.org/2000/svg"/>',
        "application/xhtml+xml": '<html xmlns="http://www.w3.org/1999/xhtml"/>',
    }
    documents = [
        chain(form_ending(respondWith="showText", responseText="Own"), start=form_trigger())
    ]
    for number, (kind, text) in enumerate(pages.items()):
        headers = {
            "responseHeaders": {"entries": [loosened, {"name": "Content-Type", "value": kind}]}
        }
        reply = respond(respondWith="text", responseBody=text, options=headers)
        documents.append(hooked(f"page{number}", reply, mode="responseNode", method="GET"))
    stepfold("deploy", *(stepfold.file(each, f"{n}.json") for n, each in enumerate(documents)))

    with Served(stepfold) as server:
        page = browser.new_page()
        paths = [f"/webhook/page{number}" for number in range(len(pages))]
        for path in (*paths, "/webhook-waiting/none", "/form/none", "/form/apply"):
            page.goto(server.url + path)
            assert page.evaluate("origin") == "null"
        page.get_by_role("button").click()
        expect(page.get_by_text("Own")).to_be_visible()
        assert page.evaluate("origin") == "null"
