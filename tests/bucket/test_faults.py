"""The bucket goes away, or the process does, and nothing is lost or left behind."""

import asyncio
from contextlib import closing

import pytest

from stepfold.engine.events import RunRecovered
from stepfold.nodes.http import sending
from stepfold.scheduler import Retention
from stepfold.store import open_store
from stepfold.store.bucket import sweeping
from stepfold.store.interface import Conflict, write_now
from stepfold.store.rows import Post, Write
from stepfold.store.staging import in_stages
from support import Finished, chain, complete, node, plan_of, run, running
from support.audit import faults, read_out
from support.command import PATIENCE_S, wait_until
from support.graphs import wait
from support.http import Server, request_node
from support.rows import stored_run
from support.s3 import FILE, copying, file_shown, with_files_in

PLAIN = chain(node("A"))
WAIT = wait("Wait", 1, "days")


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def finished(runtime, run_id):
    async with asyncio.timeout(PATIENCE_S):
        await runtime.settled(run_id)
    return Finished(runtime.store, run_id)


def test_a_run_waits_to_store_its_file_and_others_go_on(db, bucket, tmp_path, caplog):
    async def go():
        async with running(db, **with_files_in(tmp_path)) as runtime:
            waiting, _ = await runtime.start(plan_of(copying(tmp_path)))
            await until(lambda: "Runs that need the bucket wait" in caplog.text)
            plain, _ = await runtime.start(plan_of(PLAIN))
            assert (await finished(runtime, plain)).status == "success"
            assert runtime.row(waiting).summary.status in ("new", "running")
            assert not runtime.is_stalled
            bucket.relay.come_back()
            return await finished(runtime, waiting)

    bucket.choose_for(db)
    bucket.relay.is_down = True
    ran = complete(go())
    assert (ran.status, file_shown(db, ran.id) == FILE) == ("success", True)


@pytest.mark.parametrize("fault", [("is_down", True), ("swallows", b"GET")], ids=["down", "silent"])
def test_a_run_waits_to_read_its_file_and_can_be_canceled(db, bucket, tmp_path, caplog, fault):
    async def go():
        async with running(db, **settings) as runtime:
            for each in (ran, canceled):
                runtime.in_background(runtime.repairs.resume(each.id, now=True))
            if fault[0] == "swallows":
                await until(lambda: bucket.relay.unanswered)
            else:
                await until(lambda: "Runs that need the bucket wait" in caplog.text)
            plain, _ = await runtime.start(plan_of(PLAIN))
            assert (await finished(runtime, plain)).status == "success"
            await runtime.ownership.cancel(canceled.id)
            assert runtime.row(canceled.id).summary.status == "canceled"
            bucket.relay.come_back()
            return await finished(runtime, ran.id)

    bucket.choose_for(db)
    settings = with_files_in(tmp_path)
    ran, canceled = (run(copying(tmp_path, WAIT), db=db, **settings) for _ in range(2))
    setattr(bucket.relay, *fault)
    ended = complete(go())
    assert (ended.status, (tmp_path / "copy").read_bytes() == FILE) == ("success", True)
    assert not any(each.lost_owner for each in ended.events if isinstance(each, RunRecovered))
    assert faults(db) == []


def test_a_file_that_is_cut_off_on_its_way_is_sent_again(bucket, tmp_path, caplog, monkeypatch):
    async def cut_off(*arguments, pieces_of=sending.pieces_of):
        async for piece in pieces_of(*arguments):
            yield piece
            bucket.relay.is_down = not caplog.text

    async def go():
        async with running("test.db", **with_files_in(tmp_path)) as runtime:
            runtime.in_background(runtime.repairs.resume(ran.id, now=True))
            await until(lambda: caplog.text or runtime.row(ran.id).summary.status == "error")
            bucket.relay.come_back()
            return await finished(runtime, ran.id)

    bucket.choose_for("test.db")
    monkeypatch.setattr(sending, "pieces_of", cut_off)
    with Server(lambda _: {}) as server:
        body = {"sendBody": True, "contentType": "binaryData", "inputDataFieldName": "data"}
        read = copying(tmp_path)["nodes"][1]
        document = chain(read, WAIT, request_node(server.url, method="POST", **body))
        ran = run(document, db="test.db", **with_files_in(tmp_path))
        assert (complete(go()).status, server.requests[-1].body == FILE) == ("success", True)


