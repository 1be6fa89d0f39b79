"""A database of each format opens, and its runs can be replayed, verified and finished."""

import gzip
from pathlib import Path
from runpy import run_path

import pytest

from stepfold.store.sqlite.schema import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_database_opens_whole(version, stepfold):
    stepfold.db.write_bytes(gzip.decompress((FORMATS / f"{version}.db.gz").read_bytes()))
    (stepfold.folder / "stepfold.db.key").write_text(run_path(FORMATS / "make.py")["KEY"])
    runs = {row["key"]: row for row in stepfold.json("runs")}
    assert {key: row["status"] for key, row in runs.items()} == {
        "finished": "success",
        "failed": "error",
        "timer": "waiting",
        "callback": "waiting",
        "parent": "waiting",
        None: "waiting",
        "crashed": "running",
    }
    assert [each["id"] for each in stepfold.json("workflows")] == ["child", "monthly"]
    assert "Shop" in stepfold("credentials", "list").stdout
    assert len(stepfold.json("verify")) == len(runs)

    trace = stepfold("replay", runs["finished"]["id"], "--trace").stdout
    for key in ("crashed", "timer", "callback", "parent"):
        ended = stepfold.json("resume", runs[key]["id"], "--now")
        (task,) = ended["data"]["resultData"]["runData"]["End"]
        assert [item["json"]["done"] for item in task["data"]["main"][0]] == ["yes"] * 4
    assert stepfold("replay", runs["crashed"]["id"], "--trace").stdout == trace
    stepfold("verify")
