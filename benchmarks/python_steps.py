"""The same Python function as a step of DBOS and of stepfold, each with its defaults on SQLite.

As a program, it takes an engine, `def` or `async def`, a number of runs and of steps in each, and
prints the steps per second.
"""

import asyncio
import subprocess
import sys
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from table import Row

ROUNDS = 5
SHAPES = {"One run of 500 steps": (1, 500), "32 runs of 50 steps at once": (32, 50)}

Order = dict[str, int]
Start = Callable[[Order], Awaitable[Order]]


def add(order: Order) -> Order:
    return {"n": order["n"] + 1}


async def add_async(order: Order) -> Order:
    return {"n": order["n"] + 1}


@asynccontextmanager
async def _dbos(function: Any, steps: int) -> AsyncGenerator[Start]:
    from dbos import DBOS

    step = DBOS.step()(function)

    @DBOS.workflow()
    def chain(order: Order) -> Order:
        for _ in range(steps):
            order = step(order)
        return order

    @DBOS.workflow()
    async def chain_async(order: Order) -> Order:
        for _ in range(steps):
            order = await step(order)
        return order

    async def run(order: Order) -> Order:
        if function is add_async:
            return await chain_async(order)
        return await asyncio.get_running_loop().run_in_executor(threads, chain, order)

    DBOS(
        config={
            "name": "peer",
            "system_database_url": "sqlite:///dbos.sqlite",
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    with ThreadPoolExecutor(32) as threads:
        yield run


@asynccontextmanager
async def _stepfold(function: Any, steps: int, *, is_built: bool) -> AsyncGenerator[Start]:
    from stepfold import AsyncRuntime, Flow, Workflow, workflow

    @workflow
    async def chain(flow: Flow, order: Order) -> Order:
        for _ in range(steps):
            order = await flow.run(function, order)
        return order

    built: Workflow[Order, Order] = Workflow(Order, name="chain")
    for _ in range(steps):
        built = built.then(function)
    chosen = built if is_built else chain

    async def run(order: Order) -> Order:
        return await runtime.result(await runtime.start(chosen, order))

    async with AsyncRuntime("stepfold.db", [chosen]) as runtime:
        yield run


async def _steps_per_second(engine: str, kind: str, runs: int, steps: int) -> float:
    function = add if kind == "def" else add_async
    opened = (
        _dbos(function, steps)
        if engine == "DBOS"
        else _stepfold(function, steps, is_built=engine == "builder")
    )
    async with opened as run:
        await run({"n": 0})  # to warm up
        began = time.perf_counter()
        results = await asyncio.gather(*(run({"n": 1000 * n}) for n in range(runs)))
        took_s = time.perf_counter() - began
    assert results == [{"n": 1000 * n + steps} for n in range(runs)]
    return runs * steps / took_s


def against_dbos(folder: Path) -> Iterator[Row]:
    def measure(*arguments: object) -> float:
        with TemporaryDirectory(dir=folder) as fresh:
            command = [sys.executable, __file__, *map(str, arguments)]
            return float(subprocess.check_output(command, cwd=fresh, text=True))

    engines = ("DBOS", "async def", "builder")
    for title, shape in SHAPES.items():
        for kind in ("async def", "def"):
            rounds = [[measure(each, kind, *shape) for each in engines] for _ in range(ROUNDS)]
            peer, body, built = map(median, zip(*rounds, strict=True))
            yield {
                "Workload, steps/s": title,
                "The step is": kind,
                "DBOS": peer,
                "`async def`": body,
                "Builder": built,
                "`async def`, times better": median(each[1] / each[0] for each in rounds),
                "Builder, times better": median(each[2] / each[0] for each in rounds),
            }


if __name__ == "__main__":
    engine, kind, runs, steps = sys.argv[1:]
    print(asyncio.run(_steps_per_second(engine, kind, int(runs), int(steps))))
