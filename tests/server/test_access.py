"""Without the token, only the routes that are meant for strangers answer."""

import re

import pytest

from stepfold.scheduler.vault import tokens
from stepfold.server.app import make_app
from stepfold.store.interface import OutOfReach
from support.api import AUTHORIZED, TOKEN, Api

PUBLIC = {"", "healthz", "webhook", "webhook-waiting", "form", "form-waiting", "mcp"}
"""The root only leads to the console."""
PUBLIC |= {"webhook-waiting-slack", "webhook-waiting-telegram"}  # the apps sign their requests
PUBLIC |= {"webhook-test", "form-test", "mcp-test"}  # they only name the address to use


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Api(tmp_path_factory.mktemp("access") / "test.db") as server:
        yield server


def all_routes(app):
    for resource in app.router.resources():
        for route in resource:
            path = re.sub(r"{[^}]*}", "x", route.resource.canonical)
            yield "POST" if route.method == "*" else route.method, path


def test_every_route_that_is_not_public_needs_the_token(api):
    routes = [
        (method, path)
        for method, path in all_routes(make_app(api.runtime))
        if path.split("/")[1] not in PUBLIC
    ]
    assert {("GET", "/metrics"), ("POST", "/api/v1/runs/x/erase")} <= set(routes)
    for method, path in routes:
        refused = api.request(method, path)
        assert refused.status == 401, path
        assert refused.headers["WWW-Authenticate"].startswith("Bearer"), path
        allowed = api.request(method, path, None, AUTHORIZED)
        assert allowed.status != 401, path
        assert "Set-Cookie" not in allowed.headers, path
    assert api.request("GET", "/healthz").status == 200


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {"Authorization": "Bearer"}),
        ("", {"Authorization": f"Bearer {TOKEN[:-1]}"}),
        ("", {"Authorization": f"Bearer {TOKEN}x"}),
        ("", {"Authorization": "Bearer \xe9"}),
        ("", {"Authorization": f"Basic {TOKEN}"}),
        ("", {"Authorization": TOKEN}),
        ("", {"Cookie": f"token={TOKEN}"}),
        (f"?token={TOKEN}", {}),
    ],
)
def test_only_the_whole_token_as_a_bearer_will_do(api, query, headers):
    assert api.request("GET", f"/api/v1/runs{query}", None, headers).status == 401


@pytest.mark.parametrize("header", ["Authorization: Bearer {}", "X-N8N-API-KEY: {}"])
def test_whoever_may_have_no_token_is_not_told_what_ails_the_database(api, monkeypatch, header):
    def fail(_):
        raise OutOfReach("db.internal does not answer")

    monkeypatch.setattr(tokens, "_hash_of", fail)
    name, value = header.format(f"{tokens.PREFIX}guess").split(": ")
    reply = api.request("GET", "/api/v1/workflows", None, {name: value})
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    assert [*reply.json.values()] == ["the token cannot be checked while the database is away"]
