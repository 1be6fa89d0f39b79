"""What HTTP Request sends, and the items that it makes of replies."""

import base64

import pytest

from support import chain, code, node, run, run_node
from support.http import Answer, pairs, redirect, request_node

FILE = code(
    "File", "return {json: {}, binary: {data: {data: 'AP8=', mimeType: 'image/png'}}}", True
)


def reading(**options):
    return {"response": {"response": options}}


def paging(**options):
    return {"pagination": {"pagination": options}}


def listed(*entries):
    return [{"name": name, "value": value} for name, value in entries]


@pytest.mark.parametrize(
    ("version", "options", "target"),
    [
        (4.2, {}, "/?own=1&a=2&n=NaN"),
        (4.3, {}, "/?own=1&a%5B0%5D=x%20y&a%5B1%5D=2&n=NaN"),
        (4.3, {"queryParameterArrays": "repeat"}, "/?own=1&a=x%20y&a=2&n=NaN"),
        (4.3, {"queryParameterArrays": "brackets"}, "/?own=1&a%5B%5D=x%20y&a%5B%5D=2&n=NaN"),
    ],
)
def test_a_query_is_added_to_the_urls_own(server, version, options, target):
    query = listed(("a", "={{ $json.no }}"), ("a", "x y"), ("a", 2), ("n", "={{ 0 / 0 }}"))
    parameters = {"sendQuery": True, "queryParameters": {"parameters": query}, "options": options}
    run_node(request_node(f"{server.url}/?own=1", version, **parameters))
    assert server.requests[0].target == target


FIELDS = {"bodyParameters": pairs(**{"a.b": "={{ [1] }}"})}


@pytest.mark.parametrize(
    ("version", "parameters", "content_type", "body"),
    [
        (3, FIELDS, "application/json", b'{"a.b":[1]}'),
        (4, FIELDS, "application/json", b'{"a":{"b":[1]}}'),
        (4, {"specifyBody": "json", "jsonBody": "[ 1 ]"}, "application/json", b"[1]"),
        (
            4,
            FIELDS | {"contentType": "form-urlencoded"},
            "application/x-www-form-urlencoded",
            b"a.b%5B0%5D=1",
        ),
        (
            4,
            {"contentType": "raw", "rawContentType": "text/xml", "body": "<a/>"},
            "text/xml",
            b"<a/>",
        ),
        (4, {"contentType": "binaryData", "inputDataFieldName": "data"}, "image/png", b"\0\xff"),
    ],
)
def test_each_kind_of_body(server, version, parameters, content_type, body):
    run(chain(FILE, request_node(server.url, version, method="PUT", sendBody=True, **parameters)))
    [request] = server.requests
    assert (request.headers["content-type"], request.body) == (content_type, body)


def test_a_multipart_body_holds_files_and_text(server):
    file = {"parameterType": "formBinaryData", "name": "up", "inputDataFieldName": "data"}
    body = {"parameters": [file, *listed(("note", "é"))]}
    form = {"sendBody": True, "contentType": "multipart-form-data", "bodyParameters": body}
    run(chain(FILE, request_node(server.url, method="POST", **form)))
    assert server.requests[0].parts == [("up", "file", b"\0\xff"), ("note", None, "é".encode())]


def test_version_1_sends_its_own_kind_of_parameters(server):
    parameters = {
        "requestMethod": "POST",
        "queryParametersUi": {"parameter": listed(("a", "1"), ("a", "2"))},
        "bodyParametersUi": {"parameter": listed(("b", "x y"))},
        "options": {"useQueryString": True, "bodyContentType": "form-urlencoded"},
    }
    run_node(request_node(server.url, 1, **parameters))
    assert [(each.target, each.form) for each in server.requests] == [("/?a=1&a=2", {"b": "x y"})]


