"""The same workloads on stepfold and on a peer, one after the other."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from client import BULK, CHAIN, CHAIN_JS, LOOP, WEBHOOK, Call, median_ms, runs_per_second
from servers import Server, free_port, n8n_server, serving, stepfold_server
from table import Row, at_least


class Figure(NamedTuple):
    title: str
    measure: Callable[[Server], float]
    more_is_better: bool
    target: float
    """How many times better than n8n."""


def _rate(title: str, call: Call, target: float) -> Figure:
    return Figure(f"{title}, runs/s", lambda at: runs_per_second(at.port, call), True, target)


def _time(title: str, call: Call, count: int, target: float) -> Figure:
    return Figure(f"{title}, ms", lambda at: median_ms(at.port, call, count), False, target)


ONE_STEP = _rate("`webhook`, 32 callers", WEBHOOK, 20)
TWENTY_STEPS = _rate("`chain`, 20 nodes", CHAIN, 10)
FIGURES = [
    Figure("Start to first reply, s", lambda server: server.start_s, False, 10),
    Figure("Memory when idle, MB", Server.idle_mb, False, 10),
    ONE_STEP,
    TWENTY_STEPS,
    _rate("`chain-js`, 20 nodes with JavaScript", CHAIN_JS, 4),
    _time("`webhook`, one caller", WEBHOOK, 101, 5),
    _time("`loop`, 1,000 rounds", LOOP, 5, 2),
    _time("`bulk`, 10,000 items", BULK, 5, 5),
]


def against_n8n(folder: Path) -> Iterator[Row]:
    with n8n_server(folder) as server:
        peer = [figure.measure(server) for figure in FIGURES]
    with stepfold_server(folder) as server:
        for figure, theirs in zip(FIGURES, peer, strict=True):
            ours = figure.measure(server)
            ratio = ours / theirs if figure.more_is_better else theirs / ours
            row: Row = {"Workload": figure.title, "n8n": theirs, "stepfold": ours}
            yield row | {"Times better": ratio, "Target": at_least(ratio, figure.target)}


def against_dbos(folder: Path) -> Iterator[Row]:
    figures, port = (ONE_STEP, TWENTY_STEPS), free_port()
    command = [sys.executable, Path(__file__).with_name("dbos_server.py"), port]
    with serving(command, folder, port) as server:
        peer = [figure.measure(server) for figure in figures]
    with stepfold_server(folder) as server:
        for figure, theirs in zip(figures, peer, strict=True):
            ours = figure.measure(server)
            row: Row = {"Workload": figure.title, "DBOS": theirs, "stepfold": ours}
            yield row | {"Times better": ours / theirs}
