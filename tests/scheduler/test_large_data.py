import sqlite3
from contextlib import closing

from stepfold.runs import payloads
from support import run_node, setter


def test_an_output_that_the_store_could_not_hold_fails_its_node(monkeypatch):
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH) > payloads.MAX_JSON_BYTES
    monkeypatch.setattr(payloads, "MAX_JSON_BYTES", 10_000)
    finished = run_node(setter("Double", {"b": "={{ $json.a }}"}), [{"a": "a" * 6000}])
    assert (finished.status, finished.order[-1]) == ("error", "Double")
    assert "over the limit of 0.01 MB" in finished.error
