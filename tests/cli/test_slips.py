"""The slips that a new user makes are named, with what to type instead."""

import socket

import pytest

from stepfold import Flow, VirtualRuntime, workflow
from support import chain, node
from support.audit import read_out
from support.forms import field, form_wait
from support.server import webhook

ORDERS = chain(node("Ship"), start=webhook("orders"), id="orders", name="New order")


@pytest.fixture
def typed(stepfold, monkeypatch):
    """Gives what a command prints, in a folder that has orders.json."""
    monkeypatch.chdir(stepfold.folder)
    stepfold.file(ORDERS, "orders.json")
    return lambda *words, status=0: read_out(stepfold.db, *words, status=status)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("deplyo orders.json", "Did you mean one of: 'deploy'"),
        ("--json runs", "Give --json after the command's name"),
        ("check orders", "Did you mean 'orders.json'?"),
        ("deploy signups.py", "add --app signups.py"),
        ("run orders.json --input ann@example.com", """'"ann@example.com"'"""),
        ("run orders.json --input True", "true, false and null"),
        ("serve --base-url flows.example.com", "such as https://flows.example.com"),
    ],
)
def test_a_refusal_says_what_to_type(typed, words, advice):
    assert advice in typed(*words.split(), status=2)


def test_help_is_also_a_command(stepfold):
    assert stepfold("help", "token", "list").stdout == stepfold("token", "list", "-h").stdout


def test_a_body_that_is_given_as_a_webhooks_item_gets_a_note(stepfold, typed):
    assert "is a webhook" in stepfold("run", "orders.json", "--input", '{"sku": 7}').stderr
    assert "Note" not in stepfold("run", "orders.json", "--input", '{"body": {"sku": 7}}').stderr


def test_a_misspelt_workflow_is_not_taken_for_one_with_nothing_to_do(stepfold, typed):
    stepfold("run", "orders.json")
    typed("deploy", "orders.json")
    for words in ("runs", "prune --keep 0", "erase --all", "cancel --all"):
        assert "Did you mean 'orders'?" in typed(*words.split(), "--of", "order")
    assert "Note" not in typed("runs", "--of", "New order", "--status", "error")
    for command in ("undeploy", "pause", "versions"):
        assert "Did you mean 'orders'?" in typed(command, "orders.json", status=2)


def test_an_exported_run_does_not_keep_its_folder_from_being_deployed(stepfold, typed):
    stepfold("run", "orders.json")
    typed("export", "last")
    assert "Deployed 1 workflow" in typed("deploy", ".")


def test_a_forms_fields_are_shown_and_an_answer_in_the_wrong_case_is_refused(stepfold):
    asking = stepfold.file(chain(form_wait("Boss", field("Verdict"))))
    assert """--data '{"Verdict": "..."}'""" in stepfold("run", asking).stderr
    refused = stepfold("resume", "last", "--data", '{"verdict": "yes"}', status=2)
    assert "Write 'Verdict'" in refused.stderr
    assert '"yes"' in stepfold("resume", "last", "--data", '{"Verdict": "yes", "why": 1}').stdout


@workflow
async def signup(flow: Flow) -> int:
    return await flow.wait_for("code", int)


def test_a_signal_that_the_run_is_not_waiting_for_gets_a_note(stepfold, typed):
    with VirtualRuntime(stepfold.db) as runtime:
        runtime.start(signup)
    assert "waits for 'code', and not for 'cod'" in typed("signal", "last", "cod", "--data", 1)
    assert "Note" not in typed("signal", "last", "code", "--data", 1)


def test_a_port_that_is_taken_names_the_option(typed):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "with --port" in typed("serve", "--port", taken.getsockname()[1], status=2)
