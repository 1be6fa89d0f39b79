import os
import random
import sqlite3
import sys
from contextlib import closing

import pytest

from stepfold.nodes.builtin.files import disk
from stepfold.nodes.sdk.permissions import Permissions
from support import chain, complete, node, run, running, setter
from support.files import bytes_of, carrying, run_on


@pytest.fixture
def folder(tmp_path):
    """The allowed folder, beside one that is not."""
    for name in ("open", "open-not"):
        (tmp_path / name).mkdir()
    (tmp_path / "open-not/secret.txt").write_text("secret")
    (tmp_path / "open/link.txt").symlink_to("../open-not/secret.txt")
    (tmp_path / "open/dangling").symlink_to("../open-not/new.txt")
    (tmp_path / "open/door").symlink_to("../open-not")
    return tmp_path / "open"


def reader(selector, version=1.1, **options):
    return node(
        "Read", "readWriteFile", version, {"fileSelector": str(selector), "options": options}
    )


def writer(path, **options):
    parameters = {"operation": "write", "fileName": str(path), "options": options}
    return node("Write", "readWriteFile", 1.1, parameters)


def within(folder, *nodes, **options):
    return run_on(carrying("new"), *nodes, permissions=Permissions(files=(folder,)), **options)


def test_files_are_read_by_pattern_by_depth_and_then_by_path(folder):
    (folder / "0").mkdir()
    for name in ("0/c.csv", "b [1].tsv", "a.csv", ".hidden.csv"):
        (folder / name).write_text(name)
    items = within(folder, reader(folder / "**/*.{csv,tsv}")).items()
    assert [bytes_of(item) for item in items] == [b"a.csv", b"b [1].tsv", b"0/c.csv"]
    assert items[0]["json"] == {
        "mimeType": "text/csv",
        "fileType": "text",
        "fileName": "a.csv",
        "fileExtension": "csv",
        "fileSize": "5 B",
    }
    assert len(within(folder, reader(folder / "b [1].tsv")).items()) == 1
    by_class = node("Read", "readBinaryFiles", 1, {"fileSelector": f"{folder}/[a-z].(csv|pdf)"})
    assert [bytes_of(item) for item in within(folder, by_class).items()] == [b"a.csv"]


