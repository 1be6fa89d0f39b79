"""Named tokens: what each role may do and see, and who the log says did it."""

import re
from contextlib import closing
from urllib.parse import urlencode

import pytest

from stepfold.server.api.app import OPERATIONS
from stepfold.server.n8n_api import executions, workflows
from support import Stepfold, chain, code, node, setter
from support.api import Api
from support.audit import read_out
from support.webhooks import RUN, callback_wait, hooked, tell_url

ROLES = ["read", "operate", "admin"]
REPAIRS = ["resume", "signal", "cancel", "release", "retry", "fork", "move"]
OPERATING = {
    "POST /runs",
    "GET /runs/{run}/links",
    "POST /selections",
    *(f"POST /batches/{each}" for each in ("retry", "cancel", "resume", "release")),
    *(f"POST /runs/{{run}}/{each}" for each in REPAIRS),
    "POST /workflows/{workflow}/pause",
    "POST /workflows/{workflow}/unpause",
    "POST /executions/{execution}/retry",
    "POST /executions/{execution}/stop",
    "POST /executions/stop",
}
"""Any other GET is for every role, and anything else is for an admin."""

LINK = "$execution.resumeUrl"
WAITING = chain(
    setter("Link", {"url": f"={{{{ {LINK} }}}}", "bare": f"={{{{ {LINK}.slice(-64) }}}}"}),
    # An excerpt of this item ends within the token.
    code("Long", "return [{text: '.'.repeat(19927) + $json.bare + '.'.repeat(99)}]"),
    code("Print", f"console.log({LINK}); return items"),
    callback_wait(),
    id="waiting",
)
ORDERS = hooked(
    "orders",
    setter("Print", {"headers": "={{ JSON.stringify($json.headers) }}"}),
    tell_url(),
    callback_wait(),
    mode="responseNode",
)
FAILING = chain(node("Fail", "stopAndError", 1, {"errorMessage": "no"}), id="failing")


@pytest.fixture(scope="module")
def stepfold(tmp_path_factory):
    with closing(Stepfold(tmp_path_factory.mktemp("roles"))) as command:
        yield command


@pytest.fixture(scope="module")
def api(stepfold):
    made = {r: stepfold.json("token", "create", f"{r}@shop", "--role", r)["token"] for r in ROLES}
    with Api(stepfold.db, WAITING, ORDERS, FAILING) as server:
        server.tokens = made
        yield server


def ask(api, role, method, path, body=None, as_n8n=False):
    token = api.tokens[role]
    headers = {"X-N8N-API-KEY": token} if as_n8n else {"Authorization": f"Bearer {token}"}
    return api.request(method, f"/api/v1{path}", None, headers, json=body)


def history_of(api, run):
    return [each["text"] for each in api("GET", f"/runs/{run}/history")["events"]]


@pytest.mark.parametrize("role", ROLES)
def test_every_operation_is_refused_to_just_the_roles_below_its_own(api, role):
    of_n8n = [*executions.OPERATIONS, *workflows.OPERATIONS]
    for each in [*OPERATIONS, *of_n8n]:
        least = "read" if each.method == "GET" else "admin"
        least = "operate" if f"{each.method} {each.path}" in OPERATING else least
        reply = ask(api, role, each.method, re.sub(r"{\w+}", "x", each.path), None, each in of_n8n)
        is_allowed = ROLES.index(role) >= ROLES.index(least)
        assert reply.status in ((200, 400, 404, 422) if is_allowed else (403,)), each
    assert ask(api, role, "GET", "/me").json == {"name": f"{role}@shop", "role": role}
    headers = {"Authorization": f"Bearer {api.tokens[role]}"}
    assert api.request("GET", "/metrics", None, headers).status == 200


def test_only_an_admin_gives_a_workflow_in_a_request(api):
    failed, waiting = api.ran("failing"), api.ran("waiting")
    for path, body in [
        ("/runs", {"workflow": FAILING}),
        (f"/runs/{failed}/fork", {"workflow": FAILING, "step": 1}),
        (f"/runs/{failed}/fork", {"parameters": {"Fail": {"errorMessage": "other"}}, "step": 1}),
        (f"/runs/{failed}/retry", {"workflow": FAILING}),
        (f"/runs/{waiting}/move", {"workflow": WAITING | {"name": "Renamed"}}),
    ]:
        refused = ask(api, "operate", "POST", path, body)
        assert (refused.status, "needs the role admin" in refused.json["error"]) == (403, True)
        assert ask(api, "admin", "POST", path, body).status == 200


def test_each_deed_is_logged_under_the_name_of_its_token(api, stepfold):
    def do(path, body=None):
        reply = ask(api, "operate", "POST", path, body)
        assert reply.status == 200, reply.text
        api.runs()
        return reply.json.get("id")

    resumed, canceled = (do("/runs", {"workflow": "waiting"}) for _ in range(2))
    do(f"/runs/{resumed}/resume", {"data": {}})
    do(f"/runs/{canceled}/cancel")
    retry = do(f"/runs/{api.ran('failing')}/retry")
    named = {
        run: [text for text in history_of(api, run) if "operate@shop" in text]
        for run in (resumed, canceled, retry)
    }
    assert [len(texts) for texts in named.values()] == [2, 2, 1], named
    assert named[resumed][1] == "Wait is woken by the operator, operate@shop"
    stepfold("verify", resumed)

    ask(api, "admin", "POST", "/workflows", {"workflows": [chain(node("A"), id="new")]})
    assert api("GET", "/workflows/new/versions")["history"][0]["by"] == "admin@shop"


