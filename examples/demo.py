"""Runs fulfil-orders.json against a pretend shop, kills it part-way, and has a worker end it."""

import json
import shlex
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from shutil import copy

STEPFOLD = Path(sys.executable).with_name("stepfold")
WORKFLOW = Path(__file__).with_name("fulfil-orders.json")
ORDERS = [{"order": "A-1", "total": 42.5}, {"order": "A-2", "total": 19}]

requests: list[str] = []


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        requests.append(f"POST {self.path} {body.decode()}")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def say(text: str) -> None:
    print(f"\n── {text}", flush=True)


def command(folder: str, *words: str, **pipes: int) -> subprocess.Popen[str]:
    print(f"\n$ stepfold {shlex.join(words)}", flush=True)
    arguments = [STEPFOLD, *words, "--db", "stepfold.db"]
    return subprocess.Popen(arguments, cwd=folder, text=True, **pipes)


def finish(process: subprocess.Popen[str]) -> None:
    if process.wait():
        sys.exit(f"The command failed with status {process.returncode}")


def echo_until(process: subprocess.Popen[str], text: str) -> None:
    for line in process.stderr:
        print(line, end="", flush=True)
        if text in line:
            return
    sys.exit(f"The command ended without saying {text!r}")


def demo(folder: str, shop_url: str) -> None:
    copy(WORKFLOW, folder)
    say("An n8n workflow charges two orders, waits, and ships them.")
    finish(command(folder, "vars", "set", "SHOP", shop_url))
    words = ("run", WORKFLOW.name, "--input", json.dumps(ORDERS))
    with command(folder, *words, stderr=subprocess.PIPE) as first:
        echo_until(first, "suspends the run")
        first.kill()
    say(f"kill -9 {first.pid}: the orders are charged, nothing is shipped, no process is left.")

    with command(folder, "worker", "--verbose", stderr=subprocess.PIPE) as worker:
        echo_until(worker, "Run ended")
        worker.terminate()
    say("A new process woke the run. The shop got each request once:")
    print(*requests, sep="\n")

    say("Every decision is in the log, with its reason.")
    finish(command(folder, "history", "last"))
    say("The state at any step is the fold of the events up to it.")
    finish(command(folder, "replay", "last", "--trace"))
    finish(command(folder, "replay", "last", "--step", "9"))
    finish(command(folder, "why", "last", "By courier"))


if __name__ == "__main__":
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Shop) as shop,
        tempfile.TemporaryDirectory() as place,
    ):
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        demo(place, f"http://127.0.0.1:{shop.server_port}")
        shop.shutdown()
