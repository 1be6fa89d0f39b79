"""One run in Chromium, on a server that begins with an empty database."""

import json
from contextlib import closing
from itertools import combinations

import pytest

from support import Stepfold, chain, code, node
from support.agents import require_extra
from support.api import AUTHORIZED, TOKEN
from support.browser import chromium, expect
from support.canvases import help_desk, note, routing
from support.command import wait_until
from support.http import Answer, Server, request_node
from support.models import ModelServer, calls, in_turn
from support.server import Served

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
LAPTOP = {"viewport": {"width": 1366, "height": 768}}
MARKUP = '<img src=x onerror="document.title=1">'
LONG_NUMBER = 12345678901234567890123

TEXTS = """surface => [...surface.querySelectorAll("tspan")].map((line) => {
    const { left, top, right, bottom } = line.getBoundingClientRect();
    const px = parseFloat(getComputedStyle(line).fontSize) * line.getScreenCTM().a;
    const [middle, text] = [(top + bottom) / 2, line.textContent];
    return { text, px, left, right, top: middle - px / 2, bottom: middle + px / 2 };
})"""


class Console(Served):
    def post(self, path, **body):
        reply = self.request("POST", f"/api/v1{path}", None, AUTHORIZED, json=body)
        assert reply.status < 300, reply.text
        return reply.json

    def run(self, document, **more):
        """Gives its id once it has ended or waits."""
        name = self.post("/runs", workflow=document, **more)["id"]
        outline = f"/api/v1/runs/{name}/outline"
        wait_until(
            lambda: (
                self.request("GET", outline, None, AUTHORIZED).json["run"]["status"]
                not in ("new", "running")
            )
        )
        return name

    def show(self, page, name, query=""):
        page.goto(f"{self.url}/inspector/#/runs/{name}?{query}&token={TOKEN}")


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    script = in_turn(calls(("Think", {"input": "A parcel"})), "It is for shipping.")
    with (
        closing(Stepfold(tmp_path_factory.mktemp("run"))) as stepfold,
        ModelServer(script) as model,
    ):
        stepfold("credentials", "import", stepfold.file([model.credential()]))
        with Console(stepfold, "--token", TOKEN) as server:
            yield server


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def drawn(page, name):
    return page.get_by_role("group", name="Workflow").get_by_role("button", name=name, exact=True)


def waits(*names):
    return [node(name, "wait", 1.1, {"amount": 1, "unit": "days"}) for name in names]


def legible_texts(page):
    """All that the graph has, once each is known to be large enough and clear of the others."""
    texts = page.locator(".surface").evaluate(TEXTS)
    assert min(each["px"] for each in texts) >= 10
    for a, b in combinations(texts, 2):
        is_beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert is_beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"], (a, b)
    return " ".join(each["text"] for each in texts)


