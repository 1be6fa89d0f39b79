"""The places that a workflow's limit on concurrent runs allows.

A limit of N is N places. A place is a record, taken in the commit that admits a run and given up
in the one that ends it, so the limit holds across processes and crashes.
"""

from ..store.interface import Store
from ..store.rows import Change


def taking_place(workflow: str, place: int, run_id: str) -> Change:
    return Change(_scope(workflow), str(place), run_id.encode(), after_version=0)


def giving_up_place(workflow: str, place: int) -> Change:
    return Change(_scope(workflow), str(place), None)


def has_place(store: Store, workflow: str, run_id: str) -> bool:
    return any(each.value == run_id.encode() for each in store.records(_scope(workflow)).values())


def free_places(store: Store, workflow: str, limit: int) -> list[int]:
    """Fewer than are unused, if runs from before the limit was lowered hold places above it."""
    taken = store.records(_scope(workflow))
    unused = [place for place in range(limit) if str(place) not in taken]
    return unused[: max(0, limit - len(taken))]


def _scope(workflow: str) -> str:
    return f"places/{workflow}"
