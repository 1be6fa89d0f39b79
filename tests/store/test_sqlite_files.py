"""What upkeep does to the bytes of a SQLite store."""

import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from random import Random

import pytest

from stepfold.engine.errors import Refusal
from stepfold.store import Timeouts, open_store
from stepfold.store.interface import StoreError
from stepfold.store.rows import Write
from stepfold.store.sqlite import upkeep
from stepfold.store.sqlite.locks import Locks
from support.rows import stored_run


@pytest.fixture
def timeouts():
    return Timeouts()


@pytest.fixture
def store(tmp_path, timeouts):
    with closing(open_store(str(tmp_path / "test.db"), "create", timeouts)) as opened:
        yield opened


def bytes_of(store):
    return b"".join(path.read_bytes() for path in store.files() if path.is_file())


def wal_size(store):
    return store.path.with_name("test.db-wal").stat().st_size


def test_scrubbing_leaves_no_trace_even_of_rows_that_had_moved_between_pages(store):
    def traces():
        return {name.decode() for name in re.findall(rb"<(\d{5})>", bytes_of(store))}

    def data_of(name):
        return f"<{name}>".encode() * Random(name).choice([1, 5, 40, 130, 1200])

    def run_of(name):
        key, salt = f"{chance.random()}<{name}>", f"<{name}>".encode()
        return stored_run(name, data=data_of(name), key=key, salt=salt)

    chance, kept = Random(1), set()
    for first in range(0, 4500, 1500):
        names = [f"{n:05}" for n in range(first, first + 1500)]
        store.write([Write([run_of(name) for name in names])], 5)
        kept.update(names)
        gone = chance.sample(sorted(kept), 1000)
        kept.difference_update(gone)
        store.write([Write(erasures=gone[:700], deletions=gone[700:])], 5)
        store.reclaim()  # which also empties the write-ahead log
        assert traces() > kept, "secure_delete alone is enough, so this test proves nothing"
        store.scrub()
        assert traces() == kept

        # The writer must not put back the pages that it had in memory.
        with store._transaction(1) as connection:
            connection.execute("update runs set step = step + 1")
        assert traces() == kept

    assert all(store.payload(name, "d") == data_of(name) for name in kept)
    with closing(sqlite3.connect(store.path)) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]


def test_others_write_between_the_steps_of_scrubbing(store):
    store.write([Write([stored_run(str(n), data=b"x" * 3000) for n in range(3000)])], 5)
    program = "from stepfold.store.sqlite import scrubbing; import sys, pathlib, os\n"
    program += "scrubbing.wipe(pathlib.Path(sys.argv[1]), 30, step_s=0.002); os._exit(0)"
    with subprocess.Popen([sys.executable, "-c", program, store.path]) as scrubbing:
        written = 0
        while scrubbing.poll() is None:
            written += 1
            write = Write([stored_run(f"new{written}")], deletions=[str(written)])
            assert store.write([write], 30) == [None]
            time.sleep(0.002)
    assert scrubbing.returncode == 0
    assert all(store.payload(f"new{n + 1}", "d") == b"data" for n in range(written))
    with closing(sqlite3.connect(store.path)) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("timeouts", [Timeouts(upkeep_s=0.05)])
def test_scrubbing_says_so_if_a_reader_keeps_old_pages_alive(store):
    store.write([Write([stored_run("a")])], 5)
    with closing(sqlite3.connect(store.path)) as reader:
        reader.executescript("begin; select count(*) from runs")
        store.write([Write(erasures=["a"])], 5)
        with pytest.raises(StoreError, match="long reader"):
            store.scrub()


def test_reclaiming_shortens_the_files_while_another_connection_is_open(store):
    names = [str(n) for n in range(60)]
    store.write([Write([stored_run(name, data=b"x" * 100_000) for name in names])], 5)
    with closing(open_store(str(store.path), "write")) as other:
        other.write([Write(deletions=names[:-1])], 5)
        other.reclaim()
        assert len(bytes_of(store)) < 300_000
    assert store.payload("59", "d") == b"x" * 100_000


@pytest.mark.parametrize("timeouts", [Timeouts(checkpoint_s=2)])  # for slow machines
def test_the_write_ahead_log_stays_bounded_though_readers_always_overlap(store, monkeypatch):
    """SQLite's own checkpoints never get a moment without a reader here."""
    monkeypatch.setattr(upkeep, "WAL_STEP_BYTES", 1 << 20)
    done, reading = threading.Event(), threading.Event()

    def read_without_a_gap():
        first, second = (sqlite3.connect(store.path, isolation_level=None) for _ in range(2))
        with closing(first), closing(second):
            while not done.is_set():
                first.executescript("begin; select count(*) from runs")
                second.rollback()
                reading.set()
                first, second = second, first
                time.sleep(0.005)

    reader = threading.Thread(target=read_without_a_gap)
    reader.start()
    reading.wait()
    sizes = []
    try:
        for n in range(100):
            store.write([Write([stored_run(str(n), data=b"x" * 100_000)])], 5)
            sizes.append(wal_size(store))
    finally:
        done.set()
        reader.join()
    # On a busy machine, about one checkpoint in a hundred waits for a reader's lock that newer
    # readers then keep passing on. The next step of growth tries again. In all, 14 MB is written.
    assert max(sizes) < 6 * upkeep.WAL_STEP_BYTES


def test_a_long_reader_is_waited_for_only_now_and_then(store, monkeypatch):
    monkeypatch.setattr(upkeep, "WAL_STEP_BYTES", 1 << 20)
    tries = []
    monkeypatch.setattr(upkeep, "empty_wal", lambda *_: tries.append(1))
    for n in range(30):
        store.write([Write([stored_run(str(n), data=b"x" * 100_000)])], 5)
    assert 1 <= len(tries) <= wal_size(store) >> 20


def test_closing_waits_for_the_write_lock_before_its_checkpoint(tmp_path):
    store = open_store(str(tmp_path / "test.db"), "create", Timeouts(close_s=30))
    store.write([Write([stored_run("a")])], 5)
    closer = threading.Thread(target=store.close)
    with closing(Locks(store.path)) as locks, locks.writing(5):
        closer.start()
        closer.join(0.1)
        assert wal_size(store) > 0
    closer.join()
    assert not store.path.with_name("test.db-wal").exists()


def test_threads_that_read_see_their_own_rows_and_hold_no_reader_back(store):
    done, misread = threading.Event(), []

    def read(name):
        [digest] = store.digests(name)
        while not done.is_set():
            try:
                if store.payload(name, digest) != name.encode() * 100_000:
                    misread.append(name)
            except StoreError as error:
                misread.append(error)

    store.write([Write([stored_run(name, data=name.encode() * 100_000) for name in "abc"])], 5)
    threads = [threading.Thread(target=read, args=[name]) for name in "abc"]
    for thread in threads:
        thread.start()
    try:
        for number in range(100):
            store.write([Write([stored_run(str(number))])], 5)
            assert store.run(str(number)), "a committed run was not seen"
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not misread


def test_a_copy_made_with_vacuum_into_can_be_written(store, tmp_path):
    copy = str(tmp_path / "copy.db")
    with closing(sqlite3.connect(store.path)) as connection:
        connection.execute("vacuum into ?", [copy])  # which leaves WAL mode behind
    with closing(open_store(copy, "write")) as restored:
        restored.write([Write([stored_run("a")])], 5)
        assert restored.run("a")


def test_a_sqlite_that_is_too_old_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(Refusal, match=r"needs SQLite 3\.32 or later"):
        open_store(str(tmp_path / "test.db"), "create")
    assert not list(tmp_path.iterdir())