def pinch(page, first_px, last_px):
    box, touch = page.locator(".surface").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    moves = [("touchStart", first_px), ("touchMove", (first_px + last_px) / 2)]
    for kind, apart in [*moves, ("touchMove", last_px)]:
        fingers = [{"x": x + side * apart / 2, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("screen", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_names_in_a_fitted_graph_stay_inside_it_and_no_word_is_split(browser, console, screen):
    require_extra()
    document = help_desk()
    words = {word for each in document["nodes"] for word in each["name"].split()}
    with browser.new_page(**screen) as page:
        console.show(page, console.run(document))
        expect(page.locator(".node")).to_have_count(50)
        for button in ("Enlarge", "Fit"):
            page.get_by_role("button", name=button).click()
        surface = page.locator(".surface")
        box, texts = surface.bounding_box(), surface.evaluate(TEXTS)
        assert min(each["left"] for each in texts) >= box["x"]
        assert max(each["right"] for each in texts) <= box["x"] + box["width"]
        shown = " ".join(page.locator(".label tspan").all_text_contents()).split()
        assert {word for word in shown if not word.endswith("…")} <= words


def test_a_template_of_50_nodes_with_notes_and_an_agent_is_read_on_a_phone(browser, console):
    require_extra()
    name = console.run(help_desk())
    with browser.new_page(**PHONE) as page:
        console.show(page, name)
        expect(page.locator(".node")).to_have_count(50)
        expect(drawn(page, "Close shipping")).to_be_in_viewport()
        assert "Normalise the fields of the returns ticket" in legible_texts(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        page.get_by_role("button", name="Fit").tap()
        expect(drawn(page, "Start")).to_be_in_viewport()
        assert "The billing team" in legible_texts(page)

        def width():
            return drawn(page, "Start").locator(".box").evaluate("box => box.getScreenCTM().a")

        fitted = width()
        pinch(page, 60, 240)
        wait_until(lambda: width() == pytest.approx(4 * fitted, rel=0.01))
        assert "Notify billing" in legible_texts(page)
        assert page.evaluate("visualViewport.scale") == 1

        page.get_by_label("Find a node").fill("triage")
        expect(page.get_by_role("option")).to_contain_text(["note", "Triage agent"])
        page.get_by_role("option", name="Triage agent").tap()
        page.get_by_text("each message first").tap()
        expect(page.get_by_label("Note", exact=True)).to_contain_text(
            "The agent reads each message"
        )
        page.get_by_role("button", name="Close the note").tap()

        states = {"Chat model": "ran", "Memory": "ran", "Think": "ran", "Spare model": "idle"}
        for each, state in (states | {"Calculator": "idle"}).items():
            expect(drawn(page, each)).to_have_attribute("data-state", state)
        drawn(page, "Memory").tap()
        panel = page.get_by_role("region", name="Node", exact=True)
        expect(panel).to_be_in_viewport(ratio=0.99)
        expect(panel).to_contain_text("Triage agent used it at step 3")

        small = page.locator(".surface").bounding_box()["height"]
        page.get_by_role("button", name="Show the node of each step").tap()
        page.get_by_role("button", name="Enlarge").tap()
        assert page.locator(".surface").bounding_box()["height"] > 1.5 * small
        page.get_by_label("Find a node").fill("chat model")
        page.keyboard.press("Enter")
        expect(panel.locator(".call")).to_contain_text(["Where is my parcel?", "for shipping"])
        expect(drawn(page, "Chat model")).to_be_in_viewport()


def test_markup_in_notes_and_in_the_names_of_outputs_stays_text(page, console):
    document = routing(MARKUP, "Post")
    document["nodes"].append(note(f"# {MARKUP}\n**{MARKUP}** [a](javascript:alert(1))", (0, -260)))
    console.show(page, console.run(document, input=[{"to": 0}]), "node=Route")
    expect(page.locator(".note p")).to_have_text([MARKUP, f"{MARKUP} [a](javascript:alert(1))"])
    expect(page.locator(".port-name").filter(has_text="Post")).to_be_visible()
    expect(page.get_by_role("tabpanel").get_by_role("heading").first).to_contain_text(MARKUP)
    page.get_by_role("tab", name="Why?").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(f"to the {MARKUP} output")
    page.get_by_label("Find a node").fill("onerror")
    page.get_by_role("option", name=MARKUP).click()
    expect(page.get_by_label("Note", exact=True)).to_contain_text(MARKUP)
    assert page.locator("main img, .graph a").count() == 0


def test_why_follows_a_run_from_wait_to_wait_and_a_cancel_cuts_it_short(page, console):
    name = console.run(chain(*waits("One", "Two"), node("Last")))
    console.show(page, name, "node=Last&tab=why")
    expect(page.get_by_role("tabpanel")).to_contain_text("One, which is waiting")
    console.post(f"/runs/{name}/resume", now=True)
    expect(page.get_by_role("tabpanel")).to_contain_text("Two, which is waiting")
    expect(drawn(page, "Two")).to_have_attribute("data-state", "current")
    console.post(f"/runs/{name}/cancel")
    expect(drawn(page, "Two")).to_have_attribute("data-state", "stopped")
    expect(page.locator(".legend")).to_contain_text("cut short")
    expect(page.locator(".run [data-state=current]")).to_have_count(0)


def test_an_ended_run_shows_a_retry_and_an_erasure_that_come_later(page, console):
    name = console.run(chain(code("Fail", "throw new Error('No')")), input=[{"who": "Ada"}])
    console.show(page, name, "step=1&tab=output")
    expect(page.get_by_role("tabpanel")).to_contain_text("Ada")
    retry = console.post(f"/runs/{name}/retry")["id"]
    expect(page.get_by_role("link", name=retry)).to_have_attribute("data-status", "error")
    console.post(f"/runs/{name}/erase")
    expect(page.get_by_role("tabpanel")).to_contain_text("erased")
    expect(page.locator("main")).not_to_contain_text("Ada")


def test_a_failure_leads_to_its_item_and_to_its_call(page, console):
    def answer(request):
        return Answer({"why": "No such order"}, 404) if request.path == "/337" else {}

    with Server(answer) as shop:
        fetch = request_node(f"={shop.url}/{{{{ $json.order }}}}")
        name = console.run(chain(fetch), input=[{"order": n} for n in range(500)])
    console.show(page, name)
    body = page.get_by_role("tabpanel")
    expect(body).to_contain_text("It failed on item 337 of 500")
    expect(body).to_contain_text('"order": 337')
    body.get_by_role("button", name="Show its call").click()
    expect(body.locator(".call.marked")).to_contain_text("No such order")
    expect(body.locator(".call.marked summary")).to_be_in_viewport()
    page.get_by_role("tab", name="Output").click()
    body.get_by_role("button", name="Show the item").click()
    expect(body.locator(".item.marked")).to_contain_text('"order": 337')
    expect(body.locator(".item.marked")).to_be_in_viewport()


def test_a_large_item_and_a_large_file_are_seen_and_saved_whole(page, console):
    page_source = f"{'x' * 250_000}<script>document.title = 1</script>"
    item = {"html": page_source, "id": LONG_NUMBER}
    options = {"fileName": "page.html", "mimeType": "text/html"}
    parameters = {"operation": "toText", "sourceProperty": "html", "options": options}
    name = console.run(chain(node("File", "convertToFile", 1.1, parameters)), input=[item])
    body = page.get_by_role("tabpanel")

    def saved(label):
        with page.expect_download() as download:
            body.get_by_role("button", name=label).click()
        return download.value.path().read_text()

    console.show(page, name, "tab=input")
    expect(body).to_contain_text("Cut short")
    body.get_by_role("button", name="Show all").click()
    expect(body.locator("pre")).to_contain_text(f'"id": {LONG_NUMBER}')
    assert json.loads(saved("Download")) == item
    assert [each["json"] for each in json.loads(saved("Save all items"))] == [item]

    page.get_by_role("tab", name="Output").click()
    body.get_by_text("data: page.html").click()
    body.get_by_role("button", name="Show all").click()
    expect(body.locator("pre").last).to_contain_text("x<script>document.title = 1</script>")
    assert saved("Download") == page_source
    assert page.locator("main script").count() == 0