@pytest.mark.parametrize("name", ["a [1]", "a (b|c)", "{a,b}", "{1..3}", "a*?", "!a\\b", "[", "~é"])
def test_a_path_that_exists_is_literal(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    (folder / "sub (2) [x]").mkdir()
    (path := folder / "sub (2) [x]" / f"{name}.txt".replace("\\", "")).write_text("mine")
    (tmp_path / "a 1").mkdir()
    (tmp_path / "a 1/other.txt").write_text("other")
    for selector in (path, folder / "**/*.txt", path.parent / "*.{txt,csv}", folder / "s*[x]/*"):
        old = node("Read", "readBinaryFiles", 1, {"fileSelector": str(selector)})
        for read in (reader(selector), old):
            assert [bytes_of(item) for item in within(folder, read).items()] == [b"mine"]
    assert within(folder, writer(path)).status == "success"
    assert path.read_text() == "new"


def test_a_file_that_is_named_like_a_pattern_hides_no_other(folder):
    for name in ("*.csv", "a.csv"):
        (folder / name).write_text(name)
    assert len(within(folder, reader(folder / "*.csv")).items()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_in_an_older_encoding_is_read(folder):
    (folder / os.fsdecode("Größe.csv".encode("latin-1"))).write_text("a")
    assert within(folder, reader(folder / "*.csv")).json()[0]["fileName"] == "Größe.csv"


def test_no_match_is_an_error_from_version_1_1(folder):
    assert "No file matches" in within(folder, reader(folder / "*.pdf")).error
    assert within(folder, reader(folder / "*.pdf", version=1)).items() == []


def test_writing_replaces_and_appending_adds(folder):
    (path := folder / "out.txt").write_text("something longer")
    assert within(folder, writer(path)).json() == [{"fileName": str(path)}]
    within(folder, writer(path, append=True))
    assert path.read_text() == "newnew"


@pytest.mark.parametrize("left", ["old", "oldn", "oldnew"])
def test_an_append_that_a_crash_cut_short_is_completed_once(folder, tmp_path, monkeypatch, left):
    (path := folder / "log.txt").write_text("old")
    live, crashed = tmp_path / "live.db", tmp_path / "crashed.db"
    opened = disk._opened

    def keep_the_log_as_it_is_now(*arguments):
        with closing(sqlite3.connect(live)) as source, closing(sqlite3.connect(crashed)) as copy:
            source.backup(copy)
        return opened(*arguments)

    async def recover(run_id):
        async with running(crashed, permissions=Permissions(files=(folder,))) as runtime:
            await runtime.repairs.resume(run_id)
            await runtime.settled(run_id)

    with monkeypatch.context() as patch:
        patch.setattr(disk, "_opened", keep_the_log_as_it_is_now)
        run_id = within(folder, writer(path, append=True), db=live).id
    path.write_text(left)
    complete(recover(run_id))
    assert path.read_text() == "oldnew"


def test_file_access_is_off_until_it_is_allowed(folder):
    assert "--allow-files" in run_on(carrying("new"), writer(folder / "out.txt")).error
    assert not (folder / "out.txt").exists()


@pytest.mark.parametrize(
    "path", ["../open-not/secret.txt", "link.txt", "door/secret.txt", "dangling", "door/new.txt"]
)
def test_no_path_leads_out_of_the_allowed_folder(folder, path):
    read = node("Read", "readBinaryFile", 1, {"filePath": f"{folder}/{path}"})
    for tested in (read, writer(f"{folder}/{path}"), writer(f"{folder}/{path}", append=True)):
        assert "outside the folders" in within(folder, tested).error
    assert [file.read_text() for file in (folder / "door").iterdir()] == ["secret"]


@pytest.mark.parametrize(
    "pattern",
    ["../*/*", "../open*/*", "*.txt", "d*/*", "door/*", "*/../../*/*", "{x,../open-not}/*"],
)
def test_no_pattern_reads_or_names_a_file_outside(folder, pattern):
    error = within(folder, reader(f"{folder}/{pattern}")).error
    assert "outside" in error or "'..' after a wildcard" in error
    assert "secret" not in error


@pytest.mark.parametrize("name", ["s.db", "s.db-wal", "s.db.key", "s.db-locks/write", "alias"])
def test_the_database_and_its_key_are_closed_even_in_an_allowed_folder(tmp_path, name):
    db = tmp_path / "s.db"
    run(chain(node("Nothing")), db=db)
    os.link(db, tmp_path / "alias")
    read = node("Read", "readBinaryFile", 1, {"filePath": str(tmp_path / name)})
    for tested in (read, writer(tmp_path / name), reader(tmp_path / "s.d?")):
        assert "stepfold's own" in within(tmp_path, tested, db=db).error


def test_a_pipe_is_refused_and_not_waited_for(folder):
    os.mkfifo(folder / "pipe")
    read = node("Read", "readBinaryFile", 1, {"filePath": str(folder / "pipe")})
    assert "not a regular file" in within(folder, read).error


def test_a_file_passes_through_ten_nodes_and_is_stored_once(folder, tmp_path):
    data = random.Random(1).randbytes(2_000_000)
    (folder / "in.bin").write_bytes(data)
    between = [setter(f"Set {n}", {"n": n}) if n % 2 else node(f"Pass {n}") for n in range(10)]
    nodes = reader(folder / "in.bin"), *between, writer(folder / "out.bin")
    assert within(folder, *nodes, db=tmp_path / "s.db").status == "success"
    assert (folder / "out.bin").read_bytes() == data
    assert sum(file.stat().st_size for file in tmp_path.glob("s.db*")) < 1.5 * len(data)