def test_a_silent_bucket_does_not_hold_the_event_loop(bucket, tmp_path, caplog):
    async def go():
        async with running(tmp_path / "test.db") as runtime:
            runtime.in_background(runtime.repairs.resume(ran.id, now=True))
            await until(lambda: "does not answer in time" in caplog.text)
            assert any(ran.id.encode() in request for request in bucket.relay.unanswered.values())
            bucket.relay.come_back()
            return await finished(runtime, ran.id)

    bucket.choose_for("test.db")
    items = [{"text": "long " * 100_000}]
    ran = run(chain(WAIT, node("First", "limit")), items, db="test.db")
    bucket.relay.swallows = b"GET"
    assert complete(go()).json() == items


@pytest.mark.parametrize("words", [["erase", "last"], ["prune", "--keep", 0]], ids=lambda w: w[0])
def test_objects_are_deleted_once_the_bucket_is_back(db, bucket, tmp_path, words):
    async def work():
        async with running(db, **settings) as runtime, runtime.upkeep.pruning(Retention()):
            await until(lambda: not sweeping.may_need_sweeping(runtime.store))

    bucket.choose_for(db)
    run(copying(tmp_path), db=db, **(settings := with_files_in(tmp_path)))
    bucket.relay.is_down = True
    assert "cannot read from the bucket" in read_out(db, "verify", status=2)
    assert "objects are still in the bucket" in read_out(db, *words, status=1)
    assert len(bucket.objects()) == 5
    bucket.relay.come_back()
    complete(work())
    assert bucket.objects() == []


def test_a_process_that_is_killed_in_an_upload_leaves_no_object(bucket, stepfold, tmp_path):
    stepfold("bucket", bucket.url, "--endpoint", bucket.relay.url)
    bucket.relay.swallows = b"PUT"
    process = stepfold.start("run", stepfold.file(copying(tmp_path)), "--allow-files", tmp_path)
    wait_until(bucket.objects)
    process.kill()
    process.wait()
    bucket.relay.come_back()
    stepfold("resume", "last", "--allow-files", tmp_path)
    assert len(bucket.objects()) > 5

    def is_swept():
        """What the dead process had sent may land after a sweep, and is then for the next one."""
        stepfold("prune", "--keep", 1)
        return len(bucket.objects()) == 5

    wait_until(is_swept)
    assert faults(stepfold.db) == []


def test_a_run_that_is_not_to_be_saved_leaves_no_object(bucket, stepfold, tmp_path):
    stepfold("bucket", bucket.url, "--endpoint", bucket.relay.url)
    document = copying(tmp_path)
    document["settings"]["saveDataSuccessExecution"] = "none"
    stepfold("run", stepfold.file(document), "--allow-files", tmp_path)
    assert ((tmp_path / "copy").read_bytes() == FILE, bucket.objects()) == (True, [])


@pytest.fixture
def store(db, bucket):
    bucket.choose_for(db)
    with closing(open_store(db, "write")) as opened:
        yield opened


def test_a_sweep_spares_an_upload_until_it_has_been_called_off(store, bucket, monkeypatch):
    stages = in_stages(store, Write([stored_run("a", data=FILE)]))
    write_now(store, next(stages))
    pointers = next(stages)
    write_now(store, Write(changes=[sweeping.SWEEPS.put(*sweeping.RUN_FOLDERS.all(store), 0)]))
    sweeping.sweep(store)
    assert len(bucket.objects()) == 1

    monkeypatch.setattr(sweeping, "ABANDONED_AFTER_MS", -60_000)
    sweeping.sweep(store)
    assert (bucket.objects(), sweeping.may_need_sweeping(store)) == ([], False)
    with pytest.raises(Conflict):
        write_now(store, pointers)


def test_a_message_for_a_run_that_is_gone_leaves_nothing(store, bucket):
    for stage in in_stages(store, Write(posts=[Post("pruned", b"letter", {"d": FILE})])):
        write_now(store, stage)
    sweeping.sweep(store)
    assert (bucket.objects(), store.digests("pruned")) == ([], [])
