"""Nodes and services get data as it is, while its secrets are in no file and no output."""

import json
from pathlib import Path

import pytest

from stepfold.nodes.secrets import MASK
from stepfold.runs import sealed
from support import chain, code, run, setter
from support.deployed import call, callee
from support.faults import post
from support.graphs import wait
from support.http import Answer, Server, exported, request_node, with_credentials

KEY = "sk-abcdef123456"


@pytest.fixture
def api():
    """It echoes the key that it is shown."""
    with Server(lambda request: {"echo": request.headers["x-key"], "name": "Ann"}) as server:
        yield server


@pytest.fixture
def sink():
    with Server(lambda _: {}) as server:
        yield server


def given(stepfold, key=KEY, **more):
    with_credentials(stepfold.db, exported("httpHeaderAuth", name="X-Key", value=key, **more))


def fetch(api):
    return request_node(api.url, credential="httpHeaderAuth")


def assert_hidden(stepfold, key):
    files = filter(Path.is_file, stepfold.folder.glob("stepfold.db*"))
    assert [file.name for file in files if key.encode() in file.read_bytes()] == []
    for row in stepfold.json("runs"):
        stepfold("export", row["id"], "-o", exported_file := stepfold.folder / row["id"])
        assert key not in stepfold("show", row["id"], "--json").stdout + exported_file.read_text()
    stepfold("verify")


@pytest.mark.parametrize("key", [KEY, "q7#Z"])
def test_an_echoed_key_goes_on_whole_in_another_process_and_a_child(stepfold, api, sink, key):
    given(stepfold, key)
    stepfold("deploy", stepfold.file(callee("child", setter("Mark", {"by": "child"})), "c.json"))
    steps = fetch(api), wait("Wait", 3, "days"), setter("Copy", {"again": "={{ $json.echo }}"})
    stepfold("run", stepfold.file(chain(*steps, call("child"), post(sink.url))))
    given(stepfold, "a key that has replaced it")
    [waiting] = stepfold.json("runs", "--status", "waiting")
    stepfold("resume", waiting["id"], "--now")

    assert sink.requests[0].json == {"echo": key, "name": "Ann", "again": key, "by": "child"}
    assert_hidden(stepfold, key)


def test_a_key_is_hidden_before_the_node_that_uses_it_has_run(stepfold, api):
    given(stepfold)
    stepfold("run", stepfold.file(chain(fetch(api))), "--input", json.dumps({"sent": KEY}))
    assert_hidden(stepfold, KEY)


def test_an_error_that_shortens_a_key_shows_no_part_of_it_worth_having(stepfold, api):
    key = "sk-proj-" + "abcdefghij0123456789" * 6
    given(stepfold, key)
    as_number = setter("Set", {"n": "={{ $json.echo }}"})
    as_number["parameters"]["assignments"]["assignments"][0]["type"] = "number"
    failed = stepfold("run", stepfold.file(chain(fetch(api), as_number)), status=1)
    assert "sk-proj-" in failed.stderr
    assert_hidden(stepfold, key[:12])


def test_a_secret_in_static_data_and_in_an_error_stays_hidden(stepfold, api, sink):
    given(stepfold)
    kept = "const kept = $getWorkflowStaticData('global');"
    keeping = code("Keep", kept + "kept.key = $json.echo; return $json;")
    failing = code("Fail", "console.log($json.echo); throw new Error($json.echo);")
    failed = stepfold("run", stepfold.file(chain(fetch(api), keeping, failing, id="w")), status=1)
    assert MASK in failed.stderr and KEY not in failed.stderr

    stepfold(
        "run", stepfold.file(chain(code("Read", kept + "return kept"), post(sink.url), id="w"))
    )
    assert sink.requests[0].json == {"key": KEY}
    assert stepfold.json("static", "show", "w") == {"global": {"key": MASK}}
    assert_hidden(stepfold, KEY)


def test_a_run_is_held_rather_than_going_on_without_its_key(stepfold, api, sink):
    given(stepfold)
    stepfold("run", stepfold.file(chain(fetch(api), wait("Wait", 3, "days"), post(sink.url))))
    key_file = stepfold.folder / "stepfold.db.key"
    key_file.rename(elsewhere := stepfold.folder / "elsewhere")
    assert "the key file" in stepfold.json("resume", "last", "--now")["held"]

    elsewhere.replace(key_file)
    stepfold("release", "last")
    stepfold("resume", "last")
    assert [request.json["echo"] for request in sink.requests] == [KEY]


@pytest.mark.parametrize(
    ("body", "is_sent"),
    [("$json", False), ("{a: $json.echo.base64Encode()}", False), ("{a: $json.name}", True)],
)
def test_allowed_domains_hold_for_an_echoed_key(stepfold, api, sink, body, is_sent):
    given(stepfold, allowedHttpRequestDomains="domains", allowedDomains="127.0.0.1")
    elsewhere = post(sink.url.replace("127.0.0.1", "localhost"), body="={{ " + body + " }}")
    done = run(
        chain(
            fetch(api),
            post(api.url, "Back"),
            setter("Keep", {"echo": "={{ $('Fetch').item.json.echo }}"}),
            elsewhere,
        ),
        db=stepfold.db,
    )
    assert json.loads(api.requests[1].body)["echo"] == KEY
    assert len(sink.requests) == is_sent
    assert is_sent or "may not be used with that host" in done.error


def test_a_file_that_looks_sealed_comes_back_as_it_was(stepfold, sink):
    data = sealed.MARK + b"line\nrest"
    with Server(lambda _: Answer(data)) as files:
        download = request_node(
            files.url, options={"response": {"response": {"responseFormat": "file"}}}
        )
        upload = request_node(
            sink.url,
            method="POST",
            sendBody=True,
            contentType="binaryData",
            inputDataFieldName="data",
        )
        run(chain(download, upload | {"name": "Upload"}), db=stepfold.db)
    assert sink.requests[0].body == data


def test_a_console_line_or_a_label_is_never_cut_within_a_key(stepfold, api):
    given(stepfold, key := "pass word!" + "abcdefghij" * 4)
    source = """
        const endingIn = (limit) => "x".repeat(limit - 30) + $json.echo;
        console.log(endingIn(10000));
        $execution.customData.setAll({ cut: endingIn(512), long: "x".repeat(600) });
        return $execution.customData.getAll();
    """
    done = stepfold("run", stepfold.file(chain(fetch(api), code("Code", source))))
    assert_hidden(stepfold, key[:10])
    assert key[:10] not in done.stderr
    assert json.loads(done.stdout) == [{"cut": "x" * 482, "long": "x" * 512}]
