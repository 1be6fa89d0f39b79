"""A retry repeats the look-ups that a failed write rests on, and no write that has worked."""

import json
import re
from urllib.parse import unquote

import pytest

from stepfold.audit.verify import verify
from stepfold.nodes.hosted.sheets import WrittenRows
from stepfold.nodes.sdk.json_input import items_from
from support import apps, chain, complete, plan_of, running
from support.apps import SIGNED_IN
from support.hosted import database_with, hosted, run_hosted
from support.hosted_cases import GO_ON
from support.http import Answer, Server
from support.listening import until

pytestmark = pytest.mark.usefixtures("installed")

PETS = [{"pet": "a"}, {"pet": "b"}]
RETRY = {"retryOnFail": True, "maxTries": 2}


def titles(*names):
    return [{"title": name} for name in names]


class Sheet:
    """Its first write of values is turned down, and somebody else changes it meanwhile."""

    def __init__(self, rows, meanwhile):
        self.rows, self.meanwhile = rows, meanwhile

    def __call__(self, request):
        if request.method != "PUT":
            return {
                "sheets": [{"properties": {"sheetId": 0, "title": "Pets"}}],
                "values": self.rows,
            }
        if self.meanwhile:
            self.rows, self.meanwhile = self.meanwhile, None
            return Answer(status=503)
        first = int(re.search(r"!(\d+)", unquote(request.path))[1]) - 1
        self.rows[first : first + len(request.json["values"])] = request.json["values"]
        return {}


def pets(operation):
    schema = [{"id": "name", "displayName": "name", "type": "string"}]
    columns = {
        "mappingMode": "defineBelow",
        "value": {"name": "={{ $json.pet }}"},
        "schema": schema,
    }
    parameters = {
        "operation": operation,
        "documentId": apps.locator("book", "id"),
        "sheetName": apps.locator("Pets"),
        "columns": columns | {"matchingColumns": ["name"]},
    }
    return hosted("googleSheets", 4.5, parameters, "googleSheetsOAuth2Api", **RETRY)


def write_pets(operation, folder):
    return run_hosted(folder, pets(operation), PETS, googleSheetsOAuth2Api=SIGNED_IN)


def test_a_retry_looks_again_and_so_overwrites_no_row_that_was_added_meanwhile(server, tmp_path):
    server.script = sheet = Sheet([["name"], ["Rex"]], [["name"], ["Rex"], ["Tom"]])
    assert write_pets("append", tmp_path).status == "success"
    assert sheet.rows == [["name"], ["Rex"], ["Tom"], ["a"], ["b"]]
    assert [each.method for each in server.requests].count("POST") == 1


def test_a_write_is_not_answered_by_another_after_the_node_has_looked_again(server, tmp_path):
    server.script = sheet = Sheet([["name"], ["a"]], [["name"], ["Tom"]])
    assert write_pets("appendOrUpdate", tmp_path).status == "success"
    assert sheet.rows == [["name"], ["Tom"], ["a"], ["b"]]


def test_a_retry_looks_again_if_the_node_balked_at_what_it_saw(server, tmp_path):
    tabs, sheet = [[]], Sheet([["name"]], None)
    server.script = lambda request: {"sheets": tabs.pop()} if tabs else sheet(request)
    assert write_pets("append", tmp_path).status == "success"
    assert sheet.rows == [["name"], ["a"], ["b"]]


def test_a_retry_repeats_only_the_failed_items_look_up(tmp_path):
    def script(request):
        is_refused = request.method == "PUT" and len(server.requests) == 4
        return Answer(status=409) if is_refused else {"sha": str(len(server.requests))}

    content = {"filePath": "={{ $json.title }}", "fileContent": "x", "commitMessage": "={{ $now }}"}
    with Server(script) as server:
        edit = apps.github("edit", "file", settings=RETRY | GO_ON, **content)
        run_hosted(tmp_path, edit, titles("a", "b", "c"), githubApi=apps.github_token(server))
    sent = [f"{each.method} {each.path[-1]}" for each in server.requests]
    assert sent == [f"{method} {file}" for file in "abcb" for method in ("GET", "PUT")]
    assert server.requests[-1].json["sha"] == "7"


def test_a_node_that_wrote_at_its_first_item_looks_again_for_a_later_one(server, tmp_path):
    sheet = Sheet([["name"], ["Rex"]], [["name", "age"], ["Rex"], ["Tom"]])
    server.script = lambda request: {} if unquote(request.path).endswith("!1:1") else sheet(request)
    parameters = {
        "operation": "appendOrUpdate",
        "documentId": apps.locator("book", "id"),
        "sheetName": apps.locator("Pets"),
        "dataMode": "autoMapInputData",
        "columnToMatchOn": "name",
    }
    write = hosted("googleSheets", 3, parameters, "googleSheetsOAuth2Api", **RETRY)
    items = [{"name": "a", "age": 1}, {"name": "b", "age": 2}]
    run_hosted(tmp_path, write, items, googleSheetsOAuth2Api=SIGNED_IN)
    assert [row[0] for row in sheet.rows] == ["name", "Rex", "Tom", "a", "b"]


