"""Writes the data tables of format 1. Run it with stepfold 0.1.0, in a checkout of that:

PYTHONPATH=tests python PATH/TO/make_1_tables.py
"""

import gzip
import re
import subprocess
import tempfile
from pathlib import Path

from support import Stepfold, chain, postgres
from support.graphs import wait
from support.tables import table_node, with_table

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder:
    stepfold = Stepfold(Path(folder))
    # So many rows take two pages.
    with_table(stepfold.db, [{"name": f"fruit {n}", "price": n} for n in range(1, 301)], id="Fr1")
    stepfold("tables", "create", "empty", "--column", "note")
    stepfold("tables", "create", "gone")
    stepfold("tables", "delete", "gone")

    # A run and its fork each add a row, and then wait. The fork has a copy of the table.
    adding = table_node("insert", values={"name": "new", "ripe": True}, name="Add")
    getting = table_node("get", ("name", "eq", "new"))
    stepfold("run", stepfold.file(chain(adding, wait("Wait", 1000, "days"), getting)))
    stepfold("fork", "last", "--step", 1)
    (HERE / "1-tables.db.gz").write_bytes(gzip.compress(stepfold.db.read_bytes(), mtime=0))

    stepfold("migrate", "--to", url := postgres.new_database())
    pg_dump = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", url]
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", subprocess.check_output(pg_dump))
    (HERE / "1-tables.postgres.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
