"""The ways to measure a workload, and the table that compares two engines by them."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from subprocess import CalledProcessError
from typing import NamedTuple
from urllib.error import HTTPError

from client import CALLERS, MEASURE_S, WARM_UP_S, WEBHOOK, Call, WrongReply, load, repeat
from engines import Engine
from processes import cpu_seconds, wait_until_quiet
from servers import Server
from table import Row, at_least
from workflows import Json

FAILURES = (WrongReply, CalledProcessError, OSError, EOFError)
"""These fail one workload. The others are still measured."""


class Sample(NamedTuple):
    value: float
    cpu_ms: float = 0
    """For one run, in all the engine's processes. It is 0 where it does not apply."""


class Figure(NamedTuple):
    name: str
    """What chooses it on the command line. Several figures may share it."""
    title: str
    measure: Callable[[Engine], Sample]
    target: float
    """How many times better than n8n."""
    workflows: Sequence[Json] = ()
    more_is_better: bool = False


class Repeats(NamedTuple):
    """Calls are made until there are so many, or until they have taken so long."""

    count: int
    seconds: float

    def __call__(self, taken: list[float]) -> bool:
        return len(taken) >= self.count or sum(taken) >= self.seconds


def rate(call: Call, callers: int = CALLERS) -> Callable[[Engine], Sample]:
    """Runs a second."""

    def measure(engine: Engine) -> Sample:
        load(engine.server.port, call, callers, WARM_UP_S)
        before = _cpu_ms_at_rest(engine.server)
        count, seconds = load(engine.server.port, call, callers, MEASURE_S)
        return Sample(count / seconds, (_cpu_ms_at_rest(engine.server) - before) / count)

    return measure


def latency(call: Call, repeats: Repeats, before_that: Repeats) -> Callable[[Engine], Sample]:
    """The median time of a reply, in ms."""

    def measure(engine: Engine) -> Sample:
        repeat(engine.server.port, call, before_that)
        before = _cpu_ms_at_rest(engine.server)
        seconds = repeat(engine.server.port, call, repeats)
        cpu_ms = (_cpu_ms_at_rest(engine.server) - before) / len(seconds)
        return Sample(1000 * statistics.median(seconds), cpu_ms)

    return measure


def warm_up(engine: Engine) -> None:
    """n8n is several times slower until V8 has compiled the path that every run takes."""
    load(engine.server.port, WEBHOOK, CALLERS, WARM_UP_S)


def compare(figures: Iterable[Figure], n8n: Engine, stepfold: Engine) -> Iterator[Row]:
    """Each figure is taken on both engines in turn, so that a drift of the machine hits both."""
    for figure in figures:
        samples: list[Sample] = []
        title = f"`{figure.name}`: {figure.title}"
        for engine in (n8n, stepfold):
            try:
                engine.deploy(*figure.workflows)
                samples.append(figure.measure(engine))
            except FAILURES as error:
                yield {"Failed": f"{title}, on {type(engine).__name__}: {describe(error)}"}
        if len(samples) == 2:
            yield {"Workload": title} | _columns(figure, *samples)


def describe(error: Exception) -> str:
    said = f" {error.read()[:200]!r}" if isinstance(error, HTTPError) else ""
    return f"{type(error).__name__}: {error}{said}"


def _columns(figure: Figure, theirs: Sample, ours: Sample) -> Row:
    ratio = ours.value / theirs.value if figure.more_is_better else theirs.value / ours.value
    return {
        "n8n": theirs.value,
        "stepfold": ours.value,
        "Times better": ratio,
        "Target": at_least(ratio, figure.target),
        "n8n, CPU ms": theirs.cpu_ms or "",
        "stepfold, CPU ms": ours.cpu_ms or "",
        "Times less CPU": theirs.cpu_ms / ours.cpu_ms if ours.cpu_ms else "",
    }


def _cpu_ms_at_rest(server: Server) -> float:
    wait_until_quiet(server.pid)
    return 1000 * cpu_seconds(server.pid)
