"""Writes the further fixtures of format 1. Run it with stepfold 0.1.0, in a checkout of that:

PYTHONPATH=tests python PATH/TO/make_1.py
"""

import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

from support import Stepfold, chain, node, postgres, run, setter
from support.agents import Rig, with_model
from support.models import agent, ai_node
from support.retrieval import FACTS, filling, simple

HERE = Path(__file__).parent


def inline(who):
    child = json.dumps(chain(setter("Set", {"who": who})))
    return chain(
        node("Call", "executeWorkflow", 1.2, {"source": "parameter", "workflowJson": child})
    )


def with_data_to_erase(stepfold):
    """An erased run, the inline workflow of a pruned one, two sessions and a vector store."""
    chatting = with_model(agent("={{ $json.q }}"), memory=ai_node("M", "memoryBufferWindow", 1.3))
    with Rig(stepfold.db) as rig:
        run(inline("pruned@example.test"), db=stepfold.db)
        stepfold("prune", "--keep", 0)
        ids = {"erased": run(chain(node("A")), db=stepfold.db).id}
        stepfold("erase", ids["erased"])
        for name, session, question in [
            ("ann", "ann", "Hello"),
            ("ann again", "ann", "My PIN is 4711"),
            ("bob", "bob", "Hello"),
        ]:
            ids[name] = rig.run(chatting, items={"q": question, "sessionId": session}).id
        ids["pets"] = rig.run(filling(simple("insert")), items=FACTS[:2]).id
        ids["trains"] = rig.run(filling(simple("insert")), items=FACTS[2:]).id
    (HERE / "1-erasing.json").write_text(json.dumps(ids, indent=2) + "\n")
    (HERE / "1-erasing.db.gz").write_bytes(gzip.compress(stepfold.db.read_bytes(), mtime=0))
    (HERE / "1-erased.stepfold.json").write_text(stepfold("export", ids["erased"], "-o-").stdout)


def from_the_first_fixture(stepfold):
    """Its waiting and crashed runs on PostgreSQL, and one of them as an export."""
    stepfold.db.write_bytes(gzip.decompress((HERE / "1.db.gz").read_bytes()))
    runs = {row["key"]: row["id"] for row in stepfold.json("runs")}
    (HERE / "1-waiting.stepfold.json").write_text(stepfold("export", runs["timer"], "-o-").stdout)
    stepfold("erase", runs["failed"])
    stepfold("migrate", "--to", url := postgres.new_database())
    pg_dump = [postgres.programs() / "pg_dump", "--inserts", "--no-owner", url]
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", subprocess.check_output(pg_dump))
    (HERE / "1.postgres.sql.gz").write_bytes(gzip.compress(dump, mtime=0))


if __name__ == "__main__":
    for make in (with_data_to_erase, from_the_first_fixture):
        with tempfile.TemporaryDirectory() as folder:
            make(Stepfold(Path(folder)))
