"""Large payloads live in a bucket, and every command that keeps the database covers them."""

import json
import sys
from contextlib import closing

import pytest

from stepfold.audit.archive import ExportedRun
from stepfold.audit.archive_format import read_archive
from stepfold.engine.errors import Refusal
from stepfold.store import open_store
from stepfold.store.bucket.pointers import Pointer
from stepfold.store.log_format import digest_of
from stepfold.store.spool import Spool
from support import node, postgres, run
from support.audit import after, faults, read_out
from support.files import carrying, run_on
from support.s3 import CREDENTIALS, FILE, copying, file_shown, with_files_in


@pytest.fixture
def copy_file(tmp_path):
    def call(db):
        ran = run(copying(tmp_path), db=db, **with_files_in(tmp_path))
        assert (tmp_path / "copy").read_bytes() == FILE
        return ran.id

    return call


def dumped(db):
    with closing(open_store(str(db), "read")) as store:
        return repr(list(store.dump()))


def test_data_reads_wherever_it_was_stored_and_a_fork_has_its_own(db, bucket, copy_file, tmp_path):
    before = copy_file(db)
    bucket.choose_for(db)
    during = copy_file(db)
    chosen = json.loads(read_out(db, "bucket", "--json"))["bucket"]
    assert (chosen["endpoint"], chosen["runs"]) == (bucket.relay.url, 1)
    folder = chosen["url"].replace(bucket.url, "some/prefix")
    assert [key.startswith(f"{folder}{during}/") for key in bucket.objects()] == [True] * 5

    fork = after(
        db, lambda runtime: runtime.repairs.fork(during, 2, "me"), **with_files_in(tmp_path)
    )
    assert f"Still needed: {chosen['url']}" in read_out(db, "bucket", "--off")
    later = copy_file(db)
    assert len(bucket.objects()) == 10
    assert [file_shown(db, each) == FILE for each in (before, during, later)] == [True] * 3
    read_out(db, "erase", during, "--key-file", tmp_path / "key")
    assert (len(bucket.objects()), file_shown(db, fork.id) == FILE, faults(db)) == (5, True, [])


def test_the_database_holds_neither_the_file_nor_the_credentials(db, bucket, copy_file):
    bucket.choose_for(db)
    copy_file(db)
    assert len(rows := dumped(db)) < 50_000
    assert not any(value in rows for value in CREDENTIALS.values())


def test_pruning_takes_nothing_of_another_database_even_with_the_same_run(db, bucket, copy_file):
    for each in (db, "other.db"):
        bucket.choose_for(each)
    run_id = copy_file(db)
    read_out(db, "export", run_id, "-o", "run.json")
    read_out("other.db", "import", "run.json")
    assert len(bucket.objects()) == 10
    read_out(db, "prune", "--keep", 0)
    assert (len(bucket.objects()), file_shown("other.db", run_id) == FILE) == (5, True)
    assert run_id not in dumped(db)


def test_a_backup_is_whole_and_cannot_delete_the_originals_objects(db, bucket, copy_file):
    bucket.choose_for(db)
    run_id, keys = copy_file(db), bucket.objects()
    read_out(db, "backup", "backup.db")
    bucket.relay.is_down = True
    assert (file_shown("backup.db", run_id) == FILE, faults("backup.db")) == (True, [])
    bucket.relay.come_back()
    copy_file("backup.db")
    bucket.choose_for("backup.db")
    read_out("backup.db", "prune", "--keep", 0)
    assert bucket.objects() == keys


def test_a_run_that_is_erased_during_a_backup_is_left_out(bucket, copy_file, monkeypatch):
    from stepfold.store.sqlite import store

    def erasing_first(*arguments, make_whole=store.make_whole):
        read_out("test.db", "erase", erased)
        make_whole(*arguments)

    bucket.choose_for("test.db")
    erased, kept = copy_file("test.db"), copy_file("test.db")
    monkeypatch.setattr(store, "make_whole", erasing_first)
    read_out("test.db", "backup", "backup.db")
    assert (erased in dumped("backup.db"), file_shown("backup.db", kept) == FILE) == (False, True)


