"""A person fills in forms in Chromium, on a real server."""

from pathlib import Path

from support import chain
from support.browser import chromium, expect
from support.forms import field, form_ending, form_page, form_trigger
from support.server import Served


def test_a_guarded_form_of_several_pages_with_javascript_off_and_on(stepfold):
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

    with Served(stepfold) as server, chromium() as browser:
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
