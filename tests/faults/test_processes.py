"""A process that freezes, and a run that kills its process."""

import os
import signal
import threading
import time
from contextlib import closing

from stepfold.engine.outcomes import Hold
from stepfold.engine.reasons import Suspected
from stepfold.nodes.sdk.items import Item
from stepfold.store import open_store
from support import chain, complete, node, plan_of, running, wait_until
from support.faults import post, wait_for_all_runs
from support.graphs import wait
from support.running import Finished


def test_a_frozen_owner_is_replaced_and_makes_no_call_when_it_thaws(stepfold, outside):
    is_frozen = threading.Event()
    outside.script = lambda request: is_frozen.wait() and {}
    document = chain(post(f"{outside.url}/first", "First"), post(f"{outside.url}/second", "Second"))
    frozen = stepfold.start("run", stepfold.file(document))
    outside.wait_for(1)
    frozen.send_signal(signal.SIGSTOP)
    is_frozen.set()
    (lease,) = stepfold.folder.glob("*-locks/*.lease")
    os.utime(lease, (time.time() + 1,) * 2)  # its end, which was 12 s away

    assert stepfold.json("resume", "last")["status"] == "success"
    frozen.send_signal(signal.SIGCONT)
    assert "taken over" in frozen.stderr.read()
    assert frozen.wait() == 0
    assert [request.path for request in outside.requests] == ["/first", "/first", "/second"]
    stepfold("verify")


def test_a_run_that_kills_its_process_ends_alone_and_spares_the_others(stepfold):
    bystander = stepfold.json("run", stepfold.file(chain(wait("Wait", 1, "days"))))["id"]
    deadly = chain(node("Deadly", "executeCommand", 1, {"command": "kill -9 $PPID"}))
    stepfold("run", stepfold.file(deadly), "--allow-commands", status=-signal.SIGKILL)
    for _ in range(2):
        stepfold("worker", "--allow-commands", status=-signal.SIGKILL)

    worker = stepfold.start("worker", "--allow-commands")
    failed = wait_until(lambda: stepfold.json("runs", "--status", "error"))
    assert "also when tried alone" in stepfold("show", failed[0]["id"]).stdout
    assert worker.poll() is None
    assert stepfold.json("resume", bystander, "--now")["status"] == "success"


def test_suspects_go_on_together_and_only_the_guilty_one_fails(stepfold):
    def plan(name, command):
        return plan_of(chain(node("Command", "executeCommand", 1, {"command": command}), id=name))

    harmless = plan("harmless", "echo $PPID")
    mixed = plan("mixed", "=if [ {{ $json.n }} = 1 ]; then kill -9 $PPID; fi")

    async def suspect(plan, count):
        async with running(stepfold.db, role="receiver") as runtime:
            runs = [(await runtime.start(plan, [Item({"n": n})]))[0] for n in range(count)]
            for run in runs:
                await runtime.ownership.post(run, Hold(Suspected(3)))
                await runtime.ownership.delivered(run)
            return runs

    many, few = complete(suspect(harmless, 20)), complete(suspect(mixed, 2))
    worker = stepfold.start("worker", "--allow-commands")
    wait_for_all_runs(stepfold)

    with closing(open_store(str(stepfold.db), "read")) as store:
        assert [Finished(store, run).status for run in few] == ["success", "error"]
        (process,) = {Finished(store, run).json()[0]["stdout"] for run in many}
    assert int(process) != worker.pid
    assert worker.poll() is None