def times_shown(api, role, run, secret):
    """In how many replies about the run, of all that a reader may ask for."""
    digests = api.runtime.store.digests(run)
    paths = [
        f"{each.path}{query}".replace("{run}", run).replace("{payload}", digest)
        for each in OPERATIONS
        if each.method == "GET" and each.role == "read"
        for digest in (digests if "{payload}" in each.path else [""])
        for query in ("", "?node=Print")
    ]
    replies = [ask(api, role, "GET", path) for path in paths]
    replies += [ask(api, role, "GET", f"/executions/{run}?includeData=true", as_n8n=True)]
    return sum(secret in each.text for each in replies)


def runs_found(api, role, **query):
    return len(ask(api, role, "GET", f"/runs?{urlencode(query)}").json["runs"])


def test_a_reader_cannot_find_out_any_part_of_a_resume_link(api):
    run = api.ran("waiting")
    token = re.search(r"signature=(\w{64})", str(api("GET", f"/runs/{run}")))[1]
    start = f"signature={token[:8]}"
    assert times_shown(api, "operate", run, token[:16]) >= 9
    assert runs_found(api, "operate", containing=start) == 1
    assert times_shown(api, "read", run, token[:16]) == 0
    assert runs_found(api, "read", containing=start) == 0


@pytest.mark.parametrize("key", ["wq7-lantern", '"zk4-lantern"'])
def test_a_reader_cannot_find_out_the_key_whose_repeat_gets_a_resume_link(api, key):
    def order():
        return api.request("POST", "/webhook/orders", None, {"Idempotency-Key": key}, json={})

    first, secret = order(), key.strip('"')
    assert "signature=" in first.text and order().text == first.text
    run = first.headers[RUN]
    assert times_shown(api, "operate", run, secret) >= 9
    assert runs_found(api, "operate", text=secret[:6]) == 1
    assert times_shown(api, "read", run, secret) == 0
    assert runs_found(api, "read", text=secret[:6]) == 0
    assert runs_found(api, "read", key=f"POST /webhook/orders {key}") == 1


def test_a_reader_is_shown_the_key_of_a_run_that_no_request_can_repeat(api):
    run = api.ran("failing", key="order 17")
    assert ask(api, "read", "GET", "/runs?key=order+17").json["runs"][0]["key"] == "order 17"
    assert times_shown(api, "read", run, "order 17") == times_shown(api, "operate", run, "order 17")


def test_a_token_is_not_stored_and_ends_when_it_is_revoked(api, stepfold):
    api.tokens["ada"] = token = stepfold("token", "create", "ada", "--role", "read").stdout.strip()
    assert ask(api, "ada", "GET", "/runs").status == 200
    files = [each for each in stepfold.folder.iterdir() if each.is_file()]
    assert [each for each in files if token[-20:].encode() in each.read_bytes()] == []
    assert "already" in stepfold("token", "create", "ada", "--role", "admin", status=2).stderr
    assert "name" in stepfold("token", "create", "the API", "--role", "read", status=2).stderr
    listed = [(each["name"], each["role"]) for each in stepfold.json("token", "list")]
    assert listed == sorted([("ada", "read"), *((f"{role}@shop", role) for role in ROLES)])

    stepfold("token", "revoke", "ada")
    assert ask(api, "ada", "GET", "/runs").status == 401
    assert ask(api, "ada", "GET", "/executions", as_n8n=True).status == 401
    assert "no token" in stepfold("token", "revoke", "ada", status=2).stderr


def test_a_restored_backup_refuses_its_tokens_until_they_are_released(tmp_path):
    db, copy = tmp_path / "live.db", tmp_path / "copy.db"
    ada, bob = (
        read_out(db, "token", "create", name, "--role", "read").split()[0]
        for name in ("ada", "bob")
    )
    read_out(db, "backup", copy)
    assert "held" not in read_out(db, "token", "list")
    assert read_out(copy, "token", "list").count("read (held)") == 2
    with Api(copy) as restored:

        def ask(token, header="Authorization"):
            value = f"Bearer {token}" if header == "Authorization" else token
            path = "/api/v1/me" if header == "Authorization" else "/api/v1/executions"
            return restored.request("GET", path, None, {header: value})

        for reply in (ask(ada), ask(ada, "X-N8N-API-KEY")):
            assert (reply.status, "stepfold token release ada" in reply.text) == (401, True)
        read_out(copy, "token", "revoke", "bob")
        assert read_out(copy, "token", "release", "--all") == "Released: ada\n"
        assert [ask(each).status for each in (ada, bob)] == [200, 401]
