"""A disk that is full, locked or damaged, and the fsync before each acknowledgement."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support import chain, node, run, wait_until
from support.command import COMMAND
from support.faults import relay, wait_for_all_runs
from support.server import Served

IN_A_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def accept(server, number):
    return server.request("POST", "/webhook/hook", json={"n": number})


def outlast(server, outside, begin, end):
    """One run is in a call when the fault begins, and a request comes while it lasts."""
    has_begun = threading.Event()
    outside.script = lambda request: has_begun.wait() and request.json
    assert accept(server, 1).status == 200
    outside.wait_for(1)
    begin()
    has_begun.set()
    wait_until(lambda: server.request("GET", "/healthz").status == 503)
    refused = accept(server, 2)
    assert (refused.status, "Retry-After" in refused.headers) == (503, True)
    end()
    wait_until(lambda: server.request("GET", "/healthz").status == 200)
    assert accept(server, 3).status == 200
    outside.wait_for(2)
    assert [request.json["n"] for request in outside.requests] == [1, 3]


def test_runs_outlast_another_process_that_holds_the_write_lock(stepfold, outside):
    stepfold("deploy", stepfold.file(relay(outside.url)))
    with Served(stepfold) as server, closing(sqlite3.connect(stepfold.db)) as other:
        outlast(server, outside, lambda: other.execute("begin immediate"), other.rollback)
        wait_for_all_runs(stepfold)
    assert [row["status"] for row in stepfold.json("runs")] == ["success"] * 2


def test_runs_outlast_a_full_disk(stepfold, outside):
    disk = stepfold.folder / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "none", str(disk)]
    if not shutil.which("unshare") or subprocess.call([*IN_A_NAMESPACE, *mount]):
        pytest.skip("a small disk needs Linux's user namespaces")

    file = stepfold.file(relay(outside.url))
    script = f'{" ".join(mount)} && {COMMAND} deploy {file} && exec "$@"'
    stepfold.env["STEPFOLD_DB"] = str(disk / "stepfold.db")
    stepfold.wrapper = [*IN_A_NAMESPACE, "sh", "-c", script, "sh"]
    with Served(stepfold) as server:
        inside = Path(f"/proc/{server.process.pid}/root{disk}")

        def fill():
            with suppress(OSError):
                (inside / "ballast").write_bytes(bytes(4 * 1024 * 1024))

        outlast(server, outside, fill, (inside / "ballast").unlink)
        assert any("disk is full" in line["text"] for line in server.log())
        server.process.send_signal(signal.SIGSTOP)
        for name in ("stepfold.db", "stepfold.db-wal"):
            shutil.copy(inside / name, stepfold.folder)

    stepfold.wrapper, stepfold.env["STEPFOLD_DB"] = [], str(stepfold.db)
    assert [stepfold.json("resume", row["id"])["status"] for row in stepfold.json("runs")] == [
        "success"
    ] * 2
    stepfold("verify")


def test_an_fsync_comes_before_each_reply_and_each_call(stepfold, outside):
    if not shutil.which("strace") or subprocess.call(["strace", "-o", os.devnull, "true"]):
        pytest.skip("strace is not installed, or may not trace")
    stepfold("deploy", stepfold.file(relay(outside.url)))
    trace = stepfold.folder / "trace"
    traced = "trace=pwrite64,fsync,fdatasync,sendto,sendmsg,write,writev"
    stepfold.wrapper = ["strace", "-D", "-y", "-s", "4096", "-o", trace, "-e", traced]
    with Served(stepfold) as server:
        for number in range(3):
            assert accept(server, f"order-{number}").status == 200
            outside.wait_for(number + 1)
        wait_for_all_runs(stepfold)

    unsynced, synced, acknowledged = "", "", []
    for line in trace.read_text().splitlines():
        if re.match(r"pwrite64\(\d+<.*-wal>", line):
            unsynced += line
        elif re.match(r"f(data)?sync\(\d+<.*-wal>", line):
            unsynced, synced = "", synced + unsynced
        elif "HTTP/1.1 200" in line:
            acknowledged.append(f"order-{acknowledged.count('reply')}" in synced and "reply")
        elif key := re.search(r"Idempotency-Key: (\w+)", line, re.IGNORECASE):
            acknowledged.append(key[1] in synced and "call")
    assert sorted(acknowledged, key=str) == ["call"] * 3 + ["reply"] * 3


@pytest.fixture
def three_runs(stepfold):
    steps = [node(f"Step {number}") for number in range(40)]
    return [run(chain(*steps), db=stepfold.db).id for _ in range(3)]


def test_a_damaged_page_is_named_and_the_other_runs_can_be_read(stepfold, three_runs):
    first, damaged, last = three_runs
    data = bytearray(stepfold.db.read_bytes())
    events = [
        found.start()
        for found in re.finditer(rb"%b.{0,4}NodePopped" % damaged.encode(), data, re.DOTALL)
    ]
    page = events[len(events) // 2] // 4096 * 4096
    data[page : page + 4096] = b"\xff" * 4096
    stepfold.db.write_bytes(data)

    assert "malformed" in stepfold("show", damaged, status=2).stderr
    assert [stepfold.json("show", each)["status"] for each in (first, last)] == ["success"] * 2
    verdicts = stepfold.json("verify", status=1)
    assert [verdict["run"] for verdict in verdicts if verdict["faults"]] == [damaged]


@pytest.mark.parametrize("command", ["runs", "worker"])
def test_a_truncated_database_is_refused_and_left_as_it_is(stepfold, three_runs, command):
    rest = stepfold.db.read_bytes()[: 40 * 4096]
    stepfold.db.write_bytes(rest)
    assert "stepfold.db" in stepfold(command, status=2).stderr
    assert stepfold.db.read_bytes() == rest
