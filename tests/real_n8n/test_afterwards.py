"""After the import, colleagues go on editing in a real n8n, and scripts go on asking."""

import json

import pytest

from support import postgres, wait_until
from support.n8n_team import run_script
from support.real_n8n import RealN8n, require_n8n

require_n8n()

OWN_VALUE = {"id", "retryOf", "workflowVersionId", "authors", "shared", "triggerCount", "stack"}
OWN_VALUE |= {"createdAt", "updatedAt", "startedAt", "stoppedAt", "startTime", "timestamp"}
OWN_VALUE |= {"executionTime", "executionIndex", "jsonSizeBytes", "storedAt", "messages"}
OWN_VALUE |= {"parameters"}  # in an execution, n8n fills in each node's defaults
LEFT_OUT = {"version", "startData", "contextData", "metadata", "runtimeData", "resumeToken"}
LEFT_OUT |= {"waitingExecutionSource", "hints", "shouldReport", "workflowPublishHistory"}
LEFT_OUT |= {"nodeGroups", "tags"}
"""What n8n keeps for its own use."""


@pytest.fixture(scope="module")
def editor(moved):
    """n8n again, at another address, once what has moved has been taken from it."""
    n8n = RealN8n(moved.n8n.folder, moved.n8n.database, **moved.n8n.settings)
    n8n.execute(moved.statement)
    n8n.command("unpublish:workflow", "--all")
    moved.stepfold.env["N8N_API_KEY"] = moved.key
    with n8n:
        yield n8n


def version_that_runs(moved):
    before = len(moved.outside.told("edited/done"))
    moved.server.request("POST", "/webhook/edited", json={})
    return wait_until(lambda: moved.outside.told("edited/done")[before:])[0]["version"]


def differences(theirs, ours, path=""):
    """The fields that our reply lacks, or has with another value."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name in theirs.keys() - LEFT_OUT:
            if name not in ours:
                yield f"{path}.{name} is missing"
            elif name not in OWN_VALUE or type(theirs[name]) is not type(ours[name]):
                yield from differences(theirs[name], ours[name], f"{path}.{name}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for pair in zip(theirs, ours, strict=True):
            yield from differences(*pair, path)
    elif theirs != ours:
        yield f"{path} is {ours!r}, not {theirs!r}"


def test_a_script_is_told_what_n8n_told_it(moved):
    ours = run_script(moved.server.url, moved.stepfold("token").stdout.strip(), moved.ids)
    assert sorted(differences(moved.replies_of_n8n, ours)) == [
        ".list waiting with data.body.data.data.resultData.runData.Wait is missing",
        ".read waiting with data.body.data.resultData.runData.Wait is missing",
        ".retry.body.workflowData.active is missing",
        ".retry.body.workflowData.activeVersionId is missing",
    ]


def test_a_sync_takes_the_next_edit_and_a_rollback_stands(moved, editor):
    def news():
        found = moved.stepfold.json("n8n", "sync", editor.url)["workflows"]
        assert all(each["active"] and not each["warnings"] for each in found)
        return {each["name"]: each["held"] for each in found if each["status"] != "unchanged"}

    stepfold, edited = moved.stepfold, moved.ids["edited"]
    [(name, why)] = news().items()
    assert (name, "never published" in why) == ("edited", True)
    assert version_that_runs(moved) == "published"

    version_id = editor.edit(edited, "unfinished", "second")
    assert news() == {"edited": None}
    wait_until(lambda: version_that_runs(moved) == "second")
    assert stepfold.json("versions", edited)[0]["versionId"] == version_id

    stepfold("rollback", edited)
    assert "rolled back" in news()["edited"]
    wait_until(lambda: version_that_runs(moved) == "published")

    watch = stepfold.start("n8n", "sync", editor.url, "--watch", "--interval=0.1", "--settle=1")
    assert "edited" in watch.stdout.readline()
    editor.edit(edited, "second", "third")
    wait_until(lambda: version_that_runs(moved) == "third")
    watch.terminate()


def test_a_postgres_trigger_outlasts_its_twin_in_n8n(moved, editor):
    def is_heard(number):
        postgres.query(moved.shop, f"insert into public.orders values ({number})")
        return wait_until(lambda: moved.outside.told("rows/done").count({"n": number})) == 1

    def has_logged(words):
        return any(words in json.dumps(line) for line in moved.server.log())

    wait_until(lambda: postgres.query(moved.shop, "select tgname from pg_trigger"))
    assert is_heard(1)
    path = f"workflows/{moved.ids['rows']}"
    editor.rest("POST", f"{path}/activate", {"versionId": editor.rest("GET", path)["versionId"]})
    editor.rest("POST", f"{path}/deactivate", {})
    wait_until(lambda: has_logged("has been made again"))
    assert is_heard(2)


def test_n8n_goes_on_with_nothing_that_has_moved(moved, editor):
    listed = editor.rest("GET", "executions?limit=100")["results"]
    imported = {each["id"] for each in moved.report if each["kind"] == "execution"}
    assert {each["status"] for each in listed if each["id"] in imported} == {"canceled"}
    assert not any(each["active"] for each in editor.rest("GET", "workflows"))
