import pytest

from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.drive.reusing import open_reusing
from support import Finished, chain, complete, node, plan_of, run, running, setter, workflow
from support.graphs import ITEMS, failing, loop, wait


@pytest.fixture
def partial(tmp_path):
    """Runs one workflow, then another that reuses it. Gives that run, and what really ran in it."""

    def both(first, second, items=None, until=None):
        earlier = run(first, ITEMS, db=tmp_path / "test.db")

        async def scenario():
            async with running(tmp_path / "test.db") as runtime:
                identity, given = runtime.row(earlier.id).identity, items and items_from(items)
                new = open_reusing(runtime.services, plan_of(second, until=until), identity, given)
                await runtime.ownership.launch(new)
                await runtime.settled(new.id)
                return Finished(runtime.store, new.id)

        finished = complete(scenario())
        ran = [e.node for e in finished.events if getattr(e, "handling", None) == "run"]
        return finished, list(dict.fromkeys(ran))

    return both


def looping(before="b", inside="i", after="a"):
    nodes = [setter("Before", {"b": before}), loop("Loop", 2), setter("Inside", {"i": inside})]
    nodes += [wait("Pause", 5), setter("After", {"a": after}), node("Aside", position=[0, 500])]
    links = ["Start > Before", "Before > Loop", "Loop:1 > Pause", "Pause > Inside"]
    return workflow(nodes, [*links, "Inside > Loop", "Loop:0 > After", "Before > Aside"])


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({}, []),
        ({"after": "={{ $('Before').item.json.n }}"}, ["After"]),
        ({"inside": "new"}, ["Loop", "Pause", "Inside", "After"]),
        ({"before": "new"}, ["Before", "Loop", "Pause", "Inside", "After", "Aside"]),
    ],
)
def test_only_changed_nodes_and_what_depends_on_them_run(partial, edit, expected):
    finished, ran = partial(looping(), looping(**edit))
    afresh = run(looping(**edit), ITEMS)
    assert ran == expected
    assert (finished.order, finished.items("After")) == (afresh.order, afresh.items("After"))


def test_the_until_node_runs_though_it_is_unchanged(partial):
    assert partial(looping(), looping(), until="Aside")[1] == ["Aside"]


def test_a_node_that_reads_a_changed_node_on_another_branch_runs_again(partial):
    def branches(value):
        reader = setter("Reader", {"seen": "={{ $('Top').first().json.v }}"}, position=[0, 100])
        return workflow([setter("Top", {"v": value}), reader], ["Start > Top", "Start > Reader"])

    finished, ran = partial(branches("old"), branches("new"))
    assert (ran, finished.json()[0]["seen"]) == (["Top", "Reader"], "new")


def test_a_failed_node_runs_again_and_moving_a_node_changes_nothing(partial):
    moved = chain(node("A", position=[50, 50]), failing("Fail"))
    assert partial(chain(node("A"), failing("Fail")), moved)[1] == ["Fail"]


def test_other_input_makes_everything_run(partial):
    assert partial(chain(node("A")), chain(node("A")), items=[{"n": 9}])[1] == ["Start", "A"]
    assert partial(chain(node("A")), chain(node("A")), items=ITEMS)[1] == []