def test_an_item_that_fails_before_any_call_repeats_none_of_the_last_ones(tmp_path):
    path = "={{ $json.title || $('Nowhere').item }}"
    content = {"filePath": path, "fileContent": "x", "commitMessage": "={{ $now }}"}
    with Server(lambda _: {"sha": "1"}) as server:
        edit = apps.github("edit", "file", settings=RETRY, **content)
        done = run_hosted(tmp_path, edit, titles("a", ""), githubApi=apps.github_token(server))
    assert "Nowhere" in done.error
    assert [each.method for each in server.requests] == ["GET", "PUT"]


def test_a_get_that_sends_a_message_is_no_look_up(server, tmp_path):
    texts = {"from": "me", "to": "={{ $json.title || $('Nowhere').item }}", "message": "Hi"}
    send = hosted("msg91", 1, texts, "msg91Api", **RETRY)
    done = run_hosted(tmp_path, send, titles("1", ""), msg91Api={"authkey": apps.TOKEN})
    assert "Nowhere" in done.error
    assert [each.method for each in server.requests] == ["GET"]


def test_a_long_list_goes_on_at_the_page_that_failed(tmp_path):
    with Server(
        lambda r: Answer(status=429) if len(server.requests) == 3 else apps.issues(r)
    ) as server:
        every = apps.github(
            "getIssues", "repository", settings=RETRY, returnAll=True, getRepositoryIssuesFilters={}
        )
        assert len(run_hosted(tmp_path, every, githubApi=apps.github_token(server)).json()) == 5
    assert [each.query["page"] for each in server.requests] == ["1", "2", "3", "3"]


def test_the_retry_of_a_canceled_write_goes_where_the_new_look_up_points(server, tmp_path):
    sheet = Sheet([["name"], ["Rex"]], None)
    server.script = lambda r: server.closing.wait() if r.method == "PUT" else sheet(r)

    async def scenario(db):
        async with running(db) as runtime:
            run_id, _ = await runtime.start(plan_of(chain(pets("append"))), items_from(PETS))
            await until(lambda: any(each.method == "PUT" for each in server.requests))
            await runtime.ownership.cancel(run_id)
            await runtime.settled(run_id)
            sheet.rows.append(["Tom"])
            server.script = sheet
            await runtime.repairs.retry(run_id, "the test")
            await runtime.idle()

    complete(scenario(database_with(tmp_path, googleSheetsOAuth2Api=SIGNED_IN)))
    assert sheet.rows == [["name"], ["Rex"], ["Tom"], ["a"], ["b"]]


@pytest.mark.parametrize(
    ("stalled", "has_arrived", "rows"),
    [
        ("POST", False, ["Rex", "Tom", "a", "b"]),
        ("PUT", False, ["Rex", "Tom", "a", "b"]),
        ("PUT", True, ["Rex", "a", "b", "Tom"]),
    ],
)
def test_an_append_overwrites_no_row_that_came_during_the_downtime(
    server, tmp_path, stalled, has_arrived, rows
):
    sheet, cut = Sheet([["name"], ["Rex"]], None), []

    def until_the_stop(request):
        answer = sheet(request) if has_arrived or request.method != stalled else None
        if request.method == stalled:
            cut.append(request)
            server.closing.wait()
        return answer

    async def scenario(db):
        async with running(db) as runtime:
            run_id, _ = await runtime.start(plan_of(chain(pets("append"))), items_from(PETS))
            await until(lambda: cut)
        sheet.rows.append(["Tom"])
        server.script = sheet
        async with running(db) as runtime:
            await runtime.settled(run_id)
            assert verify(runtime.store, run_id).faults == []
            return runtime.row(run_id).summary.status

    server.script = until_the_stop
    assert complete(scenario(database_with(tmp_path, googleSheetsOAuth2Api=SIGNED_IN))) == "success"
    assert [name for (name,) in sheet.rows[1:]] == rows


@pytest.mark.parametrize(
    ("written", "later", "fate"),
    [
        ([["Ann", 1]], [], "in place"),
        ([["Ann", 1]], [["Ann", 1], ["Tom"]], "in place"),
        ([["Ann", 1]], [["Tom", 2], ["Ann", 1]], "moved"),
        ([["Ann", 1]], [["Tom", 1]], "not arrived"),
        ([["Ann", "2027-01-02"]], [["Ann", 46389]], "in place"),
        ([["Ann", "7"]], [["Ann", 5]], "unknown"),
        ([["2027-01-02"]], [[46389]], "unknown"),
    ],
)
def test_the_sheet_shows_what_became_of_rows_in_doubt(written, later, fate):
    body = json.dumps({"range": "Pets!2:2", "values": written}).encode()
    rows = WrittenRows.of("https://sheets.test/v4/spreadsheets/b/values/Pets!2:2", body)
    assert rows.fate(json.dumps({"values": [["name"], *later]}).encode()) == fate
