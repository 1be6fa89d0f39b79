import pytest

from stepfold.scheduler.conflicts import MAX_CONFLICTS, Contention, retry_conflicts
from stepfold.store.interface import Conflict
from support import complete


def succeeding_at(last):
    tries = []

    async def attempt():
        tries.append(None)
        if len(tries) < last:
            raise Conflict
        return len(tries)

    return complete(retry_conflicts("the counter", attempt))


def test_a_conflict_is_retried_up_to_the_bound_and_then_named():
    assert succeeding_at(MAX_CONFLICTS) == MAX_CONFLICTS
    with pytest.raises(Contention, match="others changed the counter first"):
        succeeding_at(MAX_CONFLICTS + 1)