def test_a_migration_takes_the_objects_over(bucket, copy_file):
    bucket.choose_for("test.db")
    run_id, target = copy_file("test.db"), postgres.new_database()
    read_out("test.db", "migrate", "--to", target)
    read_out("test.db", "prune", "--keep", 0, status=2)
    assert file_shown(target, run_id) == FILE
    read_out(target, "prune", "--keep", 0)
    assert bucket.objects() == []


@pytest.mark.parametrize("fate", ["is missing", "has been changed"])
def test_a_damaged_object_is_named(db, bucket, copy_file, tmp_path, fate):
    bucket.choose_for(db)
    run_id, key = copy_file(db), bucket.objects()[2]
    if fate == "is missing":
        bucket.client.delete(key)
    else:
        bucket.client.put(key, bytes(bucket.client.get(key).bytes())[::-1])
    named = f"{key}, which {fate}"
    assert named in read_out(db, "verify", status=1)
    for words in (["export", run_id], ["backup", "new.db"], ["migrate", "--to", "moved.db"]):
        assert named in read_out(db, *words, status=2)
    assert not (tmp_path / "new.db").exists()
    read_out(db, "erase", run_id, "--key-file", tmp_path / "key")
    assert bucket.objects() == []


def test_an_imported_file_cannot_bring_a_pointer(copy_file, tmp_path):
    read_out("test.db", "export", copy_file("test.db"), "-o", "run.json")
    with (tmp_path / "run.json").open("rb") as file:
        archive = read_archive(file.read, Spool())
    pointer = Pointer("folder", "name", 1, 1).encode()
    archive.texts[digest_of(archive.log.salt, pointer)] = pointer
    with pytest.raises(Refusal, match="points into a bucket"):
        ExportedRun(archive)


def test_a_bucket_that_moves_to_another_endpoint_keeps_its_data(server, bucket, copy_file):
    bucket.choose_for("test.db")
    run_id = copy_file("test.db")
    bucket.relay.is_down = True
    read_out("test.db", "bucket", bucket.url, "--endpoint", f"http://127.0.0.1:{server.port}")
    assert file_shown("test.db", run_id) == FILE


def test_a_bucket_that_cannot_be_used_is_refused_with_the_reason(bucket, monkeypatch):
    def refusal(url=bucket.url, endpoint=bucket.relay.url):
        return read_out("test.db", "bucket", url, "--endpoint", endpoint, status=2)

    assert "s3://NAME/PREFIX" in refusal(url="s3://name/../up")
    for endpoint in ("http://me:hush@127.0.0.1", "http://127.0.0.1:99999", "127.0.0.1"):
        assert "with no login in it" in refusal(endpoint=endpoint)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "access is denied (SignatureDoesNotMatch). Check AWS_ACCESS_KEY_ID" in refusal()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key\n")
    assert "AWS_ACCESS_KEY_ID holds a line break" in refusal()
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    assert 'pip install ".[s3]"' in refusal()
    assert json.loads(read_out("test.db", "bucket", "--json")) == {"bucket": None, "earlier": []}


def test_missing_credentials_are_noticed_before_any_request(monkeypatch):
    from stepfold.store.bucket.client import _problem_with_credentials

    assert _problem_with_credentials() is None
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "there are no credentials" in _problem_with_credentials()


def test_a_search_reads_objects_and_names_the_run_of_one_that_is_missing(db, bucket):
    bucket.choose_for(db)
    hers = run_on(carrying(b"." * 1_500_000 + b"ann@example.com"), node("A"), db=db)
    assert hers.id in read_out(db, "runs", "--containing", "ann@example.com")
    bucket.client.delete(bucket.objects())
    assert f"of run {hers.id}" in read_out(db, "runs", "--containing", "ann@example.com", status=2)
