"""The console's pages about many runs, in Chromium."""

import gzip
import json
import re
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from stepfold.engine.reasons import HoldReason
from stepfold.server import inspector
from support import Stepfold, chain, node
from support.api import AUTHORIZED, TOKEN
from support.browser import chromium, expect
from support.command import wait_until
from support.server import Served, send, webhook
from support.webhooks import callback_wait

MARKUP = '<img src=x onerror="document.title=1">\u202e'
AS_TEXT = r'<img src=x onerror="document.title=1">\u202e'

DAILY = {"rule": {"interval": [{"field": "days"}]}}


def stop(name):
    return node(name, "stopAndError", 1, {"errorMessage": "={{ $json.why }}"})


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server, with hostile text wherever a user can put some."""
    with (
        closing(Stepfold(tmp_path_factory.mktemp("home"))) as stepfold,
        Served(stepfold, "--token", TOKEN) as server,
    ):
        server.stepfold = stepfold
        first = chain(node("A"), start=webhook(), id="hostile", name=MARKUP)
        tick = node(MARKUP, "scheduleTrigger", 1.2, DAILY)
        post(server, "/workflows", workflows=[first, chain(node("A"), start=tick, id="nightly")])
        post(
            server,
            "/workflows",
            workflows=[chain(stop(MARKUP), start=webhook(), id="hostile", name=MARKUP)],
        )
        post(server, "/runs", workflow="hostile", input={"why": MARKUP}, key=MARKUP)
        post(server, "/runs", workflow="nightly")
        sleep = node(MARKUP, "wait", 1.1, {"amount": 3, "unit": "days"})
        post(server, "/runs", workflow=chain(sleep, id="sleeping", name=MARKUP))
        wait_until(lambda: len(stepfold.json("runs", "--status", "error")) == 1)
        post(server, "/workflows/hostile/pause")
        post(server, "/runs", workflow="hostile", input={"why": "later"})
        yield server


def post(server, path, **body):
    reply = server.request("POST", f"/api/v1{path}", None, AUTHORIZED, json=body)
    assert reply.status == 200, reply.text
    return reply.json


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def test_todays_failures_are_found_by_their_cause_and_all_retried(page, stepfold):
    with Served(stepfold, "--token", TOKEN) as server:
        page.goto(server.url)
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(region(page, "Failures")).to_contain_text("No run has failed.")
        expect(region(page, "Workers")).to_contain_text("1 worker is alive.")
        assert server.log()[0]["console"] == f"{server.url}/inspector/"

        def fail(why):
            return post(server, "/runs", workflow="orders", input={"why": why})["id"]

        post(server, "/workflows", workflows=[chain(stop("Charge"), id="orders")])
        runs = [fail(f"Order {n} timed out") for n in (7, 80, 900, 1000)]
        fail("The card is stolen")
        groups = page.get_by_role("list", name="Not retried")
        expect(groups.locator(".tally")).to_have_text(["4", "1"])
        groups.get_by_role("link", name="timed out").click()
        expect(page.locator("tbody a.id")).to_have_text(runs[::-1])

        post(server, "/workflows", workflows=[chain(node("Charge"), id="orders")])
        press(page, "Retry all")
        page.get_by_label("Take the version that is deployed").check()
        post(server, f"/runs/{runs[0]}/erase")
        press(page, "Retry 4 runs")
        result = page.get_by_role("dialog", name="Retried 3 runs")
        expect(result).to_contain_text("1 refused: the data of the run has been erased")
        press(result, "Close")

        page.get_by_role("link", name="Home").click()
        expect(page.get_by_role("list", name="Mended").locator(".tally")).to_have_text(["3"])
        expect(groups.get_by_role("link")).to_have_text(
            ["The card is stolen", "The error has been erased"]
        )


def test_the_list_stays_fresh_under_any_filter_and_resumes_all_that_match(page, shop):
    refuse = node("Stop", "stopAndError", 1, {"errorMessage": "={{ JSON.stringify($json) }}"})
    post(shop, "/workflows", workflows=[chain(callback_wait(), refuse, id="Approvals")])
    page.goto(f"{shop.url}/inspector/#/runs?workflow=+approv&error=refused&token={TOKEN}")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    with page.expect_request(re.compile("/search")):
        press(page, "Filter")

    with page.context.browser.new_page() as other:
        post(shop, "/runs", workflow="Approvals", input={"order": "A-4711"})
        other.goto(f"{shop.url}/inspector/#/?token={TOKEN}")
        search(other, " a-4711 ")
        expect(other.locator("tbody .pill")).to_have_text("waiting")
        press(other, "Resume all")
        other.get_by_label("Data", exact=True).fill('{"why": "It was refused"}')
        press(other, "Resume 1 run")
        expect(page.locator("tbody")).to_contain_text("It was refused")
        expect(page.get_by_role("heading", level=1)).to_have_text("1 run")


def test_a_long_search_shows_how_far_it_is_and_can_be_stopped_and_go_on(page, shop):
    held = []
    page.route(re.compile(r"/search\?"), lambda route: held.append(route))

    def answer():
        wait_until(lambda: page.evaluate("true") and held)
        route = held.pop()
        route.continue_(url=f"{route.request.url}&timeLimitMs=0")

    page.goto(f"{shop.url}/inspector/#/runs?text=nowhere&token={TOKEN}")
    answer()
    expect(page.get_by_role("status")).to_contain_text("Searched back to")
    press(page, "Stop")
    answer()
    press(page, "Search further")
    answer()
    page.unroute_all()
    for route in held:
        route.continue_()
    expect(page.get_by_text("No run matches.")).to_be_visible()


@pytest.mark.parametrize("way", ["token", "inspect"])
def test_a_reader_sees_markup_as_text_and_is_offered_no_action(page, shop, way):
    if way == "token":
        token = shop.stepfold.json("token", "create", "ann", "--role", "read")["token"]
        page.goto(f"{shop.url}/inspector/#/?token={token}")
    else:
        page.goto(json.loads(shop.stepfold.start("inspect", "--json").stdout.readline())["url"])
        page.get_by_role("link", name="Home").click()

    def shows(scope, times):
        expect(scope).to_contain_text(re.compile(".*".join([re.escape(AS_TEXT)] * times), re.S))
        assert page.locator("main img").count() == 0
        assert set(page.locator("main button:visible").all_inner_texts()) <= {"Filter"}

    for name, times in {"Failures": 3, "Held": 1, "Due next": 3}.items():
        shows(region(page, name), times)
    search(page, MARKUP)
    shows(page.locator(".chips"), 1)
    shows(page.locator("tbody tr").first, 4)
    page.get_by_role("link", name="Workflows").click()
    shows(page.locator("main"), 2)
    page.get_by_role("link", name=AS_TEXT).click()
    shows(region(page, "History"), 1)


def test_a_workflow_is_rolled_back_after_a_dry_run_and_unpaused(page, shop):
    page.goto(f"{shop.url}/inspector/#/workflows?id=hostile&token={TOKEN}")
    card, dialog = page.locator(".workflow"), page.get_by_role("dialog")
    expect(card).to_contain_text(f"POST {shop.url}/webhook/hook")
    expect(card).to_contain_text("Last successNone")
    press(card, "Roll back")
    expect(dialog.locator(".changes")).to_contain_text(AS_TEXT)
    assert len(shop.stepfold.json("versions", "hostile")) == 2
    press(dialog, "Roll back")
    expect(region(page, "History")).to_contain_text("Rolled back to version 1")

    press(card, "Unpause")
    expect(dialog.get_by_role("heading")).to_have_text(f"Unpause {AS_TEXT}?")
    press(dialog, "Unpause")
    expect(card.locator(".pill")).to_have_text("active")
    shop.request("POST", "/webhook/hook")
    expect(card).to_contain_text("Last successjust now")


def test_a_receiver_is_not_a_worker_and_nor_is_one_that_was_killed(page, stepfold):
    with Served(stepfold, "--token", TOKEN, "--no-worker") as server:
        worker = stepfold.start("worker")
        page.goto(f"{server.url}/inspector/#/?token={TOKEN}")
        expect(region(page, "Workers")).to_contain_text("1 worker is alive.")
        worker.kill()
        expect(region(page, "Workers")).to_contain_text("No worker is alive")


def test_inspect_answers_on_a_database_of_format_1_and_makes_no_key(stepfold):
    stored = Path(__file__).parents[1] / "store" / "formats" / "1.db.gz"
    stepfold.db.write_bytes(gzip.decompress(stored.read_bytes()))
    url = json.loads(stepfold.start("inspect", "--json").stdout.readline())["url"]
    root, token = re.fullmatch(r"(.*)/inspector/#.*token=(\w+)", url).groups()
    for path in ("failures", "search?text=e", "search/count", "workflows", "successes", "overview"):
        reply = send("GET", f"{root}/api/v1/{path}", None, {"Authorization": f"Bearer {token}"})
        assert reply.status == 200, reply.text
    assert reply.json["workers"] is None
    assert not [each for each in stepfold.folder.iterdir() if "key" in each.name]


def test_each_reason_for_a_hold_has_words():
    source = (Path(inspector.__file__).parent / "js" / "pages" / "filters.js").read_text()
    assert [each for each in get_args(HoldReason) if f"  {each.__name__}: " not in source] == []
