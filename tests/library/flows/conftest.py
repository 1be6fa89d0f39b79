from contextlib import closing

import pytest

from stepfold import VirtualRuntime
from stepfold.audit.verify import verify
from stepfold.store import open_store
from stepfold.store.rows import RunFilter


@pytest.fixture
def db(tmp_path):
    """Whatever a test does, the rules must give each of its logs again."""
    yield (path := str(tmp_path / "flows.db"))
    with closing(open_store(path, "create")) as store:
        for row in store.runs(RunFilter()):
            assert verify(store, row.identity.id).faults == []


@pytest.fixture
def runtime(db):
    with VirtualRuntime(db) as opened:
        yield opened


@pytest.fixture
def calls():
    return []
