"""examples/orders: its own tests, and a real server that is killed."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from support import wait_until
from support.command import PATIENCE_S
from support.server import send

EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"


def test_its_own_tests_pass():
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_orders.py"]
    done = subprocess.run(
        command, cwd=EXAMPLE, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )
    assert done.returncode == 0, done.stdout


@contextmanager
def served_until_killed(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        options = ["--app-dir", EXAMPLE, "--fd", str(descriptor), "--log-level", "warning"]
        command = [sys.executable, "-m", "uvicorn", "app:app", *options]
        process = subprocess.Popen(command, cwd=folder, pass_fds=[descriptor])
    with process:
        try:
            yield lambda method, path, body=None: send(method, url + path, json=body)
        finally:
            process.kill()


def test_an_order_survives_a_kill_in_its_wait_and_another_in_a_step(stepfold):
    with served_until_killed(stepfold.folder) as request:
        request("POST", "/orders", {"number": "A-1", "cents": 4250})
        wait_until(lambda: request("GET", "/orders/A-1").json["status"] == "waiting")

    with closing(sqlite3.connect(stepfold.folder / "books.db", isolation_level=None)) as books:
        books.execute("begin exclusive")  # so that the charge hangs
        with served_until_killed(stepfold.folder) as request:
            assert request("POST", "/orders/A-1/decision", {"approved": True}).status == 204
            wait_until(lambda: "charge is called" in stepfold("history", "last").stdout)
        books.execute("rollback")

        with served_until_killed(stepfold.folder) as request:
            outcome = wait_until(lambda: request("GET", "/orders/A-1").json["outcome"])
        assert outcome == {"number": "A-1", "state": "charged"}
        assert books.execute("select entry from entries").fetchall() == [("reserve",), ("charge",)]
    assert "it may or may not have arrived" in stepfold("history", "last").stdout
