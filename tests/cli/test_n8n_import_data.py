"""`n8n import` brings workflows, credentials, variables, tables and seen keys, also again."""

import json
from base64 import b64encode
from contextlib import closing
from hashlib import md5

import pytest

from stepfold.engine.errors import Refusal
from stepfold.scheduler.vault.credentials import Label
from support import Finished, chain, complete, node, postgres
from support.n8n_import import (
    FED,
    ORDER,
    ORDERS,
    answer,
    bring,
    fates,
    fill,
    hooked,
)
from support.n8n_storage import BEGAN, N8nStorage, encrypted, moment


def test_workflows_come_in_one_commit_and_one_that_clashes_keeps_no_other_out(server, n8n):
    server.deploy(hooked("taken") | {"name": "ours"})
    for name in "abc":
        n8n.workflow(hooked(name))
    before = server.runtime.workflows.edition()
    bring(server, n8n)
    assert server.runtime.workflows.edition() == before + 1

    for name in ("d", "taken", "z"):
        n8n.workflow(hooked(name))
    complete(server.runtime.workflows.undeploy(["a"]))
    n8n.execute("UPDATE workflow_history SET versionId = 'b-2' WHERE versionId = 'b-1'")
    n8n.execute("UPDATE workflow_entity SET activeVersionId = 'b-2' WHERE id = 'b'")
    found = {each.id: each for each in bring(server, n8n).values()}
    assert fates(found) == {
        "a": "left out",
        **dict.fromkeys("bc", "here already"),
        **dict.fromkeys("dz", "imported"),
        "taken": "cannot come",
    }
    assert "another version" in found["b"].notes[0]
    assert found["c"].notes == []


def test_a_schedule_whose_zone_n8n_does_not_store_is_pointed_out(server, n8n, monkeypatch):
    monkeypatch.delenv("GENERIC_TIMEZONE", raising=False)
    clock = node("Clock", "scheduleTrigger", 1.2, {"rule": {"interval": [{"triggerAtHour": 9}]}})
    n8n.workflow(chain(start=clock, name="unsaid") | {"settings": {}})
    n8n.workflow(chain(start=clock, name="said") | {"settings": {"timezone": "Asia/Tokyo"}})
    found = bring(server, n8n)
    assert "New York" in found["workflow unsaid"].notes[-1]
    assert "New York" not in str(found["workflow said"].notes)


def is_new(server, text):
    reply = server.request("POST", "/webhook/once", text, {"Content-Type": "text/plain"})
    return bool(Finished(server.runtime.store, reply.headers["Stepfold-Run"]).json("New"))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_everything_comes_from_either_database(server, tmp_path, kind):
    if kind == "postgres":
        postgres.require()
    n8n = N8nStorage(
        tmp_path / "n8n", postgres.new_database() if kind == "postgres" else None, "x_"
    )
    fill(n8n)
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM x_variables")
        if kind == "postgres":  # a lock on the file shows only to another process
            with pytest.raises(Refusal, match="seems to be running"):
                bring(server, n8n)
        found = bring(server, n8n, is_stopped=True)

    runtime, at = server.runtime, "2023-11-14T22:13:20.000Z"
    assert list(fates(found).values()) == ["imported"] * 7
    assert runtime.services.vault.fields(Label("c", "Shop", "t")) == {"key": "theirs"}
    assert runtime.variables.all() == {"HOST": "theirs"}
    assert runtime.with_tables(lambda tables: tables.all()[0].rows()) == [
        {"id": 4, "due": at, "paid": True, "total": 2.5, "createdAt": at, "updatedAt": at}
    ]
    assert [is_new(server, each) for each in ("old", "new", "new")] == [False, True, False]
    assert answer(server, 5).text == "7 yes"


def test_a_second_import_adds_what_is_new_and_undoes_nothing(server, n8n, stepfold):
    fill(n8n)
    runtime, label = server.runtime, Label("c", "Shop", "t")
    bring(server, n8n)
    complete(runtime.credentials.update(label, {"key": "ours"}))
    complete(runtime.variables.delete("HOST"))
    runtime.with_tables(lambda tables: tables.all()[0].clear())
    stepfold("static", "set", "once", '{"cursor": 9}')
    assert is_new(server, "here")

    n8n.execute("UPDATE workflow_entity SET staticData = ?", '{"global": {"cursor": 2}}')
    seen = {"mode": "entries", "data": [b64encode(md5(b"there").digest()).decode()]}
    n8n.execute("UPDATE processed_data SET value = ?", json.dumps(seen))
    n8n.waiting(6, ORDERS, {"Webhook": ORDER, "Wait": FED})
    new = [name for name, fate in fates(bring(server, n8n)).items() if fate != "here already"]

    assert new == ["seen keys once/n", "execution 6"]
    assert runtime.services.vault.fields(label) == {"key": "ours"}
    assert runtime.variables.all() == {}
    assert runtime.with_tables(lambda tables: tables.all()[0].rows()) == []
    assert stepfold.json("static", "show", "once") == {"global": {"cursor": 9}}
    assert [is_new(server, each) for each in ("old", "here", "there")] == [False] * 3

    n8n.execute("UPDATE execution_entity SET status = 'success' WHERE id = 5")
    assert bring(server, n8n)["execution 5"].fate == "in both"


def test_what_only_n8n_has_changed_since_comes_and_what_both_have_is_named(server, n8n):
    def change_in_n8n(number):
        n8n.execute("UPDATE credentials_entity SET data = ?", encrypted({"key": f"v{number}"}))
        n8n.execute("UPDATE variables SET value = ?", f"v{number}")
        times = dict.fromkeys(("createdAt", "updatedAt"), moment(BEGAN))
        n8n.add("data_table_user_T1", id=number, **times)
        found = bring(server, n8n)
        return {found[each].fate for each in ("credential c", "variable HOST", "data table T1")}

    def here():
        rows = runtime.with_tables(lambda tables: tables.all()[0].rows())
        key = runtime.services.vault.fields(label)["key"]
        return key, runtime.variables.all()["HOST"], [row["id"] for row in rows]

    runtime, label = server.runtime, Label("c", "Shop", "t")
    fill(n8n)
    bring(server, n8n)
    n8n.execute("DELETE FROM data_table_user_T1")
    assert change_in_n8n(5) == change_in_n8n(6) == {"imported"}
    assert here() == ("v6", "v6", [5, 6])

    complete(runtime.credentials.update(label, {"key": "ours"}))
    complete(runtime.variables.set("HOST", "ours"))
    runtime.with_tables(lambda tables: tables.all()[0].insert({}))
    assert change_in_n8n(9) == {"left out"}
    assert here() == ("ours", "ours", [5, 6, 7])
