"""A repeated or late request to a link that Waits share, and the page that asks about it."""

from functools import partial
from urllib.parse import urljoin

import pytest

from stepfold.engine.data import ONE_EMPTY_ITEM
from stepfold.engine.events import Callback
from stepfold.engine.outcomes import Deliver
from stepfold.nodes.secrets import MASK
from stepfold.store.log_format import digest_of
from support import complete, setter, wait_until
from support.browser import chromium, expect
from support.forms import BROWSER, Page, answers, field, form_wait
from support.http import exported, with_credentials
from support.server import Served, send
from support.webhooks import RUN, Hooks, at_once, callback_wait, hooked, pause, say, tell_url

GUARD = {"credentials": {"httpHeaderAuth": {"id": "httpHeaderAuth", "name": "Mine"}}}
SECRET = {"X-Key": "open-sesame"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    db = tmp_path_factory.mktemp("repeats") / "test.db"
    with_credentials(db, exported("httpHeaderAuth", name="X-Key", value=SECRET["X-Key"]))
    with Hooks(db) as hooks:
        yield hooks


def waits(method="GET", **parameters):
    return [callback_wait(name, httpMethod=method, **parameters) for name in "ABC"]


class Link:
    """The resume URL of a new run of those nodes."""

    def __init__(self, server, *nodes, tell=None):
        self._server = server
        self._begun = server.post(server.add(tell or tell_url(), *nodes, mode="responseNode"))
        self.url = self._begun.text
        assert self.run.status == "waiting"

    @property
    def run(self):
        return self._server.run_of(self._begun)

    @property
    def at(self):
        return self.run.state.node

    def open(self, method="GET", more="", headers=BROWSER, **body):
        reply = self._server.request(method, self.url + more, None, headers, **body)
        self._server.run_of(self._begun)
        return reply

    def press(self, reply, headers=BROWSER, method="POST", **changed):
        page = Page(reply.text)
        action = urljoin(self.url, page.all("form")[0]["action"])
        form = dict(page.entered()) | changed
        return self._server.request(method, action, None, headers, form=form)


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "PUT"])
def test_a_programs_repeat_ends_no_later_wait_unless_it_has_a_key(server, method):
    link = Link(server, *waits(method))
    first, again = (link.open(method, headers={}) for _ in "12")
    assert (first.status, again.status, link.at) == (200, 409, "B")
    assert method == "HEAD" or "Idempotency-Key" in again.json["message"]
    assert link.open(method, headers={"Idempotency-Key": "b"}).status == 200
    assert link.at == "C"


def test_a_repeat_is_known_however_its_url_is_spelled(server):
    link = Link(server, *waits(options={"webhookSuffix": "ok"}))
    address, signature = link.url.split("?")
    assert link.open(more="/ok&a=1&b=2").status == 200
    for rest in (f"/ok?b=2&{signature}&a=%31", f"/ok/?a=1&b=2&utm_source=mail&{signature}"):
        assert server.request("GET", address + rest).status == 409
    assert (link.open(more="/ok&a=1&b=3").status, link.at) == (200, "C")


def test_a_repeat_is_known_however_its_json_is_ordered(server):
    link = Link(server, *waits("POST"))
    bodies = [{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2, "b": 1}]
    assert [link.open("POST", json=each).status for each in bodies] == [200, 409, 200]


def test_a_request_that_format_1_accepted_is_still_known(server):
    link = Link(server, *waits())
    said = f"GET {link.url.split('?')[0]} { ({'signature': MASK, 'a': '1'}) }\n"
    fingerprint = digest_of(server.runtime.row(link.run.id).identity.salt, said.encode())
    old = Callback("old", 0, fingerprint, ("A",), ONE_EMPTY_ITEM)
    complete(server.runtime.ownership.post(link.run.id, Deliver(old)))
    assert (link.at, link.open(more="&a=1").status, link.at) == ("B", 409, "B")


def test_of_clicks_that_race_one_counts(server):
    link = Link(server, *waits())
    replies = server.meanwhile(at_once, *[partial(send, "GET", link.url, None, BROWSER)] * 4)
    assert (sorted(each.status for each in replies), link.at) == ([200, 409, 409, 409], "B")


