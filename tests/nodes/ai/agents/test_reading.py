import json
import threading

import pytest

from support.agents import CALCULATOR, in_order, with_model
from support.audit import erase, read_out, told
from support.branches import branches
from support.browser import chromium, expect
from support.http import Answer
from support.models import agent, attach, calls, chat_model

MARKUP = "<b>Four</b>\x1b[31m"


@pytest.fixture
def finished(rig):
    busy = Answer({"error": {"message": "Slow down"}}, 429, {"Retry-After": "0"})
    script = in_order(busy, calls(("Calculator", {"input": "2+2"})), MARKUP)
    return rig.run(with_model(agent("Add", 2, systemMessage="Be brief"), tool=CALCULATOR), script)


def test_history_has_each_prompt_reply_call_and_count(rig, finished):
    history = read_out(rig.db, "history", "last")
    said = [line.partition("│ ")[2] for line in history.splitlines() if "│" in line]
    assert said[3:] == [
        "error: The server of 'Model' answered 429 Too Many Requests: Slow down",
        "tools: Calculator",
        "system: Be brief",
        "user: Add",
        'calls: Calculator {"input":"2+2"}',
        "tool: 4",
        r"model: <b>Four</b>\x1b[31m",
    ]
    assert "Agent's call 1 for item 0 failed, and another takes its place" in history
    assert "Agent's call 3 for item 0 was answered: 10 tokens in and 3 out" in history

    entries = map(json.loads, read_out(rig.db, "history", "last", "--json").splitlines())
    contents = [entry["content"] for entry in entries if "content" in entry]
    assert contents[-1]["value"]["message"]["text"] == MARKUP


def test_why_and_show_have_the_totals(rig, finished):
    total = "3 calls to small, with 20 tokens in and 6 out"
    assert f"Model: {total}" in read_out(rig.db, "show", "last")
    assert json.loads(read_out(rig.db, "show", "last", "--json"))["modelUsage"] == [
        {"model": "small", "calls": 3, "inputTokens": 20, "outputTokens": 6}
    ]
    sentences = told(rig.db, finished, "Agent")
    assert f"It made {total}." in sentences
    assert 'Call 2. user: Add | calls: Calculator {"input":"2+2"}' in sentences


def test_show_counts_the_calls_of_agents_that_ran_side_by_side(rig):
    together = threading.Barrier(2, timeout=30)
    document = branches([agent("Hi") | {"name": name} for name in "AB"], ["Start > A", "Start > B"])
    for name in "AB":
        document = attach(document, name, model=chat_model() | {"name": f"Model {name}"})
    rig.run(document, lambda _: f"Reply {together.wait()}")
    assert "Model: 2 calls to small" in read_out(rig.db, "show", "last")


def test_an_erased_run_keeps_no_words(rig, finished):
    erase(rig.db, finished)
    for words in (("history", "last"), ("show", "last"), ("why", "last", "Agent")):
        assert "Four" not in read_out(rig.db, *words)


def test_the_inspector_shows_the_conversation_as_text(finished, stepfold):
    address = json.loads(stepfold.start("inspect", "--json").stdout.readline())["url"]
    with chromium() as browser, browser.new_page() as page:
        page.goto(address.replace("#/runs?", f"#/runs/{finished.id}?node=Agent&tab=calls&"))
        last = page.locator(".call").nth(2)
        expect(last.locator("summary")).to_contain_text("small: 10 tokens in and 3 out")
        expect(last.locator("dd")).to_have_text(["4", r"<b>Four</b>\x1b[31m"])
        expect(page.locator(".call .pill").first).to_have_text("failed")
