"""The other ways in: running a workflow from the command line, and reading runs through the API."""

import resource
import time

from client import Exchange, WrongReply, get, matches, median_ms
from engines import Engine
from feature_workflows import DUE, over
from features import DUES, TARGET, Feature
from figures import Figure, Repeats, Sample, latency
from processes import wait_until_quiet
from workflows import Json, code, node, workflow

LISTED = 50


def _command(count: int) -> Figure:
    """One start of the command, since n8n's takes several seconds."""
    make = f"return Array.from({{length: {count}}}, (_, n) => ({{amount: n, at: Math.random()}}));"
    document = workflow(f"cli-{count}", node("Start", "manualTrigger"), code("Make", make), DUE)
    items = [{"json": {"due": 2 * n}} for n in range(count)]

    def measure(engine: Engine) -> Sample:
        began, before = time.perf_counter(), _cpu_seconds_of_commands()
        run = engine.execute(document)
        seconds, cpu_seconds = time.perf_counter() - began, _cpu_seconds_of_commands() - before
        if not matches(run, _run_with(items)):
            raise WrongReply(str(run)[:400])
        return Sample(1000 * seconds, 1000 * cpu_seconds)

    return Figure("cli", f"a run of {count:,} rows, printed, ms", measure, TARGET, [document])


def _reading(count: int, runs: int) -> Figure:
    """Each request reads another run."""
    feature = Feature(over(f"read-{count}", DUE), DUES)
    wanted = _run_with([{"json": {"due": lambda due: due % 2 == 0}}] * count)

    def measure(engine: Engine) -> Sample:
        ids = (
            run["id"]
            for run in engine.ask(_make_runs(engine, feature, count, runs))[engine.list_field]
        )

        def read(_: int) -> Exchange:
            return get(engine.run_path.format(run=next(ids)), engine.headers, wanted)

        return latency(read, Repeats(runs - 1, 60), Repeats(1, 60))(engine)

    return Figure(
        "api", f"reading a run of {count:,} rows, ms", measure, TARGET, [feature.document]
    )


def _listing() -> Figure:
    feature = Feature(over("listed", DUE), DUES)

    def measure(engine: Engine) -> Sample:
        path = _make_runs(engine, feature, 1, LISTED)
        exchange = get(path, engine.headers, {engine.list_field: [{"status": "success"}] * LISTED})
        return latency(lambda _: exchange, Repeats(21, 60), Repeats(10, 60))(engine)

    return Figure("api", f"listing {LISTED} runs, ms", measure, TARGET, [feature.document])


def _make_runs(engine: Engine, feature: Feature, rows: int, runs: int) -> str:
    """Gives the path that lists them."""
    median_ms(engine.server.port, feature.call(rows), runs)
    wait_until_quiet(engine.server.pid)
    return engine.list_path.format(workflow=feature.document["id"], limit=runs)


def _run_with(items: list[Json]) -> Json:
    return {"data": {"resultData": {"runData": {DUE["name"]: [{"data": {"main": [items]}}]}}}}


def _cpu_seconds_of_commands() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


FIGURES = [_listing(), _reading(10, 22), _reading(10_000, 4), _command(10), _command(10_000)]
