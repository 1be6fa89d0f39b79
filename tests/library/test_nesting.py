"""However parts are nested, a workflow does what the same Python would, crashes included."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold import VirtualRuntime, Workflow, current_step
from stepfold.audit.verify import verify
from stepfold.store import open_store

calls = {}
"""By idempotency key, so that a call that is made again after a crash counts once."""


def noted(name, value):
    calls[current_step().idempotency_key] = (name, value)


async def grow(n):
    noted("grow", n)
    return 3 * n + 1


async def halve(n):
    noted("halve", n)
    if n % 2:
        raise ValueError("odd")
    return n // 2


async def recover(n, error):
    return n + len(error)


async def is_even(n):
    return n % 2 == 0


async def spread(n):
    return [n + each for each in range(n % 3)]


async def total(values):
    return sum(place * each for place, each in enumerate(values, start=1))


async def counted(n):
    return [n, n % 3]


async def has_rounds_left(n, rounds):
    return rounds > 0


async def first(n, rounds):
    return n


async def one_less(n, rounds):
    return rounds - 1


@dataclass
class Both:
    """From a number to a number: as a workflow, and as Python that lists its calls."""

    workflow: Workflow
    python: Callable[[int, list], int]


NOTHING = Workflow(int)


def by_growing(n, made):
    made.append(("grow", n))
    return 3 * n + 1


def by_halving(n, made):
    made.append(("halve", n))
    return n + len("ValueError: odd") if n % 2 else n // 2


def weighed(values):
    return sum(place * each for place, each in enumerate(values, start=1))


def chained(a, b):
    return Both(a.workflow.then(b.workflow), lambda n, made: b.python(a.python(n, made), made))


def branched(a, b):
    workflow = NOTHING.branch(is_even, a.workflow, b.workflow)
    return Both(workflow, lambda n, made: (b if n % 2 else a).python(n, made))


def joined(arms):
    workflow = NOTHING.join(*(arm.workflow for arm in arms)).then(total)
    return Both(workflow, lambda n, made: weighed([arm.python(n, made) for arm in arms]))


def looped(body):
    workflow = NOTHING.then(spread).for_each(body.workflow).then(total)
    return Both(workflow, lambda n, made: weighed([body.python(n + i, made) for i in range(n % 3)]))


def repeated(body):
    def python(n, made):
        for _ in range(n % 3):
            n = body.python(n, made)
        return n

    one_round = NOTHING.join(NOTHING.then(first).then(body.workflow), one_less)
    return Both(NOTHING.then(counted).repeat_while(has_rounds_left, one_round).then(first), python)


LEAVES = [
    Both(NOTHING.then(grow), by_growing),
    Both(NOTHING.attempt(halve, recover), by_halving),
    Both(NOTHING, lambda n, _: n),
    Both(NOTHING.sleep(timedelta(days=1)), lambda n, _: n),
]
PROGRAMS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.builds(chained, inner, inner),
        st.builds(branched, inner, inner),
        st.builds(joined, st.lists(inner, min_size=2, max_size=3)),
        st.builds(looped, inner),
        st.builds(repeated, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=25)
@given(
    PROGRAMS, st.sampled_from([2, 5, 8, 1, 3]), st.lists(st.sampled_from([grow, halve]), max_size=2)
)
def test_a_workflow_means_what_the_same_python_means(program, n, crashes):
    calls.clear()
    made = []
    program = repeated(joined([looped(program), program]))
    workflow = Workflow(int, name="nested").then(program.workflow)
    with TemporaryDirectory() as folder, VirtualRuntime(db := f"{folder}/test.db") as runtime:
        for function in crashes:
            runtime.crash_at(function)
        run = runtime.start(workflow, n)
        assert runtime.result(run) == program.python(n, made)
        with closing(open_store(db, "read")) as store:
            assert verify(store, run.id).faults == []
    assert list(calls.values()) == made
    positions = [tuple(node["position"]) for node in workflow.to_json()["nodes"]]
    assert len(set(positions)) == len(positions)
