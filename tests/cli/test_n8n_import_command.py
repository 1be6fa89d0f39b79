"""What `n8n import` asks for and refuses, and that it leaves n8n's files as they are."""

from contextlib import closing

import pytest

from stepfold.engine.errors import Refusal
from stepfold.scheduler import open_source
from stepfold.scheduler.n8n.source import storage
from support.n8n_import import FED, ORDER, ORDERS, fill
from support.n8n_storage import N8nStorage, encrypted


def test_the_statement_to_cancel_names_the_table_and_spares_what_n8n_has_ended(stepfold, tmp_path):
    n8n = N8nStorage(tmp_path / "n8n", prefix="x_")
    for number in (5, 6):
        n8n.waiting(number, ORDERS, {"Webhook": ORDER, "Wait": FED})
    statement = stepfold("n8n", "import", n8n.folder).stderr.splitlines()[-1]
    n8n.execute("UPDATE x_execution_entity SET status = 'success' WHERE id = 6")
    n8n.execute(statement)
    found = stepfold.json("n8n", "import", n8n.folder, status=1)
    assert [(each["id"], each["fate"]) for each in found] == [("6", "in both")]


def files_in(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_while_n8n_runs_only_a_dry_run_goes_ahead_and_nothing_changes(stepfold, n8n):
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM variables")
        fill(n8n)  # so all of it is in the write-ahead log
        refused = stepfold("n8n", "import", n8n.folder, "--n8n-is-stopped", status=2)
        assert "n8n is running" in refused.stderr
        assert "go on with 1 waiting execution" in refused.stderr
        assert (
            "✓ execution 5 of orders\n" in stepfold("n8n", "import", n8n.folder, "--dry-run").stdout
        )
    assert not stepfold.db.exists()

    (n8n.folder / "crash.journal").touch()
    before = files_in(n8n.folder)
    assert "--n8n-is-stopped" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    done = stepfold("n8n", "import", n8n.folder, "--n8n-is-stopped")
    assert files_in(n8n.folder) == before

    n8n.execute(done.stderr.splitlines()[-1])
    with open_source(n8n.source) as source:
        assert list(source.executions(["waiting"])) == []


def test_a_new_credential_comes_while_colleagues_go_on_using_the_editor(stepfold, n8n):
    n8n.workflow(ORDERS)
    stepfold("n8n", "import", n8n.folder)
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED}, mode="manual")
    n8n.add("credentials_entity", id="c", name="Shop", type="t", data=encrypted({"key": "new"}))
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM variables")
        assert "✓ credential Shop" in stepfold("n8n", "import", n8n.folder, status=1).stdout


def test_the_wrong_key_is_refused_before_anything_comes(stepfold, n8n):
    fill(n8n)
    stepfold.env["N8N_ENCRYPTION_KEY"] = "another"
    assert "encryption key" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    assert not stepfold.db.exists()


def test_the_key_is_read_from_a_file_that_windows_has_saved(stepfold, n8n):
    fill(n8n)
    config = n8n.folder / "config"
    text = config.read_text()
    config.write_text('{"encryptionKey": 7}')
    assert "`config`" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    config.write_text(text, "utf-8-sig")
    stepfold("n8n", "import", n8n.folder)


def test_the_extra_for_postgres_is_installed_from_the_clone(monkeypatch):
    monkeypatch.setattr(storage, "find_spec", lambda _: None)
    with (
        pytest.raises(Refusal, match=r'pip install "\.\[postgres\]"'),
        open_source("postgresql://127.0.0.1/n8n"),
    ):
        pass
