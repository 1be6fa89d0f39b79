"""`erase --all`, and erasing again in a restored backup."""

import json
import os
import pty

import pytest

from stepfold.scheduler.upkeep.erasing import request
from stepfold.store.interface import StoreError
from support import VirtualClock, chain, node, postgres, run
from support.api import Api
from support.audit import after, faults, read_out
from support.graphs import wait

ANN = "ann@example.com"
ERASE_ANN = ("erase", "--all", "--containing", ANN, "--whole-words")


def order(db, email, step=None):
    document = chain(step or node("A"))
    return run(document, [{"email": email}], db=db, clock=VirtualClock(2**42)).id


def answer(db, *words, status=0):
    output = read_out(db, *words, "--json", status=status)
    return json.JSONDecoder().raw_decode(output)[0]


def with_data(db):
    return {each["id"] for each in answer(db, "runs") if not each["erased"]}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_person_is_erased_by_one_command_and_again_in_a_restored_backup(tmp_path, kind):
    if kind == "postgres":
        postgres.require()
    db = postgres.new_database() if kind == "postgres" else tmp_path / "live.db"
    done, other = order(db, ANN), order(db, f"jo{ANN}")
    waiting = order(db, ANN.upper(), wait("Wait", 1, "days"))
    read_out(db, "backup", backup := tmp_path / "backup.db")
    later = order(db, ANN)

    expected = {"erased": [done, later], "copies": [], "unfinished": [waiting]}
    assert answer(db, *ERASE_ANN, "--dry-run", status=1) == expected
    assert len(with_data(db)) == 4
    assert answer(db, *ERASE_ANN, status=1) == expected
    read_out(db, "cancel", waiting)
    assert answer(db, *ERASE_ANN)["erased"] == [waiting]
    assert with_data(db) == {other}

    read_out(db, "prune", "--keep", "0")
    erasures = answer(db, "erasures")
    assert {each["id"] for each in erasures} == {done, waiting, later}
    (listed := tmp_path / "erasures.json").write_text(json.dumps(erasures))
    assert "example" not in listed.read_text()

    assert len(answer(backup, "erase", "--from", listed, "--dry-run")["erased"]) == 2
    assert with_data(backup) == {done, other, waiting}
    assert answer(backup, "erase", "--from", listed)["erased"] == [done, waiting]
    assert with_data(backup) == {other}
    assert b'"ann@' not in backup.read_bytes().lower()
    assert answer(backup, "erasures") == erasures
    assert answer(backup, "erase", "--from", listed)["erased"] == []
    assert faults(backup) == []


def test_the_same_command_completes_an_erasure_that_it_can_no_longer_find(tmp_path, monkeypatch):
    hers = order(db := tmp_path / "test.db", ANN)

    def fail(_):
        raise StoreError("the disk is busy")

    with monkeypatch.context() as patch:
        patch.setattr(request, "clear_leftovers", fail)
        assert "partly erased" in read_out(db, *ERASE_ANN, status=1)
    assert answer(db, *ERASE_ANN)["erased"] == [hers]
    assert answer(db, *ERASE_ANN)["erased"] == []


@pytest.mark.parametrize(
    "words",
    [
        (),
        ("--all",),
        ("--containing", ANN),
        ("last", "--all", "--held"),
        ("--all", "--containing", ""),
        ("--all", "--error", ""),
    ],
)
def test_nothing_is_erased_unless_it_is_clear_what(tmp_path, words):
    hers = order(db := tmp_path / "test.db", ANN)
    read_out(db, "erase", *words, status=2)
    assert with_data(db) == {hers}


def test_at_a_terminal_it_asks_first(stepfold):
    hers = order(stepfold.db, ANN)
    for reply, left in ((b"\n", {hers}), (b"y\n", set())):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, reply)
        _, said = stepfold.start(*ERASE_ANN, stdin=terminal).communicate()
        os.close(keyboard)
        os.close(terminal)
        assert "Erase the data of 1 run?" in said
        assert with_data(stepfold.db) == left


def test_the_api_finds_and_erases_a_person(tmp_path):
    hers, other = order(db := tmp_path / "test.db", ANN), order(db, "bo@example.com")
    after(db, lambda runtime: runtime.repairs.fork(other, 1, "Ops"))
    read_out(db, "backup", backup := tmp_path / "backup.db")
    with Api(db) as api:
        assert [each["id"] for each in api("GET", "/runs?containing=ANN%40")["runs"]] == [hers]
        assert "at least one filter" in api("POST", "/erasures", {}, 422)
        assert "is empty" in api("POST", "/erasures", {"error": ""}, 422)
        assert api("POST", "/erasures", {"containing": [ANN], "dryRun": True})["erased"] == [hers]
        assert api("GET", "/erasures") == {"erasures": []}
        assert api("POST", "/erasures", {"containing": [ANN]})["erased"] == [hers]
        listed = api("GET", "/erasures")
    with Api(backup) as api:
        assert api("POST", "/erasures/apply", listed)["erased"] == [hers]
    assert len(with_data(backup)) == 2
