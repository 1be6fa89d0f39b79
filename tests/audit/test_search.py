"""Finding runs by their data, by their times, and by what their retries came to."""

import gzip
import io
import json
import zipfile
from collections import Counter
from contextlib import closing

import pytest

from stepfold.audit.search import Scan, Search, find_runs
from stepfold.audit.texts import Texts
from stepfold.engine.errors import NotFound
from stepfold.runs.pieces import PIECE_BYTES
from stepfold.store import open_store
from stepfold.store.rows import RunFilter, Write
from support import VirtualClock, chain, node, plan_of, postgres, run
from support.audit import after, erase, read_out
from support.files import carrying, run_on
from support.graphs import failing, wait
from support.http import Answer, Server, exported, request_node, with_credentials
from support.rows import stored_run


@pytest.fixture(params=["sqlite", "postgres"])
def any_db(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "test.db"
    postgres.require()
    return postgres.new_database()


def found(db, *words):
    return [each["id"] for each in json.loads(read_out(db, "runs", "--json", *words))]


def holds(db, text, *words):
    return bool(found(db, "--containing", text, *words))


def test_text_is_found_in_items_as_a_person_would_write_it(any_db):
    person = {
        "name": 'Zoë "Z" O\'Neil\nStraße 7',
        "path": "C:\\new",
        "customer": 90210417,
        "total": 12.75,
        "byEmail": {"zoe@example.com": True},
        "raw": json.dumps({"city": "Köln 🎉"}),
    }
    hers = run(chain(node("Remember Rumpelstiltskin")), [{"n": 1}, person], db=any_db)
    other = run(chain(node("A")), [{"name": "Bo Berg"}], db=any_db)
    texts = ['ZOË "z"', "Zoe\u0308", "neil\nstrasse", "C:\\new", "90210417", "12.75", "köln 🎉"]
    for text in [*texts, "ZOE@example.com"]:
        assert found(any_db, "--containing", text) == [hers.id], text
    for text in ("json", "paired", "Rumpelstiltskin", "nStraße", "zoe@example.org"):
        assert not holds(any_db, text), text
    assert found(any_db, "--containing", "zoë", "--containing", "berg") == [other.id, hers.id]
    assert "is empty" in read_out(any_db, "runs", "--containing", " ", status=2)
    erase(any_db, hers)
    assert not holds(any_db, "zoë")


def test_requests_and_replies_are_searched_but_never_a_secret_or_its_mask(tmp_path):
    secret = exported("httpHeaderAuth", name="X-Key", value="open-sesame-123")
    db = with_credentials(tmp_path / "test.db", secret)

    def answer(request):
        body = json.dumps({"who": "Åsa", "key": request.headers["X-Key"]}).encode()
        return Answer(gzip.compress(body), 500, {"Content-Encoding": "gzip"})

    with Server(answer) as server:
        fetch = request_node(f"{server.url}/?to=ann%40example.com", credential="httpHeaderAuth")
        run(chain(fetch), db=db)
    assert holds(db, "ann@example.com")
    assert holds(db, "åsa")
    assert not holds(db, "open-sesame")
    assert not holds(db, "***")


def test_the_text_of_an_inline_sub_workflow_is_not_its_callers_data(tmp_path):
    inline = chain(node("Rumpelstiltskin"))
    parameters = {"source": "parameter", "workflowJson": json.dumps(inline)}
    done = run(chain(node("Call", "executeWorkflow", 1, parameters)), db=tmp_path / "test.db")
    assert done.status == "success"
    assert not holds(tmp_path / "test.db", "Rumpelstiltskin")


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("empty.xml", "")
        archive.writestr("sheet.xml", text)
    return data.getvalue()


LETTER = "Sehr geehrte Frau Müller & Söhne, wir grüßen Sie. " * 3


@pytest.mark.parametrize(
    "data",
    [
        LETTER.encode("utf-16"),
        LETTER.encode("cp1252"),
        b"\x89PNG\0\xff" + LETTER.encode(),
        gzip.compress(LETTER.encode()),
        zipped(LETTER.replace("&", "&amp;")),
        b"." * (PIECE_BYTES - 4) + "Müller & Söhne".encode() + b"." * 100_000,
    ],
    ids=["UTF-16", "Windows-1252", "binary", "gzip", "zip", "across two pieces"],
)
def test_files_are_searched(tmp_path, data):
    run_on(carrying(data, "Brief an Jo.bin"), node("A"), db=(db := tmp_path / "test.db"))
    assert holds(db, "müller & SöHNE")
    assert holds(db, "brief an jo")
    assert not holds(db, "Müller & Töchter")


def test_a_damaged_archive_does_not_stop_a_search(tmp_path):
    damaged = [carrying(data[:-9]) for data in (zipped(LETTER), gzip.compress(b"x" * 99))]
    run_on(damaged, node("A"), db=(db := tmp_path / "test.db"))
    assert not holds(db, "nobody")


def test_large_data_is_read_once_however_many_retries_share_it(any_db):
    items = [{"json": {"n": f"customer-{n}", "pad": "." * 500}} for n in range(5000)]
    failed = run_on([carrying(b"abc" * (PIECE_BYTES - 9)), *items], failing("B"), db=any_db)
    again = after(any_db, lambda runtime: runtime.repairs.retry(failed.id, "Ops"))
    assert found(any_db, "--containing", "customer-4999") == [again.id, failed.id]

    reads = Counter()
    with closing(open_store(str(any_db), "read")) as store:
        read = store.payload
        store.payload = lambda run, digest: reads.update([digest]) or read(run, digest)
        assert not [*find_runs(store, Search(containing=("nobody",)))]
    assert len(reads) > 3
    assert set(reads.values()) == {1}


@pytest.mark.parametrize(
    ("text", "data", "is_whole"),
    [
        ("ann@example.com", "Write to ann@example.com.", True),
        ("ann@example.com", "joann@example.com", False),
        ("ann@example.com", "jo.ann@example.com", False),
        ("ann@example.com", "ann@example.com.au", False),
        ("c-17", "c-170, /c-17/", True),
        ("417", "[1417,417.5]", False),
    ],
)
def test_whole_words_are_told_apart_wherever_a_file_is_cut(text, data, is_whole):
    data = f"{' ' * 900}{data}{' ' * 900}".encode()
    for cut in range(895, len(data), 3):
        pieces = data[:cut], data[cut:]
        assert Texts([text]).are_in(pieces)
        assert Texts([text], whole_words=True).are_in(pieces) == is_whole


def test_runs_are_found_by_when_they_started_and_ended(any_db):
    def on(day, step):
        return run(chain(step), db=any_db, clock=VirtualClock(day * 86_400_000 + 43_200_000)).id

    early, late, waiting = on(1, node("A")), on(5, node("A")), on(5, wait("Wait", 9, "days"))
    assert found(any_db, "--until", "1970-01-04") == [early]
    assert found(any_db, "--since", "1970-01-04", "--until", "1970-01-09") == [waiting, late]
    assert found(any_db, "--ended-since", "1970-01-04") == [late]


def test_a_failure_is_mended_once_the_last_of_its_retries_succeeds(any_db):
    good = plan_of(chain(node("A"), node("B"))).program
    first, alone = (run(chain(node("A"), failing("B")), db=any_db) for _ in range(2))
    after(any_db, lambda runtime: runtime.repairs.fork(alone.id, 1, "Ops", good))
    second = after(any_db, lambda runtime: runtime.repairs.retry(first.id, "Ops"))
    assert found(any_db, "--mended") == []

    third = after(any_db, lambda runtime: runtime.repairs.retry(first.id, "Ops", good))
    listed = json.loads(read_out(any_db, "runs", "--json", "--mended"))
    assert {each["id"]: each["mendedBy"] for each in listed} == {
        first.id: third.id,
        second.id: third.id,
    }
    assert found(any_db, "--status", "error", "--not-mended") == [alone.id]
    assert read_out(any_db, "runs").count(f"B (mended by {third.id})") == 2


@pytest.mark.parametrize("search", [Search(labels={"order": "17"}), Search(text="order=17")])
def test_a_search_by_labels_passes_over_a_run_that_is_erased_meanwhile(tmp_path, search):
    db, saved = tmp_path / "test.db", {"values": [{"key": "order", "value": "17"}]}
    workflow = chain(node("Label", "executionData", 1, {"dataToSave": saved}))
    oldest, erased, newest = (run(workflow, db=db) for _ in range(3))
    with closing(open_store(str(db), "read")) as store:
        rows = find_runs(store, search)
        assert next(rows).identity.id == newest.id
        erase(db, erased)
        assert [row.identity.id for row in rows] == [oldest.id]


def test_a_search_goes_on_though_the_run_that_it_is_at_is_pruned(any_db, monkeypatch):
    monkeypatch.setattr("stepfold.audit.search.RUNS_PER_PAGE", 1)
    with closing(open_store(str(any_db), "create")) as store:
        store.write([Write([stored_run(name) for name in "abc"])], 5)
        rows = find_runs(store, Search())
        store.write([Write(deletions=[next(rows).identity.id])], 5)
        assert [row.identity.id for row in rows] == ["b", "a"]


def test_a_timed_search_goes_on_though_the_edge_of_its_window_is_pruned(any_db, monkeypatch):
    monkeypatch.setattr("stepfold.audit.search.RUNS_PER_PAGE", 1)
    monkeypatch.setattr("stepfold.audit.search.RUNS_PER_WINDOW", 3)
    with closing(open_store(str(any_db), "create")) as store:
        store.write([Write([stored_run(name) for name in "abcdef"])], 5)
        rows = iter(scan := Scan(store, Search(), limit_ms=60_000))
        assert next(rows).identity.id == "f"
        store.write([Write(deletions=["c"])], 5)
        assert ("".join(row.identity.id for row in rows), scan.stopped_after) == ("edba", None)
        with pytest.raises(NotFound, match="no run 'c' to list from"):
            next(find_runs(store, Search(RunFilter(before="c"))))