@pytest.mark.parametrize(
    ("method", "body"),
    [
        ("GET", {}),
        ("POST", {"form": {"note": '"><b>é'}}),
        ("POST", {"parts": [("note", "yes"), ("data", b"\x89PNG\r\n", "a.png", "image/png")]}),
    ],
)
def test_the_button_gives_the_present_wait_the_same_item_once(server, method, body):
    link = Link(server, *waits(method))
    _, page = (link.open(method, "&a[b]=1", **body) for _ in "12")
    assert (page.status, "It was used on 20" in page.text) == (409, True)
    link.press(page, method="GET")
    assert (link.press(page, token="0" * 64).status, link.at) == (401, "B")

    assert (link.press(page).status, link.at) == (200, "C")
    again = link.press(page)
    assert (again.status, Page(again.text).all("form"), link.at) == (409, [], "C")
    first, second = (link.run.items(name)[0] for name in "AB")
    if "parts" in body:  # whose boundary is new each time
        del first["json"]["headers"]["content-type"], second["json"]["headers"]["content-type"]
    assert first == second


def test_a_button_is_for_its_own_run_and_passes_no_guard(server):
    guarded = [each | GUARD for each in waits(incomingAuthentication="headerAuth")]
    link, other = Link(server, *guarded), Link(server, *guarded)
    known = BROWSER | SECRET
    page, others = ([each.open(headers=known) for _ in "12"][1] for each in (link, other))
    assert SECRET["X-Key"] not in page.text
    assert link.press(page, known, **dict(Page(others.text).entered())).status == 401
    assert (link.press(page).status, link.at) == (403, "B")
    assert (link.press(page, known).status, link.at) == (200, "C")


def test_a_link_whose_wait_ran_out_answers_the_next_only_on_purpose(server):
    brief = callback_wait("Brief", httpMethod="GET", limitWaitTime=True, resumeAmount=0)
    link = Link(server, brief, *waits())
    assert "Idempotency-Key" in link.open(headers={}).json["message"]
    page = link.open()
    assert ("ran out on 20" in page.text, link.at) == (True, "A")
    assert (link.press(page).status, link.at) == (200, "B")


@pytest.mark.parametrize(
    "nodes",
    [
        waits()[:1],
        [pause(3600), *waits()],
        [waits()[0], pause(3600), waits()[1]],
        [waits()[0], setter("Renew", {"url": "={{ $execution.resumeUrl }}"}), waits()[1]],
    ],
    ids=["over", "kept", "between waits", "retired"],
)
def test_a_used_link_has_no_button_where_no_wait_is_open_to_it(server, nodes):
    link = Link(server, *nodes)
    _, page = (link.open() for _ in "12")
    assert (page.status, "It was used on 20" in page.text) == (409, True)
    assert not Page(page.text).all("form")


def test_only_its_turn_shows_that_the_sender_of_a_form_has_seen_it(server):
    forms = (form_wait(name, field("Verdict", defaultValue="yes")) for name in "ABC")
    link = Link(server, *forms, tell=say("={{ $execution.resumeFormUrl }}"))
    sent = [link.open("POST", headers={}, parts=answers("yes")).status for _ in "12"]
    assert (sent, link.at) == ([200, 409], "B")
    entered = Page(link.open().text).entered()
    first, again = (link.open("POST", parts=entered) for _ in "12")
    assert (first.status, "It was used on 20" in again.text, link.at) == (200, True, "C")


def test_in_a_browser_no_reload_answers_and_the_button_outlives_a_restart(stepfold):
    document = hooked("hook", tell_url(), *waits(), mode="responseNode")
    stepfold("deploy", stepfold.file(document))
    with Served(stepfold) as server, chromium() as browser:
        begun = server.request("POST", "/webhook/hook")

        def comes_to(name):
            return wait_until(lambda: stepfold.json("runs", "--status", "waiting", "--node", name))

        page = browser.new_page()
        comes_to("A")
        page.goto(f"{begun.text}&approved=true")
        comes_to("B")
        server.kill()
        server.start()
        page.reload()
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("This answer counted")
        page.get_by_role("button").click()
        expect(page.get_by_text("You can close this page")).to_be_visible()
        comes_to("C")
        page.reload()
        expect(page.get_by_text("Nothing was sent a second time")).to_be_visible()
        expect(page.get_by_role("button")).to_have_count(0)

    tasks = stepfold.json("show", begun.headers[RUN])["data"]["resultData"]["runData"]
    item = tasks["B"][0]["data"]["main"][0][0]["json"]
    assert item["query"] == {"signature": MASK, "approved": "true"}
