import asyncio
import base64
import json
import os
import signal
import stat
from pathlib import Path
from urllib.parse import quote

import pytest
from click.testing import CliRunner

from stepfold.cli.main import main
from stepfold.nodes.http.authentication import SCHEMES
from stepfold.nodes.secrets import MASK
from stepfold.scheduler.vault.keyring import Keyring
from support import chain, workflow
from support.http import Answer, Server, echo, exported, request_node

SECRET = "s3cret/of+mine"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """The command, in this process. It gives all that was printed."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STEPFOLD_")]:
        monkeypatch.delenv(name)

    def cli(*words, status=0, input=None):
        done = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return cli


@pytest.fixture
def server():
    with Server() as started:
        yield started


def add(cli, *credentials, **options):
    return cli("credentials", "import", "-", input=json.dumps(credentials), **options)


def listed(cli):
    return json.loads(cli("credentials", "list", "--json"))


def every_kind(url):
    """Each secret has a tail of its own, so that one's mask cannot hide another's leak."""
    client = {"clientId": "me", "accessTokenUrl": f"{url}/token"}
    token = {"access_token": f"{SECRET}-expired", "refresh_token": f"{SECRET}-refresh"}
    parts = {"headers": {"X-Key": f"{SECRET}-h"}, "qs": {"q": f"{SECRET}-q"}}
    several = {"name": "X-Key", "value": f"{SECRET}-several"}
    return [
        exported("mcpOAuth2Api", **client, oauthTokenData=token),
        exported("httpBasicAuth", user="me", password=f"{SECRET}-basic"),
        exported("httpBearerAuth", token=f"{SECRET}-bearer"),
        exported("httpDigestAuth", user="me", password=f"{SECRET}-digest"),
        exported("httpHeaderAuth", name="X-Key", value=f"Token {SECRET}-header"),
        exported("httpMultipleHeadersAuth", headers={"values": [several]}),
        exported("httpQueryAuth", name="key", value=f"{SECRET}-query"),
        exported("httpCustomAuth", json=json.dumps(parts | {"body": {"b": f"{SECRET}-b"}})),
        exported(
            "httpTemplatedCustomAuth",
            template=json.dumps({"headers": {"X-Key": "v1:{{key}}"}}),
            placeholderValues=json.dumps({"key": f"{SECRET}-placeholder"}),
        ),
        exported("oAuth2Api", **client, clientSecret=f"{SECRET}-c1", oauthTokenData=token),
        exported("oAuth2Api", **client, clientSecret=f"{SECRET}-c2", grantType="clientCredentials")
        | {"id": "machine"},
    ]


def spellings(secret):
    """As it is, in a URL, and in base64 at each alignment."""
    encoded = (base64.b64encode(b"..."[:shift] + secret.encode())[4:-4] for shift in range(3))
    return [secret.encode(), quote(secret, safe="").encode(), *encoded]


@pytest.mark.parametrize(("status", "token_status"), [(200, 200), (500, 200), (401, 400)])
def test_no_secret_is_stored_or_printed(cli, stepfold, server, status, token_status):
    def repeat_everything(request):
        shown = json.dumps(echo(request))
        if request.path == "/token":
            given = {"access_token": f"{SECRET}-renewed", "error_description": shown}
            return Answer(given, token_status)
        is_expired = "-expired" in shown
        return Answer(echo(request), 401 if is_expired else status, {"X-Request": shown})

    server.script = repeat_everything
    credentials = every_kind(server.url)
    assert {each["type"] for each in credentials} == set(SCHEMES)
    nodes = [
        request_node(
            server.url,
            4.5,
            each["type"],
            {"name": each["id"], "onError": "continueRegularOutput"},
            method="POST",
            options={"response": {"response": {"fullResponse": True}}},
        )
        | {"credentials": {each["type"]: {"id": each["id"], "name": each["name"]}}}
        for each in credentials
    ]
    nodes.append(request_node(server.url, 4.5, "httpQueryAuth", {"position": [0, 100]}))
    file = stepfold.file(workflow(nodes, [f"Start > {each['name']}" for each in nodes]))

    printed = [add(cli, *credentials)]
    stored = {}
    for words, exit_status in [
        (("run", file), int(status != 200)),
        *(((command, "last"), 0) for command in ("show", "history", "replay")),
        (("runs",), 0),
        (("check", file), 0),
        (("credentials", "list"), 0),
    ]:
        printed += [cli(*words, *form, status=exit_status) for form in ([], ["--json"])]

    # The write-ahead log is emptied when a command ends, so it is read during a request.
    def read_files(request):
        files = filter(Path.is_file, stepfold.folder.glob("stepfold.db*"))
        stored.update({path.name: path.read_bytes() for path in files})
        return repeat_everything(request)

    server.script = read_files
    printed.append(cli("run", file, status=int(status != 200)))
    stored["at the end"] = stepfold.db.read_bytes()

    sent = json.dumps([echo(request) for request in server.requests]).encode()
    assert sum(spelling in sent for spelling in spellings(SECRET)) >= 3
    assert all(MASK.encode() in stored[name] for name in ("stepfold.db", "stepfold.db-wal"))
    haystack = b"\n".join([*stored.values(), *(each.encode() for each in printed)])
    assert [spelling for spelling in spellings(SECRET) if spelling in haystack] == []


def test_the_database_and_its_key_are_private(cli, stepfold):
    add(cli, exported("httpBearerAuth", token=SECRET))
    for name in ("stepfold.db", "stepfold.db.key"):
        assert stat.S_IMODE((stepfold.folder / name).stat().st_mode) == 0o600


@pytest.mark.parametrize("other", [{"id": "2"}, {"name": "Other"}, {"type": "httpHeaderAuth"}])
def test_a_node_gets_a_credential_only_if_id_name_and_type_all_match(cli, stepfold, server, other):
    add(cli, exported("httpBearerAuth", token=SECRET) | other)
    file = stepfold.file(chain(request_node(server.url, credential="httpBearerAuth")))
    assert "httpBearerAuth credential 'Mine'" in cli("run", file, status=2)
    assert server.requests == []


def test_set_bind_change_unbind_and_delete(cli, stepfold, server):
    file = stepfold.file(chain(request_node(server.url, credential="httpHeaderAuth")))
    fields = ("--type", "httpHeaderAuth", "name=X-Key", "value")
    assert "credentials bind" in cli("credentials", "set", "Shop", *fields, input="first\n")
    cli("credentials", "bind", "Shop", file)
    assert [each["name"] for each in listed(cli)[0]["boundTo"]] == ["Mine"]
    cli("run", file)
    cli("credentials", "set", "Shop", "value", input="=second\n")
    cli("run", file)
    assert [request.headers["x-key"] for request in server.requests] == ["first", "=second"]

    cli("credentials", "bind", "Shop", file, "--undo")
    cli("run", file, status=2)
    cli("credentials", "delete", "Shop")
    assert listed(cli) == []


def test_binding_a_node_that_names_no_credential_does_not_serve_its_namesakes(
    cli, stepfold, server
):
    mine, strangers = (
        stepfold.file(
            chain(
                request_node(f"{server.url}/{name}", 4.2, "httpBearerAuth") | {"credentials": {}}
            ),
            f"{name}.json",
        )
        for name in ("mine", "strangers")
    )
    add(cli, exported("httpBearerAuth", token=SECRET))
    cli("credentials", "bind", "Mine", mine)
    cli("run", mine)
    cli("run", strangers, status=2)
    assert [request.path for request in server.requests] == ["/mine"]


GOOD = exported("httpBearerAuth", token=SECRET)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([], "no credentials"),
        ([GOOD, {"nodes": []}], "not an export"),
        ([GOOD, GOOD | {"id": "2", "data": "U2FsdGVkX1"}], "--decrypted"),
        ([GOOD, GOOD | {"name": "Twin"}], "an id of its own"),
    ],
)
def test_a_bad_export_is_refused_whole(cli, document, cause):
    printed = add(cli, *document, status=2)
    assert cause in printed
    assert SECRET not in printed
    assert listed(cli) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("set", "New", "token=1"), "give its --type"),
        (("set", "New", "--type", "httpBasicAuth", "username=a", "password=b"), "also needs: user"),
        (("set", "New", "--type", "httpBearerAuth", "--id", "httpBearerAuth"), "id belongs to"),
        (("set", "Mine"), "name the fields"),
        (("set", "Mine", "token"), "standard input has no line"),
        (("bind", "Mine", "workflow.json"), "no node that uses"),
        (("delete", "Other"), "no credential 'Other'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(cli, stepfold, words, cause):
    add(cli, GOOD)
    stepfold.file(chain())
    before = listed(cli)
    assert cause in cli("credentials", *words, status=2)
    assert listed(cli) == before


def test_credentials_are_never_stored_under_two_keys(cli, stepfold):
    add(cli, GOOD)
    key = stepfold.folder / "stepfold.db.key"
    key.unlink()
    assert "missing key file" in add(cli, GOOD | {"id": "2"}, status=2)
    key.write_text("another key" * 4)
    assert "does not open" in add(cli, GOOD | {"id": "2"}, status=2)
    assert "Imported" in add(cli, GOOD, GOOD | {"id": "2"})


def test_only_a_type_that_no_node_takes_is_warned_of(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPFOLD_NODES_DIR", str(tmp_path / "none"))
    assert "neither" not in cli("credentials", "set", "A", "--type", "openAiApi", "apiKey=k")
    assert "neither" in cli("credentials", "set", "B", "--type", "openAi", "apiKey=k")


def test_a_command_that_is_stopped_exits_with_the_signals_code(cli, monkeypatch):
    async def stopped_meanwhile(*_):
        signal.raise_signal(signal.SIGTERM)
        await asyncio.Event().wait()

    monkeypatch.setattr(Keyring, "delete", stopped_meanwhile)
    cli("vars", "set", "there_is", "a database")
    assert cli("credentials", "delete", "Shop", status=128 + signal.SIGTERM) == ""
