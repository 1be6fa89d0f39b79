"""stepfold on a PostgreSQL of the benchmark's own, which has its defaults, and so fsync."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from runpy import run_path

from aiohttp import web
from client import CHAIN, WEBHOOK, Call, runs_per_second
from servers import STEPFOLD, WORKFLOWS, Server, free_port, serving, stepfold
from table import Row, at_least
from workflows import chain, node

_SUPPORT = run_path(str(Path(__file__).parents[1] / "tests" / "support" / "postgres.py"))
Postgres, query = _SUPPORT["Postgres"], _SUPPORT["query"]

SLOW_CALL = Call("slow-call", {"n": 7}, {"n": 7})
CALL_S = 0.1
RUNS_PER_WORKER = 1
"""So few that two cores, which also run PostgreSQL and the callers, are not the limit."""
IDLE_S = 5


def more_workers(folder: Path) -> Iterator[Row]:
    rates: dict[int, float] = {}
    with closing(Postgres(fsync=True)) as postgres, _slow_workflow(folder) as workflow:
        for count in (1, 2, 4):
            db = postgres.new_database()
            with _cluster(folder, db, count, workflow, max_runs=RUNS_PER_WORKER) as server:
                rates[count] = runs_per_second(server.port, SLOW_CALL)
            ratio = rates[count] / rates[1]
            row: Row = {"Workers": count, "Runs/s": rates[count], "Times one worker": ratio}
            yield row | {"Target": at_least(ratio, 3.5) if count == 4 else ""}


def against_dbos(folder: Path) -> Iterator[Row]:
    with closing(Postgres(fsync=True)) as postgres:
        port, script = free_port(), Path(__file__).with_name("dbos_server.py")
        with serving([sys.executable, script, port, postgres.new_database()], folder, port):
            theirs = runs_per_second(port, CHAIN)
        for title, workers in (("one `serve`", 0), ("a receiver and a worker", 1)):
            with _cluster(folder, postgres.new_database(), workers) as server:
                ours = runs_per_second(server.port, CHAIN)
            row: Row = {"`chain`, runs/s": title, "DBOS": theirs, "stepfold": ours}
            yield row | {"Times better": ours / theirs, "Target": at_least(ours / theirs, 3)}


def cost_of_a_run(folder: Path) -> Iterator[Row]:
    """Under 32 callers, with all that the processes ask meanwhile."""
    counting = Postgres(fsync=True, shared_preload_libraries="pg_stat_statements")
    with closing(counting) as postgres, _slow_workflow(folder) as workflow:
        for call in (WEBHOOK, CHAIN, SLOW_CALL):
            for title, workers in (("`serve`", 0), ("the queue", 1)):
                with _cluster(folder, db := postgres.new_database(), workers, workflow) as server:
                    query(db, "create extension pg_stat_statements schema public")
                    before = _counters(db)
                    runs_per_second(server.port, call)
                    spent = {name: value - before[name] for name, value in _counters(db).items()}
                runs = spent.pop("Runs")
                row: Row = {"Per run": f"`{call.path}`", "Through": title}
                yield row | {name: value / runs for name, value in spent.items()}

        with _cluster(folder, db, 1):
            before = _counters(db)
            time.sleep(IDLE_S)
            statements = _counters(db)["Statements"] - before["Statements"]
        yield {"Idle": "a receiver and a worker", "Statements/s": statements / IDLE_S}


def _counters(db: str) -> dict[str, float]:
    query(db, "vacuum")
    calls = "select coalesce(sum(calls), 0) from public.pg_stat_statements"
    questions = {
        "Runs": "select count(*) from runs",
        "Events": "select count(*) from events",
        "Statements": calls,
        "Commits": f"{calls} where query ilike 'commit'",
        "WAL bytes": "select pg_current_wal_lsn() - '0/0'",
        "Stored bytes": """select sum(pg_total_relation_size(oid)) from pg_class
            where relkind = 'r' and relnamespace = 'stepfold'::regnamespace""",
    }
    return {name: float(query(db, question)[0][0]) for name, question in questions.items()}


@contextmanager
def _cluster(
    folder: Path, db: str, workers: int, *workflows: Path, max_runs: int = 1000
) -> Generator[Server]:
    """With no workers, `serve` does their work."""
    stepfold(folder, "deploy", *WORKFLOWS, *workflows, "--db", db)
    shared, port = ["--db", db, "--key-file", "stepfold.key"], free_port()
    with ExitStack() as stack:
        for _ in range(workers):
            words = [STEPFOLD, "worker", "--json", "--max-runs", str(max_runs), *shared]
            worker = stack.enter_context(
                subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE)
            )
            stack.callback(worker.terminate)
            assert worker.stdout and b"Working" in worker.stdout.readline()
        words = [STEPFOLD, "serve", "--port", port, *shared, *(["--no-worker"] if workers else [])]
        yield stack.enter_context(serving(words, folder, port))


@contextmanager
def _slow_workflow(folder: Path) -> Generator[Path]:
    """Its one call is to a service that answers after `CALL_S`."""

    async def answer(_: web.Request) -> web.Response:
        await asyncio.sleep(CALL_S)
        return web.json_response(SLOW_CALL.reply)

    app, port, loop = web.Application(), free_port(), asyncio.new_event_loop()
    app.router.add_get("/", answer)
    runner = web.AppRunner(app, access_log=None)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port).start())
    service = threading.Thread(target=loop.run_forever)
    service.start()

    document = chain(node("Call", "httpRequest", 4.2, url=f"http://127.0.0.1:{port}/"))
    hook = {"httpMethod": "POST", "path": SLOW_CALL.path, "responseMode": "lastNode"}
    start = node("Start", "webhook", 2.1, **hook) | {"webhookId": SLOW_CALL.path}
    document["nodes"] = [start, *document["nodes"][1:]]
    path = folder / f"{SLOW_CALL.path}.json"
    path.write_text(json.dumps(document))
    try:
        yield path
    finally:
        loop.call_soon_threadsafe(loop.stop)
        service.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()
