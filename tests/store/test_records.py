from contextlib import closing

import pytest
from msgspec import Struct

from stepfold.store import open_store
from stepfold.store.records import ABSENT, Records
from stepfold.store.rows import Write


class Note(Struct):
    text: str


@pytest.fixture
def store(tmp_path):
    with closing(open_store(str(tmp_path / "test.db"), "create")) as opened:
        yield opened


def commit(store, change):
    return store.write([Write(changes=[change])], 1) == [None]


@pytest.mark.parametrize(
    ("value", "stored"),
    [(Note("é"), '{"text":"é"}'.encode()), ("é", "é".encode()), ("", b""), (b"\xff", b"\xff")],
)
def test_a_record_comes_back_with_its_type(store, value, stored):
    records = Records("notes", type(value)).under("a")
    assert commit(store, records.put("one", value))
    assert store.record("notes/a", "one").value == stored
    assert records.all(store) == {"one": value}


def test_a_change_is_refused_unless_the_record_has_the_version_that_was_read(store):
    notes = Records("notes", Note)
    assert notes.read(store, "one") == (None, ABSENT)
    assert commit(store, notes.put("one", Note("first"), ABSENT))
    assert not commit(store, notes.put("one", Note("second"), ABSENT))
    note, version = notes.read(store, "one")
    assert note == Note("first")
    assert commit(store, notes.delete("one", version))
    assert notes.get(store, "one") is None
