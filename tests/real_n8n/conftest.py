"""A team moves as docs/from-n8n.md tells it to, from n8n on SQLite and on PostgreSQL."""

import os
from hashlib import sha256
from types import SimpleNamespace

import pytest

from stepfold.scheduler import open_source
from support import Stepfold, postgres
from support.hosted import require_packages
from support.n8n_team import Outside, leave_waiting, run_script, set_up
from support.real_n8n import RealN8n
from support.server import Served

# Most of the time goes in waiting for timers, so the two moves are made side by side.
DATABASES = [pytest.param(e, marks=pytest.mark.xdist_group(e)) for e in ("sqlite", "postgres")]
OTHER_STORAGE = {
    "N8N_DEFAULT_BINARY_DATA_MODE": "database",
    "N8N_EXECUTION_DATA_STORAGE_MODE": "filesystem",
    "N8N_ENV_FEAT_ENCRYPTION_KEY_ROTATION": "true",
}
"""Each is the opposite of n8n's default."""


def contents_of(n8n):
    files = (each for each in n8n.folder.rglob("*") if each.is_file())
    found = {each: sha256(each.read_bytes()).digest() for each in files}
    if n8n.database:
        tables = "select tablename from pg_tables where schemaname = 'public'"
        for (table,) in postgres.query(n8n.database, tables):
            rows = f'select xmin::text, t::text from public."{table}" t order by 2'
            found[table] = postgres.query(n8n.database, rows)
    return found


@pytest.fixture(scope="session", params=DATABASES)
def moved(request, tmp_path_factory):
    """stepfold, serving what it has imported, at the address that n8n had."""
    require_packages()
    folder = tmp_path_factory.mktemp("moved")
    stepfold = Stepfold(folder)
    if nodes := os.environ.get("STEPFOLD_NODES_DIR"):
        stepfold.env["STEPFOLD_NODES_DIR"] = nodes
    shop = postgres.new_database()
    n8n = RealN8n(folder / "n8n")
    if request.param == "postgres":
        n8n = RealN8n(folder / "n8n", postgres.new_database(), **OTHER_STORAGE)
    importing = ("n8n", "import", n8n.source, *["--folder", n8n.folder] * bool(n8n.database))
    with Outside() as outside:
        with n8n:
            ids, key = set_up(n8n, outside, shop), n8n.api_key()
            replies_of_n8n = run_script(n8n.url, key, ids)
            page = leave_waiting(n8n, outside)
            dry_run = stepfold.json(*importing, "--dry-run")
            refused = stepfold(*importing, status=None)
        assert not stepfold.db.exists()
        before = contents_of(n8n)
        report, second = stepfold.json(*importing), stepfold.json(*importing)
        statement = stepfold(*importing).stderr.splitlines()[-1]
        assert contents_of(n8n) == before
        on_other_versions = stepfold.json("move", "--all", "--deployed", "--dry-run")
        with open_source(n8n.source) as source:
            published = {each.name: each.document for each in source.workflows()}
        server = Served(stepfold)
        server.url = n8n.url
        with server:
            yield SimpleNamespace(**locals())
    stepfold.close()
