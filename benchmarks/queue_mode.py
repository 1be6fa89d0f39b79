"""stepfold on a PostgreSQL of the benchmark's own, which has its defaults, and so fsync."""

import json
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from runpy import run_path

from client import CHAIN, WEBHOOK, Exchange, post, runs_per_second
from servers import STEPFOLD, WORKFLOWS, Server, free_port, serving, stepfold
from table import Row, at_least
from workflows import hooked, http

_SUPPORT = run_path(str(Path(__file__).parents[1] / "tests" / "support" / "postgres.py"))
Postgres, query = _SUPPORT["Postgres"], _SUPPORT["query"]

CALL_MS = 100
RUNS_PER_WORKER = 1
"""So few that two cores, which also run PostgreSQL and the callers, are not the limit."""
IDLE_S = 5


def more_workers(folder: Path) -> Iterator[Row]:
    rates: dict[int, float] = {}
    workflow = _slow_workflow(folder)
    with closing(Postgres(fsync=True)) as postgres:
        for count in (1, 2, 4):
            db = postgres.new_database()
            with _cluster(folder, db, count, workflow, max_runs=RUNS_PER_WORKER) as server:
                rates[count] = runs_per_second(server.port, _slow_call)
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
    workflow = _slow_workflow(folder)
    counting = Postgres(fsync=True, shared_preload_libraries="pg_stat_statements")
    with closing(counting) as postgres:
        for path, call in {"webhook": WEBHOOK, "chain": CHAIN, "slow-call": _slow_call}.items():
            for title, workers in (("`serve`", 0), ("the queue", 1)):
                with _cluster(folder, db := postgres.new_database(), workers, workflow) as server:
                    query(db, "create extension pg_stat_statements schema public")
                    before = _counters(db)
                    runs_per_second(server.port, call)
                    spent = {name: value - before[name] for name, value in _counters(db).items()}
                runs = spent.pop("Runs")
                row: Row = {"Per run": f"`{path}`", "Through": title}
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


def _slow_workflow(folder: Path) -> Path:
    """Its one call is to a service that answers after `CALL_MS`."""
    call = http("Call", "/rows/{{ $json.body.n }}?ms=" + str(CALL_MS))
    path = folder / "slow-call.json"
    path.write_text(json.dumps(hooked("slow-call", call)))
    return path


def _slow_call(seed: int) -> Exchange:
    return post("slow-call", {"n": seed}, [{"id": seed}])
