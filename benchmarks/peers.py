"""The workflows of `WORKLOADS`, on stepfold and on a peer."""

from client import WEBHOOK, Exchange, adding, post
from figures import Figure, Repeats, Sample, latency, rate

ONCE = Repeats(1, 60)
FIVE_TIMES = Repeats(5, 60)
MANY_TIMES = Repeats(101, 60)


def _loop(seed: int) -> Exchange:
    size = 1000 + seed % 7
    return post("loop", {"size": size}, {"count_n": size, "sum_n": sum(range(size))})


def _bulk(seed: int) -> Exchange:
    size = 10_000 + seed % 7 * 2
    totals = {"count_total": size, "sum_total": size**2, "sum_high": size // 2}
    return post("bulk", {"size": size}, totals)


def _rate(name: str, title: str, adds: int, target: float) -> Figure:
    return Figure(name, f"{title}, runs/s", rate(adding(name, adds)), target, more_is_better=True)


FIGURES = [
    Figure("start", "to the first reply, s", lambda engine: Sample(engine.server.start_s), 10),
    Figure("idle", "memory, MB", lambda engine: Sample(engine.server.idle_mb()), 10),
    _rate("webhook", "32 callers", 0, 20),
    _rate("chain", "20 nodes", 0, 12),
    _rate("chain-js", "20 nodes that each add 1", 20, 7),
    Figure("webhook", "one caller, ms", latency(WEBHOOK, MANY_TIMES, MANY_TIMES), 8),
    Figure("loop", "1,000 rounds, ms", latency(_loop, FIVE_TIMES, ONCE), 2.5),
    Figure("bulk", "10,000 items, ms", latency(_bulk, FIVE_TIMES, ONCE), 7),
]
