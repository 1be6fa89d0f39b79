"""An application's functions in other processes: under `--app`, and in a trial."""

import json
import re
import signal
import subprocess
import sys
from textwrap import indent

import pytest

from support import chain, node, wait_until
from support.api import AUTHORIZED, TOKEN
from support.server import Served

SHOP = """
import os, signal
from pathlib import Path
from stepfold import NodeError, Runtime, Workflow, current_step, step

@step
def double(order: dict) -> dict:
    return {"n": 2 * order["n"]}

@step
def refuse(order: dict) -> dict:
    raise NodeError("no")

def merge(order: dict, answer: dict) -> dict:
    return order | answer

def poison(n: int) -> int:
    with Path("keys").open("a") as keys:
        print(current_step().idempotency_key, file=keys)
    if len(Path("keys").read_text().split()) <= n:
        os.kill(os.getpid(), signal.SIGKILL)
    return os.getpid()

orders = Workflow(dict, name="orders").then(double).wait_for("answer", dict).then(merge)
poisoned = Workflow(int, name="poisoned").then(poison)
"""
EMBEDDED = """
from datetime import timedelta
with Runtime("stepfold.db", [poisoned]) as runtime:
    run = runtime.start(poisoned, 3, key="only")
    print("here" if runtime.result(run, timeout=timedelta(minutes=1)) == os.getpid() else "apart")
"""


@pytest.fixture(autouse=True)
def shop(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)


def last_value(run):
    result = run["data"]["resultData"]
    return result["runData"][result["lastNodeExecuted"]][-1]["data"]["main"][0][0]["json"]


def test_a_file_can_call_only_registered_functions(stepfold):
    def calling(name):
        return stepfold.file(chain(node("F", "stepfold.function", 1, {"function": name})))

    ran = stepfold("run", calling("double"), "--app", "shop.py", "--input", '[{"n": 1}, {"n": 2}]')
    assert json.loads(ran.stdout) == [{"n": 2}, {"n": 4}]
    refused = stepfold("run", calling("os.getcwd"), "--app", "shop", status=2)
    assert "the function os.getcwd is not registered. Name its module with --app" in refused.stderr


def test_a_built_workflow_is_run_held_explained_and_forked(stepfold):
    stepfold("run", "orders", "--app", "shop", "--input", '{"n": 2}')
    held = stepfold("resume", "last", "--data", '{"ok": true}').stderr
    assert "held, because merge needs the function merge" in held
    assert last_value(stepfold.json("resume", "last", "--app", "shop")) == {"n": 4, "ok": True}
    assert "answer" in stepfold("why", "last", "merge").stdout
    fork = stepfold.json("fork", "last", "--step", 3, "--app", "shop", "--workflow", "orders")
    assert last_value(fork) == {"n": 4, "ok": True}
    stepfold("verify")


def test_a_failed_call_is_told_as_one_and_the_suggested_retry_names_the_app(stepfold):
    file = stepfold.file(chain(node("F", "stepfold.function", 1, {"function": "refuse"})))
    failed = stepfold("run", file, "--app", "shop", status=1).stderr
    assert re.search(r"stepfold retry \w+ .*--app shop\n", failed)
    assert "F's call 1 for item 0 failed" in stepfold("history", "last").stdout


def test_serve_deploys_the_workflows_of_its_app(stepfold):
    with Served(stepfold, "--app", "shop", "--token", TOKEN) as server:

        def api(method, path, body=None):
            return server.request(method, f"/api/v1{path}", None, AUTHORIZED, json=body).json

        path = "/runs/" + api("POST", "/runs", {"workflow": "orders", "input": {"n": 1}})["id"]
        wait_until(lambda: api("GET", path)["status"] == "waiting")
        api("POST", f"{path}/resume", {"data": {"ok": 1}})
        wait_until(lambda: api("GET", path)["status"] == "success")
        assert last_value(api("GET", path)) == {"n": 2, "ok": 1}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["orders", "--app", "broken"], "broken.py, line 2)"),
        (["order", "--app", "shop"], "no workflow of the app, which has orders, poisoned"),
        (["poisoned", "--app", "shop"], "the input of 'poisoned' does not fit"),
    ],
)
def test_a_bad_app_or_input_is_refused(stepfold, words, cause):
    (stepfold.folder / "broken.py").write_text("\n1 / 0")
    assert cause in stepfold("run", *words, status=2).stderr
    assert not stepfold.db.exists()


def killed_thrice(folder, script):
    """Gives the command that runs the script once more."""
    (folder / "main.py").write_text(script)
    command = [sys.executable, "main.py"]
    for _ in range(3):
        killed = subprocess.run(command, cwd=folder, check=False, timeout=90)
        assert killed.returncode == -signal.SIGKILL
    return command


@pytest.mark.parametrize(
    "script",
    ["from shop import *" + EMBEDDED, f"{SHOP}if __name__ == '__main__':{indent(EMBEDDED, ' ')}"],
    ids=["from a module", "from the script"],
)
def test_a_run_that_keeps_killing_its_process_is_tried_apart_with_its_functions(tmp_path, script):
    command = killed_thrice(tmp_path, script)
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=90) == "apart\n"
    keys = (tmp_path / "keys").read_text().split()
    assert keys == [keys[0]] * 4


def test_a_suspect_whose_script_cannot_be_imported_says_so_and_can_be_released(stepfold):
    command = killed_thrice(
        stepfold.folder, SHOP + EMBEDDED.replace("stepfold.db", str(stepfold.db))
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=stepfold.folder, **pipes) as script:
        try:
            warning = next(line for line in script.stderr if "could not import" in line)
            assert "the function poison. `stepfold release`" in warning
            stepfold("release", "last")
            assert script.communicate(timeout=90)[0] == "here\n"
        finally:
            script.kill()
