"""Starts and stops the engines, and measures their processes."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from client import WEBHOOK, WrongReply, median_ms

STEPFOLD = Path(sys.executable).with_name("stepfold")
WORKLOADS = Path(os.environ.get("WORKLOADS", Path(__file__).parents[2] / "shared" / "workloads"))
WORKFLOWS = sorted(WORKLOADS.glob("*.json"))
PATIENCE_S = 600
SETTLE_S = 5


class Server(NamedTuple):
    pid: int
    port: int
    start_s: float
    """From starting the process to the first right reply."""

    def idle_mb(self) -> float:
        """Resident memory, with that of its child processes."""
        time.sleep(SETTLE_S)
        return _resident_mb(self.pid)


class Took(NamedTuple):
    seconds: float
    peak_mb: float


def stepfold(folder: Path, *words: object) -> Took:
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([STEPFOLD, *map(str, words)], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Took(time.perf_counter() - began, usage.ru_maxrss / 1024)


@contextmanager
def stepfold_server(folder: Path) -> Generator[Server]:
    stepfold(folder, "deploy", *WORKFLOWS)
    port = free_port()
    with serving([STEPFOLD, "serve", "--port", port], folder, port) as server:
        yield server


@contextmanager
def n8n_server(folder: Path) -> Generator[Server]:
    """With its expression sandbox off, which is when it is fastest."""
    port, fastest = free_port(), {"N8N_EXPRESSION_ENGINE": "legacy"}
    command = [WORKLOADS / "serve-n8n", folder / "n8n", port]
    with serving([*command, *WORKFLOWS], folder, port, fastest):
        pass  # so that the start that is timed has nothing to import
    with serving(command, folder, port, fastest) as server:
        yield server


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(
    command: Sequence[object], folder: Path, port: int, variables: Mapping[str, str] | None = None
) -> Generator[Server]:
    began, log = time.perf_counter(), folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while not _answers(port):
            if process.poll() is not None or time.perf_counter() > began + PATIENCE_S:
                sys.exit(f"{command[0]} does not answer:\n{log.read_text()}")
            time.sleep(0.01)
        yield Server(process.pid, port, time.perf_counter() - began)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def _answers(port: int) -> bool:
    with suppress(OSError, asyncio.IncompleteReadError, WrongReply):
        return median_ms(port, WEBHOOK, 1) > 0
    return False


def _resident_mb(pid: int) -> float:
    process = Path(f"/proc/{pid}")
    own = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    lists = process.glob("task/*/children")
    return own + sum(_resident_mb(int(each)) for path in lists for each in path.read_text().split())
