"""A process that freezes, and a run that kills its process."""

import signal
import threading

from support import chain, node, wait_until
from support.faults import post
from support.graphs import wait


def test_a_frozen_owner_is_replaced_and_makes_no_call_when_it_thaws(stepfold, outside):
    is_frozen = threading.Event()
    outside.script = lambda request: is_frozen.wait() and {}
    document = chain(post(f"{outside.url}/first", "First"), post(f"{outside.url}/second", "Second"))
    frozen = stepfold.start("run", stepfold.file(document))
    outside.wait_for(1)
    frozen.send_signal(signal.SIGSTOP)
    is_frozen.set()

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