def test_parameters_that_the_editor_hides_count_for_nothing(server):
    hidden = {"sendBody": False, "specifyBody": "json", "jsonBody": "={{ $('Gone').item }}"}
    fetch = request_node(server.url, method="POST", options={"splitIntoItems": True}, **hidden)
    assert run_node(fetch).json()[0]["body"] == ""


@pytest.mark.parametrize(
    ("content_type", "body", "options", "items"),
    [
        ("application/json", b'[{"a": 1}, null, 2]', {}, [{"a": 1}, {}, 2]),
        ("application/json", b"", {}, [{}]),
        ("text/plain; charset=latin-1", b"gr\xfc\xdf", {}, [{"data": "grüß"}]),
        ("text/plain", b'{"a": 1}', reading(responseFormat="json"), [{"a": 1}]),
        (
            "application/json",
            b'{"a": 1}',
            reading(responseFormat="text", outputPropertyName="out"),
            [{"out": '{"a":1}'}],
        ),
    ],
)
def test_a_reply_is_read_by_its_type_or_as_asked(server, content_type, body, options, items):
    server.script = lambda _: Answer(body, headers={"Content-Type": content_type})
    assert run_node(request_node(server.url, options=options)).json() == items


def test_a_download_is_a_file_with_the_name_that_was_offered(server):
    headers = {"Content-Type": "image/png", "Content-Disposition": 'inline; filename="../a.png"'}
    server.script = lambda _: Answer(b"\0\xff", headers=headers)
    [item] = run_node(request_node(server.url), [{"kept": 1}]).items()
    file = item["binary"]["data"]
    assert (item["json"], file["fileName"]) == ({"kept": 1}, "a.png")
    assert base64.b64decode(file["data"]) == b"\0\xff"


def test_never_error_gives_any_status_as_a_full_response(server):
    server.script = lambda _: Answer({"why": "gone"}, 404)
    options = reading(fullResponse=True, neverError=True)
    [reply] = run_node(request_node(server.url, options=options)).json()
    assert (reply["statusCode"], reply["body"]) == (404, {"why": "gone"})


@pytest.mark.parametrize(("version", "status"), [(1, "success"), (3, "error"), (4, "success")])
def test_whether_redirects_are_followed_depends_on_the_version(server, version, status):
    server.script = lambda request: redirect("/new") if request.path == "/" else {}
    assert run_node(request_node(server.url, version)).status == status


@pytest.mark.parametrize(
    "end",
    [
        {},
        {"paginationCompleteWhen": "other", "completeExpression": "={{ !$response.body[0] }}"},
        {"limitPagesFetched": True, "maxRequests": 3},
    ],
)
def test_pages_are_fetched_until_the_end(server, end):
    server.script = lambda request: [request.query] if int(request.query["p"]) < 2 else []
    options = paging(parameters=pairs(p="={{ $pageCount }}"), **end)
    assert run_node(request_node(server.url, options=options)).json() == [{"p": "0"}, {"p": "1"}]
    assert len(server.requests) == 3


def test_paging_that_makes_no_progress_is_stopped(server):
    server.script = lambda _: [1]
    options = paging(parameters=pairs(p="={{ $pageCount }}"))
    assert "5 pages in a row" in run_node(request_node(server.url, options=options)).error


@pytest.mark.parametrize("on_error", ["stopWorkflow", "continueErrorOutput"])
def test_an_array_in_an_items_json_reaches_the_next_node(server, on_error):
    server.script = lambda _: [{"id": 1}, {"id": 2}]
    fetch = request_node(server.url, 1, settings={"retryOnFail": True, "onError": on_error})
    done = run(chain(fetch, code("Split", "return $input.first().json")))
    assert done.json("Fetch") == [[{"id": 1}, {"id": 2}]]
    assert done.json() == [{"id": 1}, {"id": 2}]


def test_a_node_that_needs_objects_says_so(server):
    server.script = lambda _: [7]
    done = run(chain(request_node(server.url), node("Hash", "crypto", 1, {"value": "text"})))
    assert "needs items that are objects" in done.error
