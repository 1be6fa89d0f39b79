from support import node, run, workflow
from support.graphs import ITEMS, loop, merge


def test_a_new_slot_never_overwrites_parked_items():
    """Slot 0 completes while slot 1 waits, so the count of slots names one that is in use."""
    order = ["A", "B", "C", "D"]
    nodes = [node(name, position=[0, 100 * n]) for n, name in enumerate(order)]
    feeds = ["A > Merge:0", "B > Merge:0", "C > Merge:1", "D > Merge:0"]
    finished = run(
        workflow([*nodes, merge("Merge")], [*(f"Start > {n}" for n in order), *feeds]), [{}]
    )

    merged = [
        source and source["previousNode"] for t in finished.tasks["Merge"] for source in t["source"]
    ]
    assert merged == ["A", "C", "B", None, "D", None]


def test_the_sweep_takes_slots_in_text_order():
    links = ["Start > Loop", "Loop:1 > Merge:0", "Loop:1 > Loop", "Loop:5 > Merge:1"]
    items = [{"n": n} for n in range(12)]
    finished = run(workflow([loop("Loop"), merge("Merge")], links), items)

    released = [finished.json("Merge", run_index=n)[0]["n"] for n in range(12)]
    assert released == [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9]


def test_the_sweep_visits_joins_named_by_an_integer_first():
    names = ["Late", "20", "3"]
    links = [f"Start > {name}:1" for name in names]
    nodes = [merge(name, position=[0, -100 * n]) for n, name in enumerate(names)]
    assert run(workflow(nodes, links), ITEMS).order == ["Start", "3", "20", "Late"]
