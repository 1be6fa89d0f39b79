"""Starts and stops the engines, and the service that their workflows call."""

import asyncio
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import service
from client import PATIENCE_S, WEBHOOK, Call, Exchange, WrongReply, get, median_ms
from processes import own_peak_mb, resident_mb

STEPFOLD = Path(sys.executable).with_name("stepfold")
WORKLOADS = Path(os.environ.get("WORKLOADS", Path(__file__).parents[2] / "shared" / "workloads"))
WORKFLOWS = sorted(WORKLOADS.glob("*.json"))
SETTLE_S = 5
SAMPLE_S = 0.01

N8N_AT_ITS_FASTEST = {"N8N_EXPRESSION_ENGINE": "legacy"}
"""This turns its expression sandbox off."""


class Server(NamedTuple):
    pid: int
    port: int
    start_s: float
    """From starting the process to the first right reply."""

    def idle_mb(self) -> float:
        """Resident memory, with that of its child processes."""
        time.sleep(SETTLE_S)
        return resident_mb(self.pid)


class Took(NamedTuple):
    seconds: float
    peak_mb: float


def stepfold(folder: Path, *words: object) -> Took:
    began, quiet, peak_mb = time.perf_counter(), subprocess.DEVNULL, 0.0
    process = subprocess.Popen([STEPFOLD, *map(str, words)], cwd=folder, stdout=quiet, stderr=quiet)
    # The peak that `wait4` reports is never less than the size of the process that forked.
    with os.fdopen(os.pidfd_open(process.pid)) as end:
        while not select.select([end], [], [], SAMPLE_S)[0]:
            peak_mb = max(peak_mb, own_peak_mb(process.pid))
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Took(time.perf_counter() - began, peak_mb)


@contextmanager
def stepfold_server(folder: Path, *options: object) -> Generator[Server]:
    stepfold(folder, "deploy", *WORKFLOWS)
    port = free_port()
    with serving([STEPFOLD, "serve", "--port", port, *options], folder, port) as server:
        yield server


@contextmanager
def n8n_server(folder: Path) -> Generator[Server]:
    port = free_port()
    command = [WORKLOADS / "serve-n8n", folder, port]
    with serving([*command, *WORKFLOWS], folder, port, N8N_AT_ITS_FASTEST):
        pass  # so that the start that is timed has nothing to import
    with serving(command, folder, port, N8N_AT_ITS_FASTEST) as server:
        yield server


def mock_service(folder: Path) -> AbstractContextManager[Server]:
    def ask(seed: int) -> Exchange:
        return get(f"/rows/{seed}", {}, {"id": seed})

    return serving([sys.executable, service.__file__], folder, service.PORT, probe=ask)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(
    command: Sequence[object],
    folder: Path,
    port: int,
    variables: Mapping[str, str] | None = None,
    probe: Call = WEBHOOK,
) -> Generator[Server]:
    began, log = time.perf_counter(), folder / f"server-{port}.log"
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
        while not _answers(port, probe):
            if process.poll() is not None or time.perf_counter() > began + PATIENCE_S:
                sys.exit(f"{command[0]} does not answer:\n{log.read_text()}")
            time.sleep(0.01)
        yield Server(process.pid, port, time.perf_counter() - began)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def _answers(port: int, probe: Call) -> bool:
    with suppress(OSError, asyncio.IncompleteReadError, WrongReply):
        return median_ms(port, probe, 1) > 0
    return False
